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

// Revive makes the entries that f selects due now, and gives dead ones their
// attempts back. Held entries are left alone.
func (s *Store) Revive(ctx context.Context, f Filter) error {
	e := s.Entries
	ifDead := func(value int64, column jet.ColumnInteger) jet.ColumnAssigment {
		return column.SET(ifElse(isDead(e.State), query.Const(value), column))
	}
	shelf := e.Shelf.SET(ifElse(e.State.GT(query.Const(stateReady)), onShelf(ShelfParked, query.Now()), query.Const(shelfPlain)))
	// MySQL assigns from left to right, so attempts must come before state.
	set := assign(ifDead(0, e.Attempts), ifDead(stateReady, e.State), e.RunAt.SET(query.Now()), shelf)
	batches, err := s.batches(ctx, f)
	if err != nil {
		return err
	}
	return s.changeAll(ctx, f, batches, set)
}

// Discard deletes the entries that f selects, but for held ones. It begins with
// the newest: once the entry that blocks a key has gone, the rest would run.
func (s *Store) Discard(ctx context.Context, f Filter) error {
	batches, err := s.batches(ctx, f)
	if err != nil {
		return err
	}
	slices.Reverse(batches)
	return s.changeAll(ctx, f, batches, nil)
}

// batches returns the ids that f selects, in order. It leaves out the entries
// that are stored meanwhile, or a busy queue would keep it going.
func (s *Store) batches(ctx context.Context, f Filter) ([][]int64, error) {
	_, last, _, err := s.extent(ctx)
	if err != nil {
		return nil, err
	}
	// Only the dead keep their times, and an order by id has an end that newcomers cannot put off.
	byTime := f.State == listener.Dead && f.ByTime()
	next, err := s.find(ctx, f, byTime)
	var ids []int64
	for more := true; more && err == nil; {
		var found []Cursor
		found, err = next(ctx, s.traits.Rows)
		more = len(found) == s.traits.Rows && (byTime || found[len(found)-1].Seq < last)
		ids = append(ids, slices.DeleteFunc(seqsAt(found), func(id int64) bool { return id > last })...)
	}
	slices.Sort(ids)
	return s.chunks(slices.Compact(ids)), err
}

// changeAll updates or deletes a batch at a time, so that no lock is held for long.
func (s *Store) changeAll(ctx context.Context, f Filter, batches [][]int64, set []jet.ColumnAssigment) error {
	for _, ids := range batches {
		n, err := s.changeBatch(ctx, f, ids, set)
		if n > 0 && f.Progress != nil {
			f.Progress(n)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *Store) changeBatch(ctx context.Context, f Filter, ids []int64, set []jet.ColumnAssigment) (total int64, err error) {
	e, zero := s.Entries, query.Const(0)
	var keys, uniques []int64
	// A worker's scan locks rows for an instant, so those passed over get more tries.
	for pause := time.Duration(0); len(ids) > 0 && pause < 50*time.Millisecond && err == nil; pause = max(4*pause, time.Millisecond) {
		time.Sleep(pause)
		var args query.Args
		_, where := s.where(f, &args)
		free := query.Select{
			From: e.Table, Index: query.Primary, Where: jet.AND(args.In(e.ID, ids), opaque(where.AND(s.unheld()))),
			Columns: columns(e.ID, jet.COALESCE(e.OrderHash, zero), jet.COALESCE(e.UniqueHash, zero)),
		}
		taken := map[int64]bool{}
		err = s.take(ctx, nil, taking{s.renderTaker(query.Take{Key: e.ID, Set: set, Select: free}, len(args)), args, func(row dialects.Scanner) (int64, error) {
			var id, key, unique int64
			err := row.Scan(&id, &key, &unique)
			taken[id], keys, uniques = true, appendSet(keys, key), appendSet(uniques, unique)
			return id, err
		}})
		if err != nil {
			return total, err
		}
		if total += int64(len(taken)); len(taken) == len(ids) {
			break
		}
		free.Columns, ids = columns(e.ID), nil
		err = s.Select(ctx, free, args, collect(&ids))
		ids = slices.DeleteFunc(ids, func(id int64) bool { return taken[id] })
	}
	if err == nil && set == nil {
		err = s.afterDiscard(ctx, keys, uniques)
	}
	return total, err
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
