package sqlitedialect

import (
	"context"
	"database/sql"
	"errors"
	"strconv"

	"github.com/jetoutbox/outbox/dialects"
	"github.com/jetoutbox/outbox/dialects/internal/guard"
)

func (d dialect) Begin(ctx context.Context, db *sql.DB, opts sql.TxOptions) (dialects.Tx, error) {
	if opts.ReadOnly {
		return begin(ctx, db, opts)
	}
	return d.lobbies.pass(ctx, db, func() (dialects.Tx, error) { return begin(ctx, db, opts) })
}

func begin(ctx context.Context, db *sql.DB, opts sql.TxOptions) (tx dialects.Tx, err error) {
	rules := guard.Rules{Rejected: rejected}
	if guard.Owns(db) {
		return guard.Begin(ctx, db, opts, rules)
	}
	// Even connecting, or a BEGIN that the DSN made immediate, can find the database busy.
	err = whileBusy(ctx, 0, func() (err error) {
		tx, err = guard.Begin(ctx, db, opts, rules)
		return err
	})
	if err != nil || opts.ReadOnly {
		return tx, err
	}
	if err := makeImmediate(ctx, tx.SQL()); err != nil {
		_ = tx.Rollback() // fails if no transaction is open, and still frees the connection
		return nil, errors.Join(ctx.Err(), err)
	}
	return tx, nil
}

// makeImmediate swaps the driver's deferred transaction, which fails at once if
// it writes after reading a busy database, for one that holds the write lock.
// SQLite's busy handler is off meanwhile, because it ignores ctx.
func makeImmediate(ctx context.Context, tx *sql.Tx) error {
	steady := context.WithoutCancel(ctx)
	var timeout int
	if err := tx.QueryRowContext(steady, "PRAGMA busy_timeout").Scan(&timeout); err != nil {
		return err
	}
	exec := func(query string) error {
		_, err := tx.ExecContext(steady, query)
		return err
	}
	err := exec("PRAGMA busy_timeout=0; ROLLBACK")
	if err == nil {
		err = whileBusy(ctx, 0, func() error { return exec("BEGIN IMMEDIATE") })
	}
	return errors.Join(err, exec("PRAGMA busy_timeout="+strconv.Itoa(timeout)))
}
