// Package dialects defines what the transaction manager and the outbox need
// from a database. Applications pick one of pgdialect, mysqldialect and
// sqlitedialect and pass it to txctx.NewManager. They need nothing else from
// here but, to write a txctx.Participant, [Statement].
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
	// Classify tells what query would do to a transaction.
	Classify(query string) Effect
	// Alive reports whether the server still has tx open. cause is the error
	// that raised the doubt, if there was one.
	Alive(ctx context.Context, tx *sql.Tx, cause error) bool
	// Retryable reports whether err is a deadlock or serialisation failure,
	// which running the whole transaction again may cure.
	Retryable(err error) bool
	// Storage renders the outbox's own statements.
	Storage() query.Dialect
}

// Tx is a transaction that a Dialect began.
type Tx interface {
	// SQL returns the transaction that statements run on.
	SQL() *sql.Tx
	// Commit runs last and then commits, in one round trip where it can. If a
	// statement fails, it rolls back. The connection is released either way.
	// An error means a rollback, unless it wraps ErrCommitUnknown.
	Commit(ctx context.Context, last ...Statement) error
	// Rollback releases the connection. It does nothing after Commit.
	Rollback() error
	// Guarded reports whether the connection comes from a dialect's Open, and so
	// sees every statement and error, even those of a Rows or a Stmt.
	Guarded() bool
	// Err tells why a guarded transaction cannot go on, or is nil.
	Err() error
}
