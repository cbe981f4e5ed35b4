package store

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	jet "github.com/go-jet/jet/v2/mysql"

	"github.com/jetoutbox/outbox/dialects"
	"github.com/jetoutbox/outbox/internal/query"
	"github.com/jetoutbox/outbox/listener"
)

// No index holds a queue or a lease, so counting reads every row. MySQL and
// SQLite do that on one core, so the newest ids, where a backlog lies, are cut
// into ranges that several connections share.
const (
	tallySpan   = 32_768
	tallyRanges = 64
	maxReaders  = 4
)

// Tally counts some entries of one name, queue and state.
type Tally struct {
	Queue, Name string
	State       listener.State
	Count       int64
	// Oldest is how long ago the first of them was due.
	Oldest time.Duration
}

// Tallies counts every entry once. Several tallies may have one name, queue and state.
func (s *Store) Tallies(ctx context.Context) ([]Tally, error) {
	edges, now, err := s.tallyEdges(ctx)
	if err != nil {
		return nil, err
	}
	ranges, readers := len(edges)-1, s.readers()
	var tallies [maxReaders][]Tally
	var errs [maxReaders]error
	var group sync.WaitGroup
	for r := range readers {
		group.Go(func() {
			for i := r; i < ranges && errs[r] == nil; i += readers {
				errs[r] = s.tally(ctx, now, edges[i+1], edges[i], &tallies[r])
			}
		})
	}
	group.Wait()
	return slices.Concat(tallies[:]...), cmp.Or(errs[:]...)
}

// readers takes at most a quarter of the pool, which is the application's too.
func (s *Store) readers() int {
	if size := s.db.Stats().MaxOpenConnections; size > 0 {
		return min(max(size/4, 1), maxReaders)
	}
	return maxReaders
}

// tallyEdges returns the bounds of the ranges, highest first, and the time:
// MySQL would work that out again for each row.
func (s *Store) tallyEdges(ctx context.Context) (edges []int64, now int64, err error) {
	first, last, now, err := s.extent(ctx)
	// Later entries are left out: by that time, they would look delayed.
	edges = []int64{last}
	for edge := last - tallySpan; edge > first && len(edges) < tallyRanges; edge -= tallySpan {
		edges = append(edges, edge)
	}
	return append(edges, first-1), now, err
}

// extent returns the lowest and highest id, which are 0 in an empty table, and the time.
func (s *Store) extent(ctx context.Context) (first, last, now int64, err error) {
	e := s.Entries
	end := func(id jet.Expression) jet.Expression {
		return jet.COALESCE(query.Sub(s.sql, query.Select{From: e.Table, Columns: columns(id)}), query.Const(0))
	}
	ends := query.Select{Columns: columns(end(jet.MIN(e.ID)), end(jet.MAX(e.ID)), query.Now())}
	err = s.Select(ctx, ends, nil, func(row dialects.Scanner) error { return row.Scan(&first, &last, &now) })
	return first, last, now, err
}

func (s *Store) tally(ctx context.Context, now, after, last int64, into *[]Tally) error {
	e := s.Entries
	var args query.Args
	count := query.Select{
		From: e.Table, Index: query.Primary,
		Columns: columns(e.Queue, e.Name, s.stateOf(args.Int(now)), jet.COUNT(jet.STAR), args.Int(now).SUB(jet.MINi(e.RunAt))),
		Where:   e.ID.GT(args.Int(after)).AND(e.ID.LT_EQ(args.Int(last))),
		GroupBy: []jet.GroupByClause{jet.IntegerColumn("c2"), e.Name, e.Queue},
	}
	return s.Select(ctx, count, args, func(row dialects.Scanner) error {
		var t Tally
		var state, micros int64
		err := row.Scan(&t.Queue, &t.Name, &state, &t.Count, &micros)
		t.State, t.Oldest = states()[state], time.Duration(micros)*time.Microsecond
		*into = append(*into, t)
		return err
	})
}
