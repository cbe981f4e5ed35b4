package txctx

import (
	"context"
	"database/sql"
	"errors"

	"github.com/jetoutbox/outbox/dialects"
	"github.com/jetoutbox/outbox/internal/bracket"
)

// Executor runs statements. It satisfies jet's qrm.DB and sqlc's DBTX, and
// *Tx, *sql.DB and *sql.Tx implement it.
type Executor interface {
	Exec(query string, args ...any) (sql.Result, error)
	ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error)
	Query(query string, args ...any) (*sql.Rows, error)
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
	QueryRow(query string, args ...any) *sql.Row
	QueryRowContext(ctx context.Context, query string, args ...any) *sql.Row
	PrepareContext(ctx context.Context, query string) (*sql.Stmt, error)
}

// SQL returns the underlying transaction, for code that needs the real thing.
// That code must not call its Commit or Rollback: on a database from a
// dialect's Open either rolls back and fails, and on any other the transaction
// ends with [ErrCommitUnknown].
func (tx *Tx) SQL() (*sql.Tx, error) {
	t := tx.t
	if _, err := tx.use(t.ctx.Context); err != nil {
		return nil, err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if err := tx.refusal(); err != nil {
		return nil, err
	}
	if !t.exposed && !tx.Adopted() {
		t.exposed, t.unwatched = true, true
		t.manager.exposed.Store(t.sql, t)
	}
	return t.sql, nil
}

// Exec is ExecContext with the transaction's context.
func (tx *Tx) Exec(query string, args ...any) (sql.Result, error) {
	return tx.ExecContext(tx.t.ctx.Context, query, args...)
}

// ExecContext runs a statement. Like the other methods, it refuses transaction
// control and statements that commit implicitly, with [ErrTxControl].
func (tx *Tx) ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error) {
	return tx.exec(ctx, tx.t.manager.dialect.Classify(query), query, args)
}

func (tx *Tx) exec(ctx context.Context, effect dialects.Effect, query string, args []any) (result sql.Result, err error) {
	err = tx.send(ctx, effect, false, func(ctx context.Context, sqlTx *sql.Tx) (err error) {
		result, err = sqlTx.ExecContext(ctx, query, args...)
		return err
	})
	return result, err
}

// Query is QueryContext with the transaction's context.
func (tx *Tx) Query(query string, args ...any) (*sql.Rows, error) {
	return tx.QueryContext(tx.t.ctx.Context, query, args...)
}

// QueryContext runs a query. Close its rows before the next statement.
func (tx *Tx) QueryContext(ctx context.Context, query string, args ...any) (rows *sql.Rows, err error) {
	err = tx.send(ctx, tx.t.manager.dialect.Classify(query), true, func(ctx context.Context, sqlTx *sql.Tx) (err error) {
		rows, err = sqlTx.QueryContext(ctx, query, args...) //nolint:rowserrcheck // the caller's
		return err
	})
	return rows, err
}

// QueryRow is QueryRowContext with the transaction's context.
func (tx *Tx) QueryRow(query string, args ...any) *sql.Row {
	return tx.QueryRowContext(tx.t.ctx.Context, query, args...)
}

// QueryRowContext runs a query for one row. Any error, a refusal included, comes from the Row.
func (tx *Tx) QueryRowContext(ctx context.Context, query string, args ...any) (row *sql.Row) {
	err := tx.send(ctx, tx.t.manager.dialect.Classify(query), true, func(ctx context.Context, sqlTx *sql.Tx) error {
		row = sqlTx.QueryRowContext(ctx, query, args...)
		return row.Err()
	})
	if err != nil {
		return failedRow(err)
	}
	return row
}

// PrepareContext prepares a statement for use in this transaction.
func (tx *Tx) PrepareContext(ctx context.Context, query string) (stmt *sql.Stmt, err error) {
	err = tx.send(ctx, tx.t.manager.dialect.Classify(query), true, func(ctx context.Context, sqlTx *sql.Tx) (err error) {
		stmt, err = sqlTx.PrepareContext(ctx, query)
		return err
	})
	return stmt, err
}

// send calls run if the statement is allowed. lingers is set if its result can fail later, out of sight.
func (tx *Tx) send(ctx context.Context, effect dialects.Effect, lingers bool, run func(context.Context, *sql.Tx) error) error {
	t := tx.t
	if err := effect.Refusal(); err != nil {
		return err
	}
	if t.options.ReadOnly && effect&dialects.Writes != 0 {
		return ErrReadOnly
	}
	if ctx == context.Background() { // from jet's Exec and Query; the statement must not outlast the transaction
		ctx = t.ctx.Context
	}
	if _, err := tx.use(ctx); err != nil {
		return err
	}
	t.sending.Lock()
	defer t.sending.Unlock()
	t.mu.Lock()
	t.unwatched = t.unwatched || lingers
	sqlTx, err := t.sql, tx.refusal()
	t.mu.Unlock()
	if err != nil {
		return err
	}
	if t.bracketed { // by a query or a prepared statement
		if err := t.probe(nil); err != nil {
			return err
		}
	}
	opaque := effect&dialects.Opaque != 0
	// The owner of an adopted transaction could release a bracket that lingers.
	if opaque && !t.guarded() && (!lingers || !tx.Adopted()) {
		err = bracket.Manager.Open(t.sendUnchecked)
		t.bracketed = err == nil
	}
	if err == nil {
		err = run(ctx, sqlTx)
	}
	switch {
	case errors.Is(err, sql.ErrTxDone):
		return also(err, t.contextErr())
	case err != nil:
		_ = t.probe(err) // the next statement reports it
	case opaque && !lingers:
		return t.probe(nil)
	}
	return err
}

// failedRow returns a Row that holds err. Only database/sql can make one, and it
// does so, without a connection, from a context that has ended with err.
func failedRow(err error) *sql.Row {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	return new(sql.DB).QueryRowContext(failedContext{ctx, err}, "")
}

type failedContext struct {
	context.Context
	err error
}

func (c failedContext) Err() error { return c.err }
