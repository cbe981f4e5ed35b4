package store

import (
	"context"
	"maps"
	"slices"

	jet "github.com/go-jet/jet/v2/mysql"

	"github.com/jetoutbox/outbox/dialects"
	"github.com/jetoutbox/outbox/internal/query"
)

// Blocker is the first entry of a key, which cannot run now, and how many wait behind it.
type Blocker struct {
	ID      ID
	Queue   string
	Waiting int64
}

// Blockers calls yield for each blocked key, by its first entry's id, while it returns true.
func (s *Store) Blockers(ctx context.Context, known Queues, yield func(Blocker) bool) error {
	e := s.Entries
	// The index alone tells which entries have others behind them.
	waiting := map[int64]int64{}
	keys := query.Select{
		From: e.Table, Index: query.Ordered, Columns: columns(jet.MIN(e.ID), jet.COUNT(jet.STAR)),
		Where: e.OrderHash.IS_NOT_NULL(), GroupBy: []jet.GroupByClause{e.OrderHash},
	}
	err := dialects.Run(ctx, s.db, s.replanned(s.query(query.Extend(s.sql, keys, "HAVING COUNT(*) > 1"), func(row dialects.Scanner) error {
		var first, size int64
		err := row.Scan(&first, &size)
		waiting[first] = size - 1
		return err
	})))
	if err != nil {
		return err
	}
	stuck := isDead(e.State).OR(e.RunAt.GT(query.Now()).AND(s.unheld()))
	firsts := query.Select{
		From: e.Table, Index: query.Primary, Columns: columns(e.ID, e.Nonce, e.Name, e.Queue),
		Where: query.In(e.ID, 0).AND(opaque(stuck)), OrderBy: orderBy(e.ID),
	}
	wanted := true
	for _, ids := range s.chunks(slices.Sorted(maps.Keys(waiting))) {
		err := s.Select(ctx, firsts, query.Args{ids}, func(row dialects.Scanner) error {
			var b Blocker
			var name string
			if err := row.Scan(&b.ID.Seq, &b.ID.Nonce, &name, &b.Queue); err != nil {
				return err
			}
			b.Queue, b.Waiting = known.of(name, b.Queue), waiting[b.ID.Seq]
			wanted = wanted && yield(b)
			return nil
		})
		if err != nil || !wanted {
			return err
		}
	}
	return nil
}
