package jetoutbox

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/jetoutbox/outbox/internal/engine"
)

// works reports whether this process runs the task.
func (o *Outbox) works(def *definition) bool {
	return def.handler.IsValid() && (o.config.Work == nil || slices.Contains(o.config.Work, def.queue))
}

// plan returns, for each table, the queues that this process works.
func (o *Outbox) plan() (map[*engine.Engine][]*engine.Queue, error) {
	c := o.config
	plan := map[*engine.Engine][]*engine.Queue{o.main: nil}
	queues, known := map[string]*engine.Queue{}, map[string]bool{}
	for _, name := range slices.Sorted(maps.Keys(o.tasks)) {
		def := o.tasks[name]
		known[def.queue] = true
		if !o.works(def) {
			continue
		}
		q := queues[def.queue]
		if q == nil {
			q = &engine.Queue{Name: def.queue, Workers: c.Workers, Lease: c.Lease}
			if own, ok := c.Queues[def.queue]; ok {
				q.Workers = own.Workers
			}
			queues[def.queue], plan[o.main] = q, append(plan[o.main], q)
		}
		q.Lanes = append(q.Lanes, &engine.Lane{Name: name, Handle: def.run, MaxAttempts: def.maxAttempts, Backoff: def.backoff, Timeout: def.timeout})
	}
	for _, name := range c.Work {
		if !known[name] {
			return nil, fmt.Errorf("Config.Work names the queue %q, which no task is in", name)
		}
	}
	for _, channel := range o.channels {
		if !channel.config.AppendOnly {
			plan[channel.engine] = append(plan[channel.engine], channel.queue())
		}
	}
	return plan, nil
}

// warnOfUnusedQueues is no error, since programs with different tasks may share a Config.
func (o *Outbox) warnOfUnusedQueues(ctx context.Context) {
	unused := maps.Clone(o.config.Queues)
	for _, def := range o.tasks {
		delete(unused, def.queue)
	}
	if len(unused) > 0 && len(o.tasks) > 0 {
		o.config.Logger.WarnContext(ctx, "jetoutbox: Config.Queues names queues that no task is in", "queues", slices.Sorted(maps.Keys(unused)))
	}
}

func laneNames(queues []*engine.Queue) (names []string) {
	for _, q := range queues {
		for _, lane := range q.Lanes {
			names = append(names, lane.Name)
		}
	}
	return names
}
