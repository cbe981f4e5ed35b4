package store

import (
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"sync"
	"time"

	jet "github.com/go-jet/jet/v2/mysql"

	"github.com/jetoutbox/outbox/dialects"
	"github.com/jetoutbox/outbox/internal/query"
)

// Leases are in no index, so finding the held entries would take a read of every
// row. Instead a holder notes, in the control table, the blocks of ids in which
// it has leases, and when it is busy those that it will come to next. Only
// operators read the notes, so no work waits for one to be written.
const (
	kindBlock = "block"
	// maxAhead is the most blocks that are noted in advance.
	maxAhead = 64
	// noteSlack is how long a note outlasts the lease that it was written for,
	// and so how long it serves later ones.
	noteSlack = 15 * time.Second
)

type notes struct {
	due   chan struct{}
	began time.Time

	mu sync.Mutex
	// until has, by block, the time up to which it is noted, or is about to be.
	until     map[int64]int64
	unwritten map[int64]bool
	purgedAt  int64
}

// noteClock is the host's clock without its steps.
func (s *Store) noteClock() int64 {
	return s.notes.began.UnixMicro() + time.Since(s.notes.began).Microseconds() + s.offset()
}

// noteHeld queues the notes, if any, that a new lease of the entries needs.
func (s *Store) noteHeld(ids []int64, lease time.Duration, ahead int) {
	n, end := &s.notes, s.noteClock()+lease.Microseconds()
	n.mu.Lock()
	defer n.mu.Unlock()
	queue := func(block int64) {
		n.until[block], n.unwritten[block] = max(n.until[block], end+noteSlack.Microseconds()), true
	}
	highest := int64(-1)
	for _, id := range ids {
		if block := id >> blockBits; n.until[block] < end {
			queue(block)
			highest = max(highest, block)
		}
	}
	if highest < 0 {
		return
	}
	for i := range int64(min(ahead, maxAhead)) {
		queue(highest + 1 + i)
	}
	select {
	case n.due <- struct{}{}:
	default:
	}
}

// NoteBorn is told of entries that were inserted with a lease. Claims and renewals need no telling.
func (s *Store) NoteBorn(drafts []*Draft, lease time.Duration) {
	ids := make([]int64, len(drafts))
	for i, d := range drafts {
		ids[i] = d.ID.Seq
	}
	s.noteHeld(ids, lease, maxAhead/2)
}

// NotesDue receives when there is something for [Store.WriteNotes] to do.
func (s *Store) NotesDue() <-chan struct{} { return s.notes.due }

// WriteNotes writes the queued notes, and now and then removes all that have
// expired. After an error they are still queued.
func (s *Store) WriteNotes(ctx context.Context) error {
	n, c, now := &s.notes, s.Control, s.noteClock()
	blocks, until, purge := n.take(now)
	if len(blocks) == 0 {
		return nil
	}
	add := s.compile(query.Insert{
		Into: c.Table, Columns: jet.ColumnList{c.Kind, c.Name, c.Amount},
		Values: columns(query.Word(kindBlock), query.Text(query.PerRow(0)), query.Now().ADD(query.Int(query.Arg(1)))),
	})
	// Each has a name of its own, so no holder waits for another.
	var statements []dialects.Statement
	for chunk := range slices.Chunk(spansOf(blocks, math.MaxInt64), s.traits.Rows) {
		names := make([]string, len(chunk))
		for i, sp := range chunk {
			names[i] = fmt.Sprintf("%d %d %x", sp.after, sp.last, NewToken())
		}
		statements = append(statements, s.bind(add, names, until-now))
	}
	if err := s.write(ctx, nil, statements...); err != nil {
		n.putBack(blocks)
		return err
	}
	if !purge {
		return nil
	}
	expired := query.Delete{From: c.Table, Where: c.Kind.EQ(query.Word(kindBlock)).AND(c.Amount.LT(query.Now()))}
	return s.write(ctx, nil, s.bind(s.compile(expired)))
}

// take returns the unwritten blocks, in order, and the latest time that any needs.
func (n *notes) take(now int64) (blocks []int64, until int64, purge bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if purge = now-n.purgedAt >= noteSlack.Microseconds(); purge {
		n.purgedAt = now
		maps.DeleteFunc(n.until, func(_, until int64) bool { return until < now })
	}
	for block := range n.unwritten {
		if n.until[block] >= now {
			blocks, until = append(blocks, block), max(until, n.until[block])
		}
	}
	clear(n.unwritten)
	slices.Sort(blocks)
	return blocks, until, purge
}

func (n *notes) putBack(blocks []int64) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, block := range blocks {
		n.unwritten[block] = true
	}
}

// heldBlocks returns, in order, the blocks from first to last in which an entry may be held.
func (s *Store) heldBlocks(ctx context.Context, first, last int64) ([]int64, error) {
	c, n, now := s.Control, &s.notes, s.noteClock()
	blocks := map[int64]bool{}
	add := func(sp span) {
		for block := max(sp.after+1, first) >> blockBits; block <= min(sp.last, last)>>blockBits; block++ {
			blocks[block] = true
		}
	}
	// The newest and our own need no note, which comes a moment after the lease.
	add(span{last - tailBlocks<<blockBits, last})
	n.mu.Lock()
	for block, until := range n.until {
		if until >= now {
			add(spanOf(block))
		}
	}
	n.mu.Unlock()
	live := query.Select{From: c.Table, Columns: columns(c.Name), Where: c.Kind.EQ(query.Word(kindBlock)).AND(c.Amount.GT_EQ(query.Now()))}
	err := s.Select(ctx, live, nil, func(row dialects.Scanner) error {
		var name string
		var sp span
		if err := row.Scan(&name); err != nil {
			return err
		}
		_, err := fmt.Sscan(name, &sp.after, &sp.last)
		add(sp)
		return err
	})
	return slices.Sorted(maps.Keys(blocks)), err
}
