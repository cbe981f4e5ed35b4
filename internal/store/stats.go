package store

import (
	"context"
	"slices"
	"time"

	jet "github.com/go-jet/jet/v2/mysql"

	"github.com/jetoutbox/outbox/dialects"
	"github.com/jetoutbox/outbox/internal/query"
	"github.com/jetoutbox/outbox/listener"
)

// tallyBlocks is the most blocks that one statement counts, so that connections can share them.
const tallyBlocks = 128

// Tally counts some entries of one name and state.
type Tally struct {
	Queue, Name string
	State       listener.State
	Count       int64
	// Oldest is how long ago the first of them was due.
	Oldest time.Duration
}

// Tallies counts every entry once: by its row where entries may be held, and
// elsewhere by the indexes alone. Several tallies may have one name and state.
func (s *Store) Tallies(ctx context.Context) ([]Tally, error) {
	// Later entries are left out: by that time, they would look delayed.
	first, last, now, err := s.extent(ctx)
	if err != nil {
		return nil, err
	}
	blocks, err := s.heldBlocks(ctx, first, last)
	if err != nil {
		return nil, err
	}
	spans := spansOf(blocks, tallyBlocks)
	// The rows go first, before the workers have moved on from them.
	parts := make([][]Tally, len(spans)+1)
	err = s.inParallel(len(parts), func(i int) error {
		switch {
		case i < len(spans):
			return s.tallyRows(ctx, now, span{spans[i].after, min(spans[i].last, last)}, &parts[i])
		case int64(len(blocks)) <= last>>blockBits-first>>blockBits:
			return s.tallyIndexes(ctx, now, last, blocks, &parts[i])
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return s.inQueues(ctx, slices.Concat(parts...))
}

// inQueues fills in the queues, and leaves out a name whose last entry has gone since.
func (s *Store) inQueues(ctx context.Context, tallies []Tally) ([]Tally, error) {
	err := fillQueues(ctx, s, tallies, func(t *Tally) (string, *string) { return t.Name, &t.Queue })
	return slices.DeleteFunc(tallies, func(t Tally) bool { return t.Queue == "" || t.Count == 0 }), err
}

// tallyRows is given the time, as MySQL would work it out again for each row.
func (s *Store) tallyRows(ctx context.Context, now int64, sp span, into *[]Tally) error {
	e := s.Entries
	var args query.Args
	count := query.Select{
		From: e.Table, Index: query.Primary, Where: s.within(sp, &args),
		Columns: columns(e.Name, s.stateOf(args.Int(now)), jet.COUNT(jet.STAR), jet.MINi(e.RunAt)),
		GroupBy: []jet.GroupByClause{jet.IntegerColumn("c1"), e.Name},
	}
	return s.Select(ctx, count, args, func(row dialects.Scanner) error {
		var t Tally
		var state, runAt int64
		err := row.Scan(&t.Name, &state, &t.Count, &runAt)
		t.State, t.Oldest = states()[state], time.Duration(now-runAt)*time.Microsecond
		*into = append(*into, t)
		return err
	})
}

// tallyIndexes counts up to last, outside the blocks. It is one statement, as
// entries move between the indexes, and groups in their order, which needs no sort.
func (s *Store) tallyIndexes(ctx context.Context, now, last int64, blocks []int64, into *[]Tally) error {
	names, err := s.names(ctx)
	if err != nil {
		return err
	}
	e, zero := s.Entries, query.Const(0)
	var args query.Args
	// The sum keeps the planner off the primary key.
	outside := e.ID.ADD(zero).LT_EQ(args.Int(last)).AND(jet.NOT(args.In(e.ID.BIT_SHIFT_RIGHT(query.Const(blockBits)), blocks)))
	future := jet.COUNT(jet.CASE().WHEN(e.RunAt.GT(args.Int(now))).THEN(zero))
	retrying := s.stateRoutes(listener.Retrying, now)[0]
	count := query.All{{
		From: e.Table, Index: query.Ready, Where: s.ready().AND(outside), GroupBy: []jet.GroupByClause{e.Name},
		Columns: columns(e.Name, zero, jet.COUNT(jet.STAR), jet.MINi(e.RunAt), future, zero),
	}, {
		From: e.Table, Index: query.Aside, Where: s.aside().AND(outside), GroupBy: []jet.GroupByClause{e.State, e.Name},
		Columns: columns(e.Name, e.State, jet.COUNT(jet.STAR), jet.MINi(e.RunAt), zero, zero),
	}, {
		// These are among the first member's future ones.
		From: e.Table, Index: retrying.index, Where: jet.AND(retrying.where, oneOf(e.Name, names, &args), outside), GroupBy: []jet.GroupByClause{e.Name},
		Columns: columns(e.Name, zero, zero, args.Int(now), zero, jet.COUNT(jet.STAR)),
	}}
	// There is a row for each key that has parked entries.
	at := map[Tally]int{}
	add := func(name string, state listener.State, n, runAt int64) {
		key := Tally{Name: name, State: state}
		if n == 0 {
			return
		}
		if _, ok := at[key]; !ok {
			at[key], *into = len(*into), append(*into, key)
		}
		t := &(*into)[at[key]]
		t.Count, t.Oldest = t.Count+n, max(t.Oldest, time.Duration(now-runAt)*time.Microsecond)
	}
	return s.Select(ctx, count, args, func(row dialects.Scanner) error {
		var name string
		var state, all, runAt, future, retrying int64
		err := row.Scan(&name, &state, &all, &runAt, &future, &retrying)
		if state == stateDead {
			add(name, listener.Dead, all, runAt)
		} else {
			add(name, listener.Due, all-future, runAt)
			add(name, listener.Retrying, retrying, now)
			add(name, listener.Delayed, future-retrying, now)
		}
		return err
	})
}
