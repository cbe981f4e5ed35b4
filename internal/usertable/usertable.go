// Package usertable describes statements on the application's own tables.
// jet's expressions and columns are the same in every dialect, but its tables and
// statement builders are not.
package usertable

import jet "github.com/go-jet/jet/v2/mysql"

// Table is a table of any of jet's dialects.
type Table interface {
	SchemaName() string
	TableName() string
	Alias() string
}

// Joiner adds a table to a selection.
type Joiner func(t Table, on jet.BoolExpression)

// Selection is a SELECT. The zero value of a field leaves its clause out.
type Selection struct {
	Columns       jet.ProjectionList
	From          Table
	Joins         func(inner, left Joiner) // calls one of them for each table, in order
	Where         jet.BoolExpression
	OrderBy       []jet.OrderByClause
	Limit, Offset int64
	Lock          jet.RowLock
}

// Subquery is a SELECT that can stand in an expression.
type Subquery interface {
	jet.Statement
	jet.Expression
}

// Builder hands a statement to one of jet's sets of builders. All but Owns take
// only tables that it owns.
type Builder interface {
	Owns(Table) bool
	// Aliased returns t's table under an alias, or none.
	Aliased(t Table, alias string) Table
	Query(Selection) Subquery
	Update(t Table, where jet.BoolExpression, set jet.ColumnAssigment, more ...any) jet.Statement
	Remove(t Table, where jet.BoolExpression) jet.Statement
	Copy(into Table, columns jet.ColumnList, rows Selection) jet.Statement
}

// Joined adds s's joins to its table. The methods' types differ by dialect.
func Joined[R, J any](s Selection, inner, left func(R, R, jet.BoolExpression) J) R {
	from := s.From.(R)
	using := func(join func(R, R, jet.BoolExpression) J) Joiner {
		return func(t Table, on jet.BoolExpression) { from = any(join(from, t.(R), on)).(R) }
	}
	if s.Joins != nil {
		s.Joins(using(inner), using(left))
	}
	return from
}

// Clauses adds what follows the joins.
func Clauses[S interface {
	WHERE(jet.BoolExpression) S
	ORDER_BY(...jet.OrderByClause) S
	LIMIT(int64) S
	OFFSET(int64) S
	FOR(jet.RowLock) S
}](statement S, s Selection) S {
	statement = statement.WHERE(s.Where).ORDER_BY(s.OrderBy...).FOR(s.Lock)
	if s.Limit > 0 {
		statement = statement.LIMIT(s.Limit)
	}
	if s.Offset > 0 {
		statement = statement.OFFSET(s.Offset)
	}
	return statement
}
