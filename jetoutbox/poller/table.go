package poller

import (
	"context"
	"database/sql"
	"slices"
	"strings"

	jet "github.com/go-jet/jet/v2/mysql"

	"github.com/jetoutbox/outbox/dialects"
	"github.com/jetoutbox/outbox/internal/usertable"
)

// table holds the statements on the polled table. It does not change once made.
type table struct {
	keyed
	state State
	// view is the table with its joins, filter and order, and viewID the id in it.
	view   usertable.Selection
	viewID jet.Expression
	// columns are what a handler's row is decoded from.
	columns jet.ProjectionList
	// archive is nil if rows are only marked, and else takes the columns in moved.
	archive  Table
	moved    jet.ColumnList
	counters []counter
}

// identity is the same for all pollers whose rows in progress look alike. It is
// stored, so it must never change.
func (t *table) identity() string {
	return strings.Join([]string{t.table.SchemaName(), t.table.TableName(), t.id.Name(), t.state.column.Name(), t.state.taken.text}, "\x00")
}

// stateIs is for the table alone, in a form that no index serves, to keep a planner on the id's.
func (t *table) stateIs(v value) jet.BoolExpression {
	return compare(bare(t.state.column), "=", v.constant()).IS_TRUE()
}

func (t *table) stateInView(v value) jet.BoolExpression {
	return compare(t.state.column.(jet.Expression), "=", v.constant())
}

// inView narrows the view to the rows in a state.
func (t *table) inView(v value) usertable.Selection {
	s := t.view
	s.Columns = jet.ProjectionList{t.viewID}
	s.Where = s.Where.AND(t.stateInView(v))
	return s
}

// page returns ids of the view's rows in a state, in order, without locking them.
func (t *table) page(ctx context.Context, db dialects.Runner, v value, limit, offset int) ([]string, error) {
	s := t.inView(v)
	s.Limit, s.Offset = int64(limit), int64(offset)
	var ids []string
	err := t.collect(ctx, db, render(t.Query(s)), func(id string) { ids = append(ids, id) })
	return ids, err
}

func (t *table) collect(ctx context.Context, db dialects.Runner, s dialects.Statement, found func(id string)) error {
	var id sql.NullString
	s.Row = func(row dialects.Scanner) error {
		err := row.Scan(&id)
		found(id.String)
		return err
	}
	return dialects.Run(ctx, db, t.replanned(s))
}

// having returns those of ids that are in a state, once each and in the order given.
func (t *table) having(ctx context.Context, db dialects.Runner, ids []string, v value, lock jet.RowLock) ([]string, error) {
	found := make(map[string]bool, len(ids))
	for chunk := range slices.Chunk(ids, maxIDs) {
		s := t.read(t.is(chunk, t.stateIs(v)), lock, t.id)
		if err := t.collect(ctx, db, s, func(id string) { found[id] = true }); err != nil {
			return nil, err
		}
	}
	return slices.DeleteFunc(slices.Clone(ids), func(id string) bool {
		defer delete(found, id)
		return !found[id]
	}), nil
}

// skipLocked never waits, so it cannot deadlock or stall behind the application.
func skipLocked() jet.RowLock { return jet.UPDATE().SKIP_LOCKED() }

// each returns statements for every chunk of ids.
func (t *table) each(ids []string, statements func(chunk []string) []dialects.Statement) (all []dialects.Statement) {
	for chunk := range slices.Chunk(ids, maxIDs) {
		for _, s := range statements(chunk) {
			if len(chunk) > 1 {
				s = t.replanned(s)
			}
			all = append(all, s)
		}
	}
	return all
}

// mark changes the state of those of ids that are in the state from.
func (t *table) mark(ids []string, from, to value) []dialects.Statement {
	return t.each(ids, func(chunk []string) []dialects.Statement {
		return []dialects.Statement{t.set(t.is(chunk, t.stateIs(from)), assign(t.state.column, to.constant()))}
	})
}

// finish marks or moves rows. One that is no longer in progress is left as it is.
func (t *table) finish(ids []string) []dialects.Statement {
	if t.archive == nil {
		return t.mark(ids, t.state.taken, t.state.done)
	}
	columns := make(jet.ProjectionList, len(t.moved))
	for i, column := range t.moved {
		if columns[i] = column; column.Name() == t.state.column.Name() {
			columns[i] = t.state.done.constant().AS(column.Name())
		}
	}
	return t.each(ids, func(chunk []string) []dialects.Statement {
		where := t.is(chunk, t.stateIs(t.state.taken))
		// The lock keeps a row from changing between its copy and its removal.
		rows := usertable.Selection{Columns: columns, From: t.table, Where: where, Lock: jet.UPDATE()}
		return []dialects.Statement{t.hinted(t.Copy(t.archive, t.moved, rows), "WHERE"), t.hinted(t.Remove(t.table, where), "WHERE")}
	})
}

// reading selects the rows among ids that may be worked now: the id, each
// counter's key and count, and then the handler's columns.
func (t *table) reading(ids []string) dialects.Statement {
	s := t.view
	s.Columns, s.OrderBy = jet.ProjectionList{t.viewID.AS(ownAlias)}, nil
	for _, c := range t.counters {
		s.Columns = append(s.Columns, c.key.AS(ownAlias), c.count.AS(ownAlias))
	}
	s.Columns = append(s.Columns, t.columns)
	s.Where = jet.AND(t.among(t.viewID, t.kind, ids), t.stateInView(t.state.taken).IS_TRUE(), s.Where)
	return t.replanned(render(t.Query(s)))
}

// ownAlias keeps jet from decoding our columns into the handler's row.
const ownAlias = "jetoutbox_poller.own"
