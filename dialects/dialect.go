// Package dialects defines what the transaction manager and the outbox need
// from a database. Applications pick one of pgdialect, mysqldialect and
// sqlitedialect and pass it to txctx.NewManager.
package dialects

import (
	"context"
	"database/sql"

	"github.com/jetoutbox/outbox/internal/query"
)

// Dialect holds what differs between databases.
type Dialect interface {
	// Name is "postgres", "mysql" or "sqlite".
	Name() string
	// SingleWriter reports whether an open transaction makes all other writers wait.
	SingleWriter() bool
	// Begin starts a transaction. ctx bounds the wait for it, and ending ctx rolls it back.
	Begin(ctx context.Context, db *sql.DB, opts sql.TxOptions) (Tx, error)
	// Storage renders the outbox's own statements.
	Storage() query.Dialect
}

// Tx is a transaction that a Dialect began.
type Tx interface {
	// SQL returns the transaction that statements run on.
	SQL() *sql.Tx
	// Commit runs last and then commits, in one round trip where it can. If a
	// statement fails, it rolls back. The connection is released either way.
	Commit(ctx context.Context, last ...Statement) error
	// Rollback releases the connection. It does nothing after Commit.
	Rollback() error
}
