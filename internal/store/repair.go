package store

import (
	"context"
	"maps"
	"slices"
	"time"

	jet "github.com/go-jet/jet/v2/mysql"

	"github.com/jetoutbox/outbox/dialects"
	"github.com/jetoutbox/outbox/internal/query"
)

// Revive makes the entries that f selects due now, and gives dead ones their
// attempts back. Held entries are left alone.
func (s *Store) Revive(ctx context.Context, f Filter) error {
	e := s.Entries
	ifDead := func(value int64, column jet.ColumnInteger) jet.ColumnAssigment {
		return column.SET(jet.IntExp(jet.CASE().WHEN(e.State.EQ(query.Const(stateDead))).THEN(query.Const(value)).ELSE(column)))
	}
	shelf := e.Shelf.SET(shelfIf(e.State.GT(query.Const(stateReady)), shelfParked, query.Const(shelfPlain)))
	// MySQL assigns from left to right, so attempts must come before state.
	return s.changeAll(ctx, f, assign(ifDead(0, e.Attempts), ifDead(stateReady, e.State), e.RunAt.SET(query.Now()), shelf))
}

// Discard deletes the entries that f selects, but for held ones.
func (s *Store) Discard(ctx context.Context, f Filter) error {
	return s.changeAll(ctx, f, nil)
}

// changeAll updates or deletes in batches, so that no lock is held for long. It
// leaves the entries that are stored meanwhile, or a busy queue would keep it going.
func (s *Store) changeAll(ctx context.Context, f Filter, set []jet.ColumnAssigment) error {
	_, last, _, err := s.extent(ctx)
	if err != nil {
		return err
	}
	for {
		ids, err := s.find(ctx, f, s.traits.Rows)
		ids = slices.DeleteFunc(ids, func(id int64) bool { return id > last })
		if err != nil || len(ids) == 0 {
			return err
		}
		n, err := s.changePage(ctx, f, ids, set)
		if n > 0 && f.Progress != nil {
			f.Progress(n)
		}
		if err != nil || len(ids) < s.traits.Rows {
			return err
		}
		f.After = ids[len(ids)-1]
	}
}

func (s *Store) changePage(ctx context.Context, f Filter, ids []int64, set []jet.ColumnAssigment) (total int64, err error) {
	e, zero := s.Entries, query.Const(0)
	left := make(map[int64]bool, len(ids))
	for _, id := range ids {
		left[id] = true
	}
	// A worker's scan locks rows for an instant, so those passed over get more tries.
	for pause := time.Millisecond; ; pause *= 4 {
		var args query.Args
		_, where := s.where(f, &args)
		ids := slices.Collect(maps.Keys(left))
		take := query.Take{Key: e.ID, Set: set, Select: query.Select{
			From: e.Table, Index: query.Primary, Where: jet.AND(args.In(e.ID, ids), opaque(where.AND(s.unheld()))),
			Columns: columns(e.ID, jet.COALESCE(e.OrderHash, zero), jet.COALESCE(e.UniqueHash, zero)),
		}}
		var keys, uniques []int64
		err := s.take(ctx, nil, taking{s.renderTaker(take, len(args)), args, func(row dialects.Scanner) (int64, error) {
			var id, key, unique int64
			err := row.Scan(&id, &key, &unique)
			delete(left, id)
			keys, uniques = appendSet(keys, key), appendSet(uniques, unique)
			return id, err
		}})
		if err != nil {
			return total, err
		}
		total += int64(len(ids) - len(left))
		if set == nil {
			if err := s.afterDiscard(ctx, keys, uniques); err != nil {
				return total, err
			}
		}
		if len(left) == 0 || pause > 50*time.Millisecond {
			return total, nil
		}
		time.Sleep(pause)
	}
}

// afterDiscard does what a worker does after a completion. If it is cut short,
// the workers' sweep makes up for it.
func (s *Store) afterDiscard(ctx context.Context, keys, uniques []int64) error {
	if len(uniques) > 0 {
		if _, err := s.Retain(ctx, uniques); err != nil {
			return err
		}
	}
	return s.Reopen(ctx, keys)
}

// appendSet appends a hash, unless it is 0 or the same as the last.
func appendSet(list []int64, hash int64) []int64 {
	if hash == 0 || len(list) > 0 && list[len(list)-1] == hash {
		return list
	}
	return append(list, hash)
}
