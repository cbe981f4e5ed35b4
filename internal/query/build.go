package query

import (
	"strconv"
	"strings"

	jet "github.com/go-jet/jet/v2/mysql"
)

// The functions here drive the parts that jet's three sets of builders have in common.

type selectBuilder[S any] interface {
	jet.Statement
	WHERE(jet.BoolExpression) S
	GROUP_BY(...jet.GroupByClause) S
	ORDER_BY(...jet.OrderByClause) S
	LIMIT(int64) S
}

// Projection returns the columns, named c0, c1 and so on: rows are scanned by position.
func (s Select) Projection() jet.ProjectionList {
	list := make(jet.ProjectionList, len(s.Columns))
	for i, column := range s.Columns {
		list[i] = column.AS("c" + strconv.Itoa(i))
	}
	return list
}

// BuildSelect adds the clauses of s to a builder that has its columns and table.
func BuildSelect[S selectBuilder[S]](builder S, s Select) string {
	builder = builder.WHERE(s.Where).GROUP_BY(s.GroupBy...).ORDER_BY(s.OrderBy...)
	if s.Limit == nil {
		return SQL(builder)
	}
	// jet takes a limit only as a number, and makes that its one placeholder.
	text := SQL(builder.LIMIT(1))
	limit := Expr(s.Limit)
	return strings.NewReplacer("LIMIT $1", "LIMIT "+limit, "LIMIT ?", "LIMIT "+limit).Replace(text)
}

type updateBuilder[U any] interface {
	jet.Statement
	SET(any, ...any) U
	WHERE(jet.BoolExpression) U
}

// BuildUpdate adds the clauses of u to a builder that has its table.
func BuildUpdate[U updateBuilder[U]](builder U, u Update) string {
	set := loose(u.Set)
	return SQL(builder.SET(set[0], set[1:]...).WHERE(u.Where))
}

type insertBuilder[I any] interface {
	jet.Statement
	VALUES(any, ...any) I
}

// BuildInsert adds the rows of in to a builder that has its table and columns.
func BuildInsert[I insertBuilder[I]](d Dialect, builder I, in Insert) string {
	values := loose(in.Values)
	if in.From != nil {
		values = loose(in.From.Columns)
	}
	head, row, _ := strings.Cut(SQL(builder.VALUES(values[0], values[1:]...)), "VALUES ")
	if in.From != nil {
		return head + d.Render(*in.From)
	}
	return head + "VALUES " + Repeat(row, ",")
}

func loose[T any](values []T) []any {
	out := make([]any, len(values))
	for i, v := range values {
		out[i] = v
	}
	return out
}

// SQL returns a statement's text on one line, fit to be part of another.
func SQL(statement jet.Statement) string {
	text, _ := statement.Sql()
	return strings.TrimSuffix(strings.Join(strings.Fields(text), " "), ";")
}

// Expr returns the text of an expression that names no column.
func Expr(e jet.Expression) string { return Bare(jet.SELECT(e)) }

// Bare returns the text of the one expression that a statement selects.
func Bare(statement jet.Statement) string { return strings.TrimPrefix(SQL(statement), "SELECT ") }
