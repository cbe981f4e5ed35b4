package jetoutbox

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/jetoutbox/outbox/internal/engine"
	"github.com/jetoutbox/outbox/internal/store"
)

// Stats is the state of the outbox's tables, for all processes.
type Stats struct {
	// Queues has, in name order, every queue and channel that has entries, is
	// paused, is configured here or is worked by a live process.
	Queues []QueueStats
	// Unhandled has the names that entries wait under and that no process in
	// [Outbox.Run] has a handler for. A process counts from when it starts until
	// at most three minutes after it stops.
	Unhandled []NameStats
}

// QueueStats counts the entries of a queue or channel by [State].
type QueueStats struct {
	// Name is a queue's name, or "@" and a channel's.
	Name                                  string
	Paused                                bool
	Due, Delayed, Running, Retrying, Dead int64
	// OldestDue is how long the oldest due entry has waited past its time,
	// for a worker or behind its key.
	OldestDue time.Duration
	// BlockedKeys counts the keys that an entry of this queue blocks; see [BlockedKey].
	BlockedKeys int64
}

// NameStats counts the entries of a task, or of "@" and a channel.
type NameStats struct {
	Name, Queue string
	// Waiting entries are due, delayed or retrying.
	Waiting int64
}

// Stats counts all entries. It reads the table's indexes whole, so a caller that
// serves many readers should keep the result for a few seconds.
func (o *Outbox) Stats(ctx context.Context) (Stats, error) {
	c := census{own: o.handledQueues(), queues: map[string]*QueueStats{}, unhandled: map[string]NameStats{}}
	handlers := o.describe(&c)
	for _, e := range o.allEngines() {
		if err := c.add(ctx, e.Store, handlers[e]); err != nil {
			return Stats{}, fmt.Errorf("jetoutbox: %w", err)
		}
	}
	var stats Stats
	for _, name := range slices.Sorted(maps.Keys(c.queues)) {
		stats.Queues = append(stats.Queues, *c.queues[name])
	}
	for _, name := range slices.Sorted(maps.Keys(c.unhandled)) {
		stats.Unhandled = append(stats.Unhandled, c.unhandled[name])
	}
	return stats, nil
}

// describe adds the queues configured here, and returns the names that this
// process is working, which it may not have advertised yet.
func (o *Outbox) describe(c *census) map[*engine.Engine][]string {
	o.mu.Lock()
	defer o.mu.Unlock()
	for name := range o.config.Queues {
		c.queue(name)
	}
	for _, def := range o.tasks {
		c.queue(def.queue)
	}
	for _, channel := range o.channels {
		c.queue(channel.stored)
	}
	handlers := map[*engine.Engine][]string{}
	if o.running {
		plan, _ := o.plan() // Run has accepted it
		for e, queues := range plan {
			handlers[e] = laneNames(queues)
		}
	}
	return handlers
}

// census adds up the tables.
type census struct {
	own       store.Queues
	queues    map[string]*QueueStats
	unhandled map[string]NameStats
}

func (c *census) queue(name string) *QueueStats {
	if c.queues[name] == nil {
		c.queues[name] = &QueueStats{Name: name}
	}
	return c.queues[name]
}

func (c *census) add(ctx context.Context, s *store.Store, handlers []string) error {
	notices, err := s.Notices(ctx)
	if err != nil {
		return err
	}
	for _, name := range notices.Handlers {
		c.queue(name)
	}
	for _, name := range notices.Paused {
		c.queue(name).Paused = true
	}
	known := notices.Queues(c.own)
	tallies, err := s.Tallies(ctx, known)
	if err != nil {
		return err
	}
	handlers = slices.AppendSeq(handlers, maps.Keys(notices.Handlers))
	for _, t := range tallies {
		c.queue(t.Queue).add(t)
		if t.State != Running && t.State != Dead && !slices.Contains(handlers, t.Name) {
			c.unhandled[t.Name] = NameStats{t.Name, t.Queue, c.unhandled[t.Name].Waiting + t.Count}
		}
	}
	if !slices.ContainsFunc(tallies, func(t store.Tally) bool { return t.State != Due && t.State != Running }) {
		return nil // nothing could block a key
	}
	return s.Blockers(ctx, known, func(b store.Blocker) bool {
		c.queue(b.Queue).BlockedKeys++
		return true
	})
}

func (q *QueueStats) add(t store.Tally) {
	*map[State]*int64{Due: &q.Due, Delayed: &q.Delayed, Running: &q.Running, Retrying: &q.Retrying, Dead: &q.Dead}[t.State] += t.Count
	if t.State == Due {
		q.OldestDue = max(q.OldestDue, t.Oldest)
	}
}
