package store

import (
	"context"

	jet "github.com/go-jet/jet/v2/postgres"

	"github.com/jetoutbox/outbox/dialects"
	"github.com/jetoutbox/outbox/internal/query"
)

// Blocked is the first entry of a key, which cannot run now, and how many wait behind it.
type Blocked struct {
	Listed
	Waiting int64
}

// blocking selects the entries that cannot run now and are the first of several in their key.
func (s *Store) blocking() jet.BoolExpression {
	e := s.Entries
	firsts := query.Select{
		From: e.Table, Index: query.Ordered, Columns: columns(jet.MIN(e.ID)),
		Where: e.OrderHash.IS_NOT_NULL(), GroupBy: []jet.GroupByClause{e.OrderHash},
	}
	stuck := e.State.EQ(query.Const(stateDead)).OR(e.RunAt.GT(query.Now()).AND(s.unheld()))
	return e.ID.IN(jet.Raw(s.sql.Render(firsts) + " HAVING COUNT(*) > 1")).AND(stuck)
}

// CountBlocked returns how many keys are blocked, by the queue of the entry that blocks them.
func (s *Store) CountBlocked(ctx context.Context) (map[string]int64, error) {
	e := s.Entries
	counts := map[string]int64{}
	count := query.Select{From: e.Table, Columns: columns(e.Queue, jet.COUNT(jet.STAR)), Where: s.blocking(), GroupBy: []jet.GroupByClause{e.Queue}}
	err := s.Select(ctx, count, nil, func(row dialects.Scanner) error {
		var queue string
		var n int64
		err := row.Scan(&queue, &n)
		counts[queue] = n
		return err
	})
	return counts, err
}

// BlockedKeys returns the limit keys that have been blocked longest, without payloads.
func (s *Store) BlockedKeys(ctx context.Context, limit int) ([]Blocked, error) {
	e := s.Entries
	var args query.Args
	var ids []ID
	var keys []int64
	firsts := query.Select{From: e.Table, Columns: columns(e.ID, e.Nonce, e.OrderHash), Where: s.blocking(), OrderBy: orderBy(e.ID), Limit: args.Int(int64(limit))}
	err := s.Select(ctx, firsts, args, func(row dialects.Scanner) error {
		var id ID
		var key int64
		err := row.Scan(&id.Seq, &id.Nonce, &key)
		ids, keys = append(ids, id), append(keys, key)
		return err
	})
	if err != nil || len(ids) == 0 {
		return nil, err
	}
	sizes := map[int64]int64{}
	count := query.Select{
		From: e.Table, Index: query.Ordered, Columns: columns(e.OrderHash, jet.COUNT(jet.STAR)),
		Where: e.OrderHash.IS_NOT_NULL().AND(query.In(e.OrderHash, 0)), GroupBy: []jet.GroupByClause{e.OrderHash},
	}
	err = s.Select(ctx, count, query.Args{keys}, func(row dialects.Scanner) error {
		var key, n int64
		err := row.Scan(&key, &n)
		sizes[key] = n
		return err
	})
	if err != nil {
		return nil, err
	}
	entries, err := s.List(ctx, Filter{IDs: ids, OmitPayload: true}, limit)
	var blocked []Blocked
	for _, entry := range entries {
		if n := sizes[entry.OrderHash()]; n > 1 {
			blocked = append(blocked, Blocked{entry, n - 1})
		}
	}
	return blocked, err
}
