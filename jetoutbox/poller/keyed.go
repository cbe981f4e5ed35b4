package poller

import (
	"context"
	"database/sql"
	"strings"

	jet "github.com/go-jet/jet/v2/mysql"

	"github.com/jetoutbox/outbox/dialects"
	"github.com/jetoutbox/outbox/internal/usertable"
)

// maxIDs is the most ids in one statement. MariaDB turns a list of 1,000 into a
// join, which may scan and lock other rows.
const maxIDs = 999

// database renders statements for the outbox's database.
type database struct {
	usertable.Builder
	name    string
	dialect dialects.Dialect
}

func newDatabase(d dialects.Dialect) database { return database{builderFor(d), d.Name(), d} }

func render(s jet.Statement) dialects.Statement {
	text, args := s.Sql()
	return dialects.Statement{SQL: text, Args: args}
}

// replanned keeps PostgreSQL from reusing a plan that it made for a smaller table.
func (d database) replanned(s dialects.Statement) dialects.Statement {
	if storage, ok := d.dialect.Storage().(interface{ Replan([]any) []any }); ok {
		s.Args = storage.Replan(s.Args)
	}
	return s
}

// keyed is a table by itself, whose rows are found by id.
type keyed struct {
	database
	table Table
	id    jet.ColumnString
	kind  kind
	// hint names the id's index on MySQL. Left alone, the server may scan a small
	// table, and wait for the rows of the application's open transactions.
	hint string
}

// bare is a column without its table's name or alias.
func bare(column jet.Column) jet.ColumnString { return jet.StringColumn(column.Name()) }

// keyed refuses an id that is not unique; what is its field in the description.
func (d database) keyed(ctx context.Context, db *sql.DB, what string, t Table, id jet.Column) (keyed, error) {
	k := keyed{database: d, table: d.Aliased(t, ""), id: bare(id), kind: kindOf(id)}
	index, err := d.checkID(ctx, db, what, t, id)
	if index != "" {
		k.hint = " FORCE INDEX (`" + strings.ReplaceAll(index, "`", "``") + "`)"
	}
	return k, err
}

// is the condition that a row is one of ids, and meets the rest.
func (k keyed) is(ids []string, rest ...jet.BoolExpression) jet.BoolExpression {
	return jet.AND(append([]jet.BoolExpression{k.among(k.id, k.kind, ids)}, rest...)...)
}

// hinted renders s with the hint ahead of a clause, as jet cannot write one.
func (k keyed) hinted(s jet.Statement, clause string) dialects.Statement {
	statement := render(s)
	if k.hint == "" {
		return statement
	}
	at := 0
	for line := range strings.Lines(statement.SQL) {
		if strings.HasPrefix(strings.TrimLeft(line, " "), clause+" ") { // a subquery's is indented
			break
		}
		at += len(line)
	}
	statement.SQL = statement.SQL[:at] + k.hint + " " + statement.SQL[at:]
	return statement
}

func (k keyed) read(where jet.BoolExpression, lock jet.RowLock, columns ...jet.Projection) dialects.Statement {
	return k.hinted(k.Query(usertable.Selection{Columns: columns, From: k.table, Where: where, Lock: lock}), "WHERE")
}

func (k keyed) set(where jet.BoolExpression, set jet.ColumnAssigment, more ...any) dialects.Statement {
	return k.hinted(k.Update(k.table, where, set, more...), "SET")
}

func assign(column jet.Column, to jet.Expression) jet.ColumnAssigment {
	return bare(column).SET(jet.StringExp(jet.CustomExpression(to)))
}
