package store

import (
	"cmp"
	"context"
	"slices"

	jet "github.com/go-jet/jet/v2/mysql"

	"github.com/jetoutbox/outbox/dialects"
	"github.com/jetoutbox/outbox/internal/query"
)

type orderStatements struct {
	lock, fronts, whole, parked *query.Template
	unpark                      taker
}

func (s *Store) renderOrders() orderStatements {
	e := s.Entries
	key := query.Int(query.PerRow(0))
	place := columns(e.OrderHash, e.ID, e.State, e.RunAt.SUB(query.Now()), e.LeaseUntil.SUB(query.Now()), e.RunAt, e.Name)
	return orderStatements{
		whole: s.compile(query.Select{
			From: e.Table, Index: query.Ordered, Columns: place,
			Where: query.In(e.OrderHash, 0), OrderBy: orderBy(e.OrderHash, e.ID), Limit: query.Int(query.Arg(1)),
		}),
		lock: s.compile(query.LockBuckets{Table: e.Table}),
		fronts: s.compile(query.Each{
			Members: query.All{{
				From: e.Table, Index: query.Ordered,
				Columns: place,
				// Given an equality, a planner that sees one big key would scan by id.
				Where:   s.after(e.OrderHash, e.ID, key, query.Int(query.PerRow(1))).AND(e.OrderHash.LT_EQ(key)),
				OrderBy: orderBy(e.OrderHash, e.ID), Limit: query.Int(query.PerRow(2)),
			}},
		}),
		parked: s.compile(s.selectParked(query.Int(query.Arg(0)), parkedPage)),
		unpark: s.renderTaker(query.Take{
			Key: e.ID, Set: assign(e.State.SET(query.Const(stateReady)), e.Shelf.SET(query.Const(shelfPlain))),
			Select: query.Select{From: e.Table, Index: query.Primary, Columns: columns(e.ID), Where: query.In(e.ID, 0).AND(e.State.EQ(e.OrderHash))},
		}, 1),
	}
}

const parkedPage = 500

func (s *Store) selectParked(after jet.IntegerExpression, limit int64) query.Select {
	e := s.Entries
	return query.Select{
		From: e.Table, Index: query.Aside, Columns: columns(e.State),
		Where: s.aside().AND(e.State.GT(after)), OrderBy: orderBy(e.State), Limit: query.Const(limit),
	}
}

// Front asks for the first Limit entries of a key that come after an id.
type Front struct {
	Key, After int64
	Limit      int
}

// Place is an entry at the front of its key.
type Place struct {
	ID, RunAt int64
	Name      string
	// Free: nobody holds it. Due: it is alive and its time has come.
	Free, Due, Parked bool
}

// Fronts returns the entries asked for, by key and in order; each key may be
// asked for once. Entries join a key
// only at its end, so one that is first stays first.
func (s *Store) Fronts(ctx context.Context, fronts []Front) (map[int64][]Place, error) {
	places := make(map[int64][]Place, len(fronts))
	var p Place
	var key, state, untilDue, untilFree int64
	dest := []any{&key, &p.ID, &state, &untilDue, &untilFree, &p.RunAt, &p.Name}
	scan := func(row dialects.Scanner) error {
		err := row.Scan(dest...)
		p.Free, p.Due, p.Parked = untilFree < 0, untilDue <= 0 && state >= stateReady, state > 0
		places[key] = append(places[key], p)
		return err
	}
	fronts, err := s.shortKeys(ctx, fronts, places, scan)
	var statements []dialects.Statement
	for chunk := range slices.Chunk(fronts, s.traits.Branches) {
		keys, afters, limits := make([]int64, len(chunk)), make([]int64, len(chunk)), make([]int64, len(chunk))
		for i, f := range chunk {
			keys[i], afters[i], limits[i] = f.Key, f.After, int64(f.Limit)
		}
		statements = append(statements, s.query(s.orders.fronts, scan, keys, afters, limits))
	}
	if err == nil && statements != nil {
		err = s.read(ctx, nil, statements...)
	}
	for _, list := range places {
		slices.SortFunc(list, func(a, b Place) int { return cmp.Compare(a.ID, b.ID) })
	}
	return places, err
}

// shortKeys reads keys whole, with one plain query for many, and returns the
// fronts that remain once it meets a long key. Most keys are short, and without
// arrays each front is a query of its own for the server to parse.
func (s *Store) shortKeys(ctx context.Context, fronts []Front, places map[int64][]Place, scan func(dialects.Scanner) error) ([]Front, error) {
	if s.traits.Compound || len(fronts) < 4 {
		return fronts, nil
	}
	fronts = slices.SortedFunc(slices.Values(fronts), func(a, b Front) int { return cmp.Compare(a.Key, b.Key) })
	for long := false; len(fronts) > 0 && !long; {
		keys := make([]int64, min(len(fronts), s.traits.Rows))
		for i := range keys {
			keys[i] = fronts[i].Key
		}
		limit, seen := 3*len(keys), 0
		if err := s.read(ctx, nil, s.query(s.orders.whole, scan, keys, int64(limit))); err != nil {
			return nil, err
		}
		for _, key := range keys {
			if seen += len(places[key]); seen == limit {
				long = true // the limit may have cut this key short
				delete(places, key)
				break
			}
			f := fronts[0]
			if list := slices.DeleteFunc(places[key], func(p Place) bool { return p.ID <= f.After }); len(list) > 0 {
				places[key] = list[:min(len(list), f.Limit)]
			} else {
				delete(places, key)
			}
			fronts = fronts[1:]
		}
	}
	return fronts, nil
}

// Unpark returns entries to the claim's index, and reports which it did.
func (s *Store) Unpark(ctx context.Context, ids []int64) (done []int64, err error) {
	var takings []taking
	for _, chunk := range s.chunks(ids) {
		takings = append(takings, taking{s.orders.unpark, []any{chunk}, keysInto(&done)})
	}
	err = s.take(ctx, nil, takings...)
	return done, err
}

// Reopen unparks the first entry of each key, for a caller that runs none itself.
func (s *Store) Reopen(ctx context.Context, keys []int64) error {
	if len(keys) == 0 {
		return nil
	}
	keys = slices.Compact(slices.Sorted(slices.Values(keys)))
	fronts := make([]Front, len(keys))
	for i, key := range keys {
		fronts[i] = Front{Key: key, Limit: 1}
	}
	places, err := s.Fronts(ctx, fronts)
	var ids []int64
	for _, list := range places {
		if list[0].Parked && list[0].Free {
			ids = append(ids, list[0].ID)
		}
	}
	if len(ids) > 0 {
		_, err = s.Unpark(ctx, ids)
	}
	return err
}

// ParkedKeys returns some keys above after that have parked entries, in order.
// It reads a bounded number of rows however many wait behind one key.
func (s *Store) ParkedKeys(ctx context.Context, after int64) (keys []int64, more bool, err error) {
	err = s.read(ctx, nil, s.query(s.orders.parked, collect(&keys), after))
	more = len(keys) == parkedPage
	return slices.Compact(keys), more, err
}
