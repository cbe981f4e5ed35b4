// Package query describes the outbox's statements in terms that all databases
// share. jet's expressions are the same in every dialect and its statement
// builders are not, so the store writes each statement once, as a [Spec], and a
// [Dialect] hands it to its own builder. The result is rendered once, into a
// [Template] that is bound for each use.
//
// Shared code takes those expressions from jet's mysql package, because its
// postgres package links lib/pq.
package query

import (
	"context"
	"database/sql"
	"io/fs"
)

// Dialect renders statements for one database.
type Dialect interface {
	Traits() Traits
	// Generated returns new copies of jet's tables.
	Generated() Generated
	// Render returns the SQL for spec, with its parameters still as marks.
	Render(spec Spec) string
	// Param writes one parameter in place of its mark.
	Param(w *Writer, p Param)
	// Quote returns a validated identifier as it is written in SQL.
	Quote(identifier string) string
	// IsConflict reports whether err is a violation of a unique index.
	IsConflict(err error) bool
	// Migrations holds one file for each schema version, in name order.
	Migrations() fs.FS
	// Migrating runs fn while no other process migrates the table.
	Migrating(ctx context.Context, db *sql.DB, table Table, fn func(Session) error) error
}

// Session is a connection or a transaction.
type Session interface {
	ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error)
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
}

// Traits are the facts about a database that the shared logic depends on.
type Traits struct {
	// Compound is set where a statement can write in a CTE and return rows:
	// [Take] is one statement, an [Insert] returns its ids and [Delete.Expect] raises.
	Compound bool
	// Schemas is set where a table can be put in a named schema.
	Schemas bool
	// Partial is set where an index can leave rows out.
	Partial bool
	// Rows is the most rows, or members of a list, that one statement carries.
	Rows int
	// Branches is the most repetitions that one [Each] carries.
	Branches int
	// Preamble goes ahead of the hot statements, in their transaction.
	Preamble string
	// Variables is set where an INSERT parses and works out each row's values
	// anew, and so is quicker if those that rows share come from a [Remember].
	Variables bool
	// IDStep is an expression for the distance between the ids of one INSERT, set
	// where LastInsertId is the first of them. Elsewhere it is the last.
	IDStep string
}
