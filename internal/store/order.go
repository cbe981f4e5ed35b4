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
	lock, fronts, parked *query.Template
	unpark               taker
}

func (s *Store) renderOrders() orderStatements {
	e, zero := s.Entries, query.Const(0)
	key := query.Int(query.PerRow(0))
	return orderStatements{
		lock: s.compile(query.LockBuckets{Table: e.Table}),
		fronts: s.compile(query.Each{
			Select: query.Select{
				From: e.Table, Index: query.Ordered,
				Columns: columns(e.OrderHash, e.ID, e.State, e.RunAt, e.LeaseUntil, e.Name),
				// Given an equality, a planner that sees one big key would scan by id.
				Where:   s.after(e.OrderHash, e.ID, key, query.Int(query.PerRow(1))).AND(e.OrderHash.LT_EQ(key)),
				OrderBy: orderBy(e.OrderHash, e.ID), Limit: query.Int(query.PerRow(2)),
			},
			Also: []query.Select{{Columns: columns(zero, zero, zero, query.Now(), zero, query.Word(""))}},
		}),
		parked: s.compile(s.selectParked(query.Int(query.Arg(0)), parkedPage)),
		unpark: s.renderTaker(query.Take{
			Key: e.ID, Set: assign(e.State.SET(query.Const(stateReady))),
			Select: query.Select{From: e.Table, Index: query.Primary, Columns: columns(e.ID), Where: query.In(e.ID, 0).AND(e.State.EQ(e.OrderHash))},
		}, 1),
	}
}

const parkedPage = 500

func (s *Store) selectParked(after jet.IntegerExpression, limit int64) query.Select {
	e := s.Entries
	return query.Select{
		From: e.Table, Index: query.Aside, Columns: columns(e.State),
		Where: e.State.NOT_EQ(query.Const(stateReady)).AND(e.State.GT(after)), OrderBy: orderBy(e.State), Limit: query.Const(limit),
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

	leaseUntil, state int64
}

// Fronts returns the entries asked for, by key and in order. Entries join a key
// only at its end, so one that is first stays first.
func (s *Store) Fronts(ctx context.Context, fronts []Front) (map[int64][]Place, error) {
	places := make(map[int64][]Place, len(fronts))
	var p Place
	var key, now int64
	dest := []any{&key, &p.ID, &p.state, &p.RunAt, &p.leaseUntil, &p.Name}
	scan := func(row dialects.Scanner) error {
		err := row.Scan(dest...)
		if key == 0 {
			now = p.RunAt
		} else {
			places[key] = append(places[key], p)
		}
		return err
	}
	var statements []dialects.Statement
	for chunk := range slices.Chunk(fronts, s.traits.Branches) {
		keys, afters, limits := make([]int64, len(chunk)), make([]int64, len(chunk)), make([]int64, len(chunk))
		for i, f := range chunk {
			keys[i], afters[i], limits[i] = f.Key, f.After, int64(f.Limit)
		}
		statements = append(statements, s.query(s.orders.fronts, scan, keys, afters, limits))
	}
	if err := s.read(ctx, nil, statements...); err != nil {
		return nil, err
	}
	for _, list := range places {
		slices.SortFunc(list, func(a, b Place) int { return cmp.Compare(a.ID, b.ID) })
		for i := range list {
			p := &list[i]
			p.Free, p.Due, p.Parked = p.leaseUntil < now, p.RunAt <= now && p.state != stateDead, p.state > 0
		}
	}
	return places, nil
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
