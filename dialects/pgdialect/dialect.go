// Package pgdialect connects the transaction manager and the outbox to
// PostgreSQL 13 or later, through pgx.
//
//	db, err := pgdialect.Open("postgres://app@localhost/shop")
//	txm := txctx.NewManager(db, pgdialect.New())
package pgdialect

import (
	"context"
	"database/sql"
	"errors"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/jetoutbox/outbox/dialects"
	"github.com/jetoutbox/outbox/dialects/internal/guard"
	"github.com/jetoutbox/outbox/dialects/internal/sqltext"
)

type dialect struct{}

// New returns the PostgreSQL dialect.
func New() dialects.Dialect { return dialect{} }

func (dialect) Name() string { return "postgres" }

func (dialect) SingleWriter() bool { return false }

func (dialect) Begin(ctx context.Context, db *sql.DB, opts sql.TxOptions) (dialects.Tx, error) {
	return guard.Begin(ctx, db, opts, guard.Rules{Pipelines: true, Rejected: rejected})
}

func (dialect) Classify(query string) dialects.Effect {
	return sqltext.Postgres.Classify(query, sqltext.Statement.Control)
}

// Alive only has to look for a lost connection. After any other error the
// server itself refuses statements, until a rollback to a savepoint.
func (dialect) Alive(ctx context.Context, tx *sql.Tx, cause error) bool {
	if cause == nil || rejected(cause) {
		return true
	}
	_, err := tx.ExecContext(ctx, ";")
	return err == nil
}

func (dialect) Retryable(err error) bool {
	const serializationFailure, deadlockDetected = "40001", "40P01"
	e, ok := errors.AsType[*pgconn.PgError](err)
	return ok && (e.Code == serializationFailure || e.Code == deadlockDetected)
}

// rejected reports whether the server itself turned a statement down. FATAL can
// follow a commit, and class 08 is how a pooler reports a server that it lost.
func rejected(err error) bool {
	if e, ok := errors.AsType[*pgconn.PgError](err); ok {
		const completionUnknown = "40003"
		isError := e.SeverityUnlocalized == "ERROR" || e.Severity == "ERROR"
		return isError && e.Code != completionUnknown && (len(e.Code) < 2 || e.Code[:2] != "08")
	}
	return errors.Is(err, pgx.ErrTxCommitRollback)
}
