package poller

import (
	"github.com/go-jet/jet/v2/mysql"
	"github.com/go-jet/jet/v2/sqlite"

	"github.com/jetoutbox/outbox/dialects"
	"github.com/jetoutbox/outbox/internal/usertable"
)

// builderFor takes PostgreSQL's builder from its dialect, so that programs for
// other databases do not link lib/pq.
func builderFor(d dialects.Dialect) usertable.Builder {
	if storage, ok := d.Storage().(interface{ UserTables() usertable.Builder }); ok {
		return storage.UserTables()
	}
	if d.Name() == "mysql" {
		return mysqlBuilder{}
	}
	return sqliteBuilder{}
}

type mysqlBuilder struct{}

func (mysqlBuilder) Owns(t usertable.Table) bool { _, ok := t.(mysql.Table); return ok }

func (mysqlBuilder) Aliased(t usertable.Table, alias string) usertable.Table {
	return mysql.NewTable(t.SchemaName(), t.TableName(), alias)
}

func (mysqlBuilder) Query(s usertable.Selection) usertable.Subquery {
	return usertable.Clauses(usertable.Joined(s, mysql.ReadableTable.INNER_JOIN, mysql.ReadableTable.LEFT_JOIN).SELECT(s.Columns), s)
}

func (mysqlBuilder) Update(t usertable.Table, where mysql.BoolExpression, set mysql.ColumnAssigment, more ...any) mysql.Statement {
	return t.(mysql.Table).UPDATE().SET(set, more...).WHERE(where)
}

// Remove uses the form for several tables, as only that takes an index hint.
func (mysqlBuilder) Remove(t usertable.Table, where mysql.BoolExpression) mysql.Statement {
	return t.(mysql.Table).DELETE().USING(t.(mysql.Table)).WHERE(where)
}

func (b mysqlBuilder) Copy(into usertable.Table, columns mysql.ColumnList, rows usertable.Selection) mysql.Statement {
	return into.(mysql.Table).INSERT(columns).QUERY(b.Query(rows).(mysql.SelectStatement))
}

type sqliteBuilder struct{}

func (sqliteBuilder) Owns(t usertable.Table) bool { _, ok := t.(sqlite.Table); return ok }

func (sqliteBuilder) Aliased(t usertable.Table, alias string) usertable.Table {
	return sqlite.NewTable(t.SchemaName(), t.TableName(), alias)
}

func (sqliteBuilder) Query(s usertable.Selection) usertable.Subquery {
	s.Lock = nil // the transaction has the whole database
	return usertable.Clauses(usertable.Joined(s, sqlite.ReadableTable.INNER_JOIN, sqlite.ReadableTable.LEFT_JOIN).SELECT(s.Columns), s)
}

func (sqliteBuilder) Update(t usertable.Table, where sqlite.BoolExpression, set sqlite.ColumnAssigment, more ...any) sqlite.Statement {
	return t.(sqlite.Table).UPDATE().SET(set, more...).WHERE(where)
}

func (sqliteBuilder) Remove(t usertable.Table, where sqlite.BoolExpression) sqlite.Statement {
	return t.(sqlite.Table).DELETE().WHERE(where)
}

func (b sqliteBuilder) Copy(into usertable.Table, columns sqlite.ColumnList, rows usertable.Selection) sqlite.Statement {
	return into.(sqlite.Table).INSERT(columns).QUERY(b.Query(rows).(sqlite.SelectStatement))
}
