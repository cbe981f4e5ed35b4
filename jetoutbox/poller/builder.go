package poller

import (
	"github.com/go-jet/jet/v2/mysql"
	jet "github.com/go-jet/jet/v2/postgres"
	"github.com/go-jet/jet/v2/sqlite"
)

// selection is a SELECT. The zero value of a field leaves its clause out.
type selection struct {
	columns       jet.ProjectionList
	from          Table
	joins         []Join
	where         jet.BoolExpression
	orderBy       []jet.OrderByClause
	limit, offset int64
	lock          jet.RowLock
}

// subquery is a SELECT that can stand in an expression.
type subquery interface {
	jet.Statement
	jet.Expression
}

// builder hands a statement to one of jet's three sets of builders. All but
// owns take only tables that it owns.
type builder interface {
	owns(Table) bool
	// table returns t's table under an alias, or none.
	table(t Table, alias string) Table
	query(selection) subquery
	update(t Table, where jet.BoolExpression, set jet.ColumnAssigment, more ...any) jet.Statement
	remove(t Table, where jet.BoolExpression) jet.Statement
	copy(into Table, columns jet.ColumnList, rows selection) jet.Statement
}

func builderFor(dialect string) builder {
	switch dialect {
	case "postgres":
		return postgresBuilder{}
	case "mysql":
		return mysqlBuilder{}
	}
	return sqliteBuilder{}
}

// joined adds s's joins to its table. The methods' types differ by dialect.
func joined[R, J any](s selection, inner, left func(R, R, jet.BoolExpression) J) R {
	from := s.from.(R)
	for _, j := range s.joins {
		join := inner
		if j.Left {
			join = left
		}
		from = any(join(from, j.Table.(R), j.On)).(R)
	}
	return from
}

func clauses[S interface {
	WHERE(jet.BoolExpression) S
	ORDER_BY(...jet.OrderByClause) S
	LIMIT(int64) S
	OFFSET(int64) S
	FOR(jet.RowLock) S
}](statement S, s selection) S {
	statement = statement.WHERE(s.where).ORDER_BY(s.orderBy...).FOR(s.lock)
	if s.limit > 0 {
		statement = statement.LIMIT(s.limit)
	}
	if s.offset > 0 {
		statement = statement.OFFSET(s.offset)
	}
	return statement
}

type postgresBuilder struct{}

func (postgresBuilder) owns(t Table) bool { _, ok := t.(jet.Table); return ok }

func (postgresBuilder) table(t Table, alias string) Table {
	return jet.NewTable(t.SchemaName(), t.TableName(), alias)
}

func (postgresBuilder) query(s selection) subquery {
	return clauses(joined(s, jet.ReadableTable.INNER_JOIN, jet.ReadableTable.LEFT_JOIN).SELECT(s.columns), s)
}

func (postgresBuilder) update(t Table, where jet.BoolExpression, set jet.ColumnAssigment, more ...any) jet.Statement {
	return t.(jet.Table).UPDATE().SET(set, more...).WHERE(where)
}

func (postgresBuilder) remove(t Table, where jet.BoolExpression) jet.Statement {
	return t.(jet.Table).DELETE().WHERE(where)
}

func (b postgresBuilder) copy(into Table, columns jet.ColumnList, rows selection) jet.Statement {
	return into.(jet.Table).INSERT(columns).QUERY(b.query(rows).(jet.SelectStatement))
}

type mysqlBuilder struct{}

func (mysqlBuilder) owns(t Table) bool { _, ok := t.(mysql.Table); return ok }

func (mysqlBuilder) table(t Table, alias string) Table {
	return mysql.NewTable(t.SchemaName(), t.TableName(), alias)
}

func (mysqlBuilder) query(s selection) subquery {
	return clauses(joined(s, mysql.ReadableTable.INNER_JOIN, mysql.ReadableTable.LEFT_JOIN).SELECT(s.columns), s)
}

func (mysqlBuilder) update(t Table, where jet.BoolExpression, set jet.ColumnAssigment, more ...any) jet.Statement {
	return t.(mysql.Table).UPDATE().SET(set, more...).WHERE(where)
}

// remove uses the form for several tables, as only that takes an index hint.
func (mysqlBuilder) remove(t Table, where jet.BoolExpression) jet.Statement {
	return t.(mysql.Table).DELETE().USING(t.(mysql.Table)).WHERE(where)
}

func (b mysqlBuilder) copy(into Table, columns jet.ColumnList, rows selection) jet.Statement {
	return into.(mysql.Table).INSERT(columns).QUERY(b.query(rows).(mysql.SelectStatement))
}

type sqliteBuilder struct{}

func (sqliteBuilder) owns(t Table) bool { _, ok := t.(sqlite.Table); return ok }

func (sqliteBuilder) table(t Table, alias string) Table {
	return sqlite.NewTable(t.SchemaName(), t.TableName(), alias)
}

func (sqliteBuilder) query(s selection) subquery {
	s.lock = nil // the transaction has the whole database
	return clauses(joined(s, sqlite.ReadableTable.INNER_JOIN, sqlite.ReadableTable.LEFT_JOIN).SELECT(s.columns), s)
}

func (sqliteBuilder) update(t Table, where jet.BoolExpression, set jet.ColumnAssigment, more ...any) jet.Statement {
	return t.(sqlite.Table).UPDATE().SET(set, more...).WHERE(where)
}

func (sqliteBuilder) remove(t Table, where jet.BoolExpression) jet.Statement {
	return t.(sqlite.Table).DELETE().WHERE(where)
}

func (b sqliteBuilder) copy(into Table, columns jet.ColumnList, rows selection) jet.Statement {
	return into.(sqlite.Table).INSERT(columns).QUERY(b.query(rows).(sqlite.SelectStatement))
}
