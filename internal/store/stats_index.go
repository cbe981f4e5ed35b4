package store

import (
	"context"
	"slices"

	jet "github.com/go-jet/jet/v2/mysql"

	"github.com/jetoutbox/outbox/dialects"
	"github.com/jetoutbox/outbox/internal/query"
	"github.com/jetoutbox/outbox/listener"
)

// fewRows is how many rows of unknown names are looked up one by one.
const fewRows = 4000

// nameCount is what the indexes say of one name.
type nameCount struct {
	waiting, future, retrying, dead int64
	firstDue                        int64
}

// indexes counts outside the blocks, and reports whether it can tell each name's queue.
func (c census) indexes(ctx context.Context, blocks []int64) (tallies []Tally, placed bool, err error) {
	names, err := c.names(ctx)
	if err != nil {
		return nil, false, err
	}
	queues, err := c.place(ctx, names)
	if queues == nil {
		return nil, false, err
	}
	counts, err := c.countNames(ctx, names, blocks)
	for name, n := range counts {
		queue := c.known.of(name, queues[name])
		if queue == "" { // its entries were committed just now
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
func (c census) countNames(ctx context.Context, names storedNames, blocks []int64) (map[string]nameCount, error) {
	e, zero := c.Entries, query.Const(0)
	var args query.Args
	id := e.ID.ADD(zero) // a sum keeps the planner off the primary key
	outside := id.LT_EQ(args.Int(c.last)).AND(jet.NOT(args.In(e.ID.BIT_SHIFT_RIGHT(query.Const(blockBits)), blocks)))
	member := func(index query.Index, where jet.BoolExpression, by []jet.GroupByClause, more ...jet.Expression) query.Select {
		return query.Select{
			From: e.Table, Index: index, Where: where.AND(outside), GroupBy: append(by, e.Name),
			Columns: append(columns(e.Name), more...),
		}
	}
	all, first, now := jet.COUNT(jet.STAR), jet.MIN(e.RunAt), args.Int(c.now)
	failed := c.shelved(ShelfFailed, maxTime)
	retrying := failed.where.AND(e.Shelf.BETWEEN(args.Int(ShelfFailed+c.now+1), query.Const(ShelfFailed+maxTime)))
	count := query.All{
		member(query.Ready, c.ready(), nil, zero, all, first, jet.COUNT(jet.CASE().WHEN(e.RunAt.GT(now)).THEN(zero)), zero),
		member(query.Aside, c.aside().AND(e.State.GT(zero)), []jet.GroupByClause{e.State}, zero, all, first, zero, zero),
		member(failed.index, jet.AND(failed.where, c.among(names, &args), e.Shelf.EQ(query.Const(ShelfDead))), nil, query.Const(1), all, now, zero, zero),
		member(failed.index, retrying.AND(c.among(names, &args)), nil, zero, zero, now, zero, all),
	}
	counts := map[string]nameCount{}
	err := c.Select(ctx, count, args, func(row dialects.Scanner) error {
		var name string
		var dead, all, first, future, retrying int64
		err := row.Scan(&name, &dead, &all, &first, &future, &retrying)
		n, ok := counts[name]
		if !ok {
			n = nameCount{firstDue: c.now}
		}
		if dead == 1 {
			n.dead += all
		} else {
			n.waiting, n.future, n.retrying, n.firstDue = n.waiting+all, n.future+future, n.retrying+retrying, min(n.firstDue, first)
		}
		counts[name] = n
		return err
	})
	return counts, err
}

// place returns the queue of each name, or nil if only all rows can tell. Where no
// index has the queue, the rows of unknown names are read, if they are few.
func (c census) place(ctx context.Context, names storedNames) (Queues, error) {
	e, queues := c.Entries, Queues{}
	var unknown []string
	for name, stored := range names {
		if queues[name] = c.known.of(name, stored[0]); queues[name] != c.known.of(name, stored[len(stored)-1]) {
			return nil, nil
		} else if queues[name] == "" {
			unknown = append(unknown, name)
		}
	}
	if len(unknown) == 0 {
		return queues, nil
	}
	if len(unknown) > c.traits.Rows {
		return nil, nil
	}
	var args query.Args
	var all query.All
	for _, r := range c.everywhere() {
		all = append(all, query.Select{
			From: e.Table, Index: r.index, Columns: columns(e.Name, e.Queue),
			Where: r.where.AND(oneOf(e.Name, unknown, &args)), OrderBy: orderBy(e.Name, r.key), Limit: query.Const(fewRows),
		})
	}
	rows, moved := 0, false
	err := c.read(ctx, nil, c.query(c.compile(all), func(row dialects.Scanner) error {
		var name, queue string
		err := row.Scan(&name, &queue)
		rows, moved = rows+1, moved || queues[name] != "" && queues[name] != queue
		queues[name] = queue
		return err
	}, args...))
	if err != nil || moved || rows >= fewRows {
		return nil, err
	}
	return queues, nil
}
