package poller

import (
	"context"
	"fmt"
	"slices"

	jet "github.com/go-jet/jet/v2/mysql"

	"github.com/jetoutbox/outbox/dialects"
	"github.com/jetoutbox/outbox/internal/usertable"
)

// counter is a checked Counter.
type counter struct {
	keyed
	Counter
	// key, count and open are expressions in the polled table's view. open is nil without a lock.
	key, count jet.Expression
	open       jet.BoolExpression
}

// inView reads the counter from the view where that has its row, and else by subqueries.
func (c *counter) inView() {
	c.key = c.Key.(jet.Expression)
	if c.Key == c.ID {
		if c.count = c.Errors; c.Locked != nil {
			c.open = c.Locked.IS_NOT_TRUE()
		}
		return
	}
	const alias = "jetoutbox_counter"
	id, count, locked := bare(c.ID), bare(c.Errors), jet.BoolColumn("")
	if c.Locked != nil {
		locked = jet.BoolColumn(c.Locked.Name())
	}
	jet.NewTable("", alias, "", id, count, locked) // qualifies them
	row := usertable.Selection{Columns: jet.ProjectionList{count}, From: c.Aliased(c.Table, alias), Where: compare(id, "=", c.key)}
	if c.count = c.Query(row); c.Locked != nil {
		// Not NOT EXISTS, which a planner may turn into a join that loses the index's order.
		row.Columns = jet.ProjectionList{locked}
		c.open = jet.BoolExp(c.Query(row)).IS_NOT_TRUE()
	}
}

func (c *counter) raise(id string) dialects.Statement {
	next := jet.IntExp(jet.COALESCE(bare(c.Errors), jet.Raw("0"))).ADD(jet.RawInt("1"))
	if c.Locked == nil {
		return c.set(c.is([]string{id}), assign(c.Errors, next))
	}
	locked := jet.BoolColumn(c.Locked.Name()).IS_TRUE().OR(next.GT_EQ(jet.RawInt(fmt.Sprint(c.Limit))))
	// The flag comes first: on MySQL an assignment sees those before it.
	return c.set(c.is([]string{id}), assign(c.Locked, locked), assign(c.Errors, next))
}

// reset leaves a locked counter's count, as the record of why it is locked.
func (c *counter) reset(id string) dialects.Statement {
	var open []jet.BoolExpression
	if c.Locked != nil {
		open = append(open, jet.BoolColumn(c.Locked.Name()).IS_NOT_TRUE())
	}
	return c.set(c.is([]string{id}, open...), assign(c.Errors, jet.Raw("0")))
}

// Unlock clears a counter's flag and count, in ctx's transaction if there is
// one. locked is the [Counter]'s Locked column and id a value of its ID, of any
// type that database/sql accepts. It reports whether that row was locked.
func (p *Poller[T]) Unlock(ctx context.Context, locked jet.ColumnBool, id any) (bool, error) {
	i := slices.IndexFunc(p.table.counters, func(c counter) bool { return locked != nil && c.Locked == locked })
	if i < 0 {
		return false, p.error(fmt.Errorf("no counter has %s as its Locked column", describe(locked)))
	}
	c := &p.table.counters[i]
	key, err := idOf(c.kind, id)
	if err != nil {
		return false, p.error(err)
	}
	s := c.set(c.is([]string{key}, jet.BoolColumn(locked.Name()).IS_TRUE()), assign(locked, jet.Raw("FALSE")), assign(c.Errors, jet.Raw("0")))
	result, err := p.txm.DB(ctx).ExecContext(ctx, s.SQL, s.Args...)
	if err != nil {
		return false, p.error(err)
	}
	p.Wake(ctx)
	n, err := result.RowsAffected()
	return n > 0, err
}
