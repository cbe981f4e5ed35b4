package pgdialect

import (
	jet "github.com/go-jet/jet/v2/postgres"

	"github.com/jetoutbox/outbox/internal/usertable"
)

// UserTables builds the poller's statements. It is here, and not with the other
// dialects' builders in that package, as jet's postgres package links lib/pq.
func (storage) UserTables() usertable.Builder { return tableBuilder{} }

type tableBuilder struct{}

func (tableBuilder) Owns(t usertable.Table) bool { _, ok := t.(jet.Table); return ok }

func (tableBuilder) Aliased(t usertable.Table, alias string) usertable.Table {
	return jet.NewTable(t.SchemaName(), t.TableName(), alias)
}

func (tableBuilder) Query(s usertable.Selection) usertable.Subquery {
	return usertable.Clauses(usertable.Joined(s, jet.ReadableTable.INNER_JOIN, jet.ReadableTable.LEFT_JOIN).SELECT(s.Columns), s)
}

func (tableBuilder) Update(t usertable.Table, where jet.BoolExpression, set jet.ColumnAssigment, more ...any) jet.Statement {
	return t.(jet.Table).UPDATE().SET(set, more...).WHERE(where)
}

func (tableBuilder) Remove(t usertable.Table, where jet.BoolExpression) jet.Statement {
	return t.(jet.Table).DELETE().WHERE(where)
}

func (b tableBuilder) Copy(into usertable.Table, columns jet.ColumnList, rows usertable.Selection) jet.Statement {
	return into.(jet.Table).INSERT(columns).QUERY(b.Query(rows).(jet.SelectStatement))
}
