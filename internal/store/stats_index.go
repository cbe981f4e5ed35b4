package store

import (
	"context"
	"maps"
	"slices"

	jet "github.com/go-jet/jet/v2/mysql"

	"github.com/jetoutbox/outbox/dialects"
	"github.com/jetoutbox/outbox/internal/query"
	"github.com/jetoutbox/outbox/listener"
)

// nameCount is what the indexes say of one name.
type nameCount struct {
	waiting, future, retrying, dead int64
	firstDue                        int64
	lowest, highest                 int64
}

// indexes counts outside the blocks, and reports whether it can tell each name's queue.
func (c census) indexes(ctx context.Context, blocks []int64) (tallies []Tally, placed bool, err error) {
	counts, err := c.countNames(ctx, blocks)
	if err != nil {
		return nil, false, err
	}
	stored, err := c.storedQueues(ctx, counts)
	for name, n := range counts {
		// No index has the queue. A task that nobody knows stayed in one, if its first and last entries agree.
		queue := c.known.of(name, stored[n.lowest])
		if queue == "" || queue != c.known.of(name, stored[n.highest]) {
			return nil, false, err
		}
		tallies = append(tallies,
			Tally{queue, name, listener.Due, n.waiting - n.future, c.since(n.firstDue)},
			Tally{queue, name, listener.Delayed, n.future - n.retrying, 0},
			Tally{queue, name, listener.Retrying, n.retrying, 0},
			Tally{queue, name, listener.Dead, n.dead, 0})
	}
	return slices.DeleteFunc(tallies, func(t Tally) bool { return t.Count == 0 }), true, err
}

// countNames is one statement, as entries move between the indexes. It groups
// in their order, which needs no sort.
func (c census) countNames(ctx context.Context, blocks []int64) (map[string]nameCount, error) {
	names, err := c.names(ctx, c.known)
	if err != nil {
		return nil, err
	}
	e, zero := c.Entries, query.Const(0)
	var args query.Args
	id := e.ID.ADD(zero) // a sum keeps the planner off the primary key
	outside := id.LT_EQ(args.Int(c.last)).AND(jet.NOT(args.In(e.ID.BIT_SHIFT_RIGHT(query.Const(blockBits)), blocks)))
	member := func(index query.Index, where jet.BoolExpression, by []jet.GroupByClause, more ...jet.Expression) query.Select {
		return query.Select{
			From: e.Table, Index: index, Where: where.AND(outside), GroupBy: append(by, e.Name),
			Columns: append(columns(e.Name, jet.MIN(e.ID), jet.MAX(e.ID)), more...),
		}
	}
	all, first, now := jet.COUNT(jet.STAR), jet.MIN(e.RunAt), args.Int(c.now)
	retrying := c.stateRoutes(listener.Retrying, c.now, &args)[0]
	count := query.All{
		member(query.Ready, c.ready(), nil, zero, all, first, jet.COUNT(jet.CASE().WHEN(e.RunAt.GT(now)).THEN(zero)), zero),
		member(query.Aside, c.aside(), []jet.GroupByClause{e.State}, e.State, all, first, zero, zero),
		member(retrying.index, retrying.where.AND(c.named(names, &args)), nil, zero, zero, now, zero, all),
	}
	counts := map[string]nameCount{}
	err = c.Select(ctx, count, args, func(row dialects.Scanner) error {
		var name string
		var lowest, highest, state, all, first, future, retrying int64
		err := row.Scan(&name, &lowest, &highest, &state, &all, &first, &future, &retrying)
		n, ok := counts[name]
		if !ok {
			n = nameCount{firstDue: c.now, lowest: lowest}
		}
		if n.lowest, n.highest = min(n.lowest, lowest), max(n.highest, highest); state == stateDead {
			n.dead += all
		} else {
			n.waiting, n.future, n.retrying, n.firstDue = n.waiting+all, n.future+future, n.retrying+retrying, min(n.firstDue, first)
		}
		counts[name] = n
		return err
	})
	return counts, err
}

// storedQueues returns, by id, the queues of the first and last entries of the names that are not known.
func (c census) storedQueues(ctx context.Context, counts map[string]nameCount) (map[int64]string, error) {
	e, queues := c.Entries, map[int64]string{}
	for name, n := range counts {
		if _, known := c.known[name]; !known {
			queues[n.lowest], queues[n.highest] = "", ""
		}
	}
	read := query.Select{From: e.Table, Index: query.Primary, Columns: columns(e.ID, e.Queue), Where: query.In(e.ID, 0)}
	for _, ids := range c.chunks(slices.Sorted(maps.Keys(queues))) {
		err := c.Select(ctx, read, query.Args{ids}, func(row dialects.Scanner) error {
			var id int64
			var queue string
			err := row.Scan(&id, &queue)
			queues[id] = queue
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	return queues, nil
}
