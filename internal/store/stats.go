package store

import (
	"context"
	"time"

	jet "github.com/go-jet/jet/v2/postgres"

	"github.com/jetoutbox/outbox/dialects"
	"github.com/jetoutbox/outbox/internal/query"
	"github.com/jetoutbox/outbox/listener"
)

// Tally counts the entries of one name, queue and state.
type Tally struct {
	Queue, Name string
	State       listener.State
	Count       int64
	// Oldest is how long ago the first of them was due.
	Oldest time.Duration
}

// Tallies counts all entries.
func (s *Store) Tallies(ctx context.Context) (tallies []Tally, err error) {
	e := s.Entries
	count := query.Select{
		From: e.Table, Columns: columns(e.Queue, e.Name, s.stateOf(), jet.COUNT(jet.STAR), query.Now().SUB(jet.MINi(e.RunAt))),
		GroupBy: []jet.GroupByClause{e.Queue, e.Name, jet.StringColumn("c2")},
	}
	err = s.Select(ctx, count, nil, func(row dialects.Scanner) error {
		var t Tally
		err := row.Scan(&t.Queue, &t.Name, &t.State, &t.Count, &t.Oldest)
		t.Oldest *= time.Microsecond
		tallies = append(tallies, t)
		return err
	})
	return tallies, err
}
