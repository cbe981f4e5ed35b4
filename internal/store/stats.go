package store

import (
	"context"
	"time"

	jet "github.com/go-jet/jet/v2/mysql"

	"github.com/jetoutbox/outbox/dialects"
	"github.com/jetoutbox/outbox/internal/query"
	"github.com/jetoutbox/outbox/listener"
)

// MySQL and SQLite give a statement only one core, so several connections share the rows.
const (
	tallyBlocks = 128
	maxParts    = 64
)

// Tally counts some entries of one name, queue and state.
type Tally struct {
	Queue, Name string
	State       listener.State
	Count       int64
	// Oldest is how long ago the first of them was due.
	Oldest time.Duration
}

// Tallies counts every entry once: by its row where entries may be held, and
// elsewhere by the indexes alone. Several tallies may have one name, queue and state.
func (s *Store) Tallies(ctx context.Context, known Queues) ([]Tally, error) {
	// Later entries are left out: by that time, they would look delayed.
	first, last, now, err := s.extent(ctx)
	if err != nil {
		return nil, err
	}
	blocks, err := s.heldBlocks(ctx, first, last)
	if err != nil {
		return nil, err
	}
	c := census{s, known, now, last}
	// The rows go first, before the workers have moved on from them.
	held, err := c.rows(ctx, spansOf(blocks, tallyBlocks))
	if err != nil || int64(len(blocks)) > last>>blockBits-first>>blockBits {
		return held, err
	}
	rest, placed, err := c.indexes(ctx, blocks)
	if err != nil || placed {
		return append(held, rest...), err
	}
	return c.rows(ctx, span{first - 1, last}.split(tallyBlocks<<blockBits, maxParts))
}

// census is a count of the entries up to last. It is given the time, as MySQL
// would work that out again for each row.
type census struct {
	*Store
	known     Queues
	now, last int64
}

func (c census) since(runAt int64) time.Duration {
	return time.Duration(c.now-runAt) * time.Microsecond
}

func (c census) rows(ctx context.Context, spans []span) ([]Tally, error) {
	return readAll(c.Store, spans, func(sp span) ([]Tally, error) { return c.rowsIn(ctx, span{sp.after, min(sp.last, c.last)}) })
}

func (c census) rowsIn(ctx context.Context, sp span) (tallies []Tally, err error) {
	e := c.Entries
	var args query.Args
	count := query.Select{
		From: e.Table, Index: query.Primary, Where: c.within(sp, &args),
		Columns: columns(e.Queue, e.Name, c.stateOf(args.Int(c.now)), jet.COUNT(jet.STAR), jet.MINi(e.RunAt)),
		GroupBy: []jet.GroupByClause{jet.IntegerColumn("c2"), e.Name, e.Queue},
	}
	err = c.Select(ctx, count, args, func(row dialects.Scanner) error {
		var t Tally
		var state, runAt int64
		err := row.Scan(&t.Queue, &t.Name, &state, &t.Count, &runAt)
		t.Queue, t.State, t.Oldest = c.known.of(t.Name, t.Queue), states()[state], c.since(runAt)
		tallies = append(tallies, t)
		return err
	})
	return tallies, err
}
