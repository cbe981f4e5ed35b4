package sqlitedialect

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"time"

	"github.com/mattn/go-sqlite3"

	"github.com/jetoutbox/outbox/dialects"
	"github.com/jetoutbox/outbox/dialects/internal/guard"
	"github.com/jetoutbox/outbox/dialects/internal/sqltext"
)

// backend takes its pool's gate before it writes. SQLite's busy handler is off:
// the backend polls for other processes' locks itself, which heeds contexts.
type backend struct {
	*sqlite3.SQLiteConn
	gate     *gate
	patience time.Duration

	holding, inTx, readOnly bool
}

func (b *backend) CheckNamedValue(*driver.NamedValue) error { return driver.ErrSkip }

func (b *backend) ResetSession(context.Context) error { return nil }

// IsValid keeps a connection with a hand-written BEGIN, and so the write lock, out of the pool.
func (b *backend) IsValid() bool { return b.AutoCommit() }

func (b *backend) Alive(error) bool { return !b.AutoCommit() }

func (b *backend) Close() error {
	defer b.release()
	return b.SQLiteConn.Close()
}

func (b *backend) acquire(ctx context.Context, patience time.Duration) error {
	if b.holding {
		return nil
	}
	err := b.gate.enter(ctx, patience)
	b.holding = err == nil
	return err
}

func (b *backend) release() {
	if b.holding {
		b.holding = false
		b.gate.leave()
	}
}

// settle gives up the gate unless a transaction needs it.
func (b *backend) settle() {
	if b.holding && !b.inTx && b.AutoCommit() {
		b.release()
	}
}

func (b *backend) control(ctx context.Context, patience time.Duration, query string) error {
	return whileBusy(ctx, patience, func() error {
		_, err := b.SQLiteConn.ExecContext(context.Background(), query, nil)
		return err
	})
}

func (b *backend) Start(ctx context.Context, opts driver.TxOptions) error {
	begin := "BEGIN"
	if !opts.ReadOnly {
		begin = "BEGIN IMMEDIATE"
		if err := b.acquire(ctx, 0); err != nil {
			return err
		}
	}
	if err := b.control(ctx, 0, begin); err != nil {
		b.settle()
		return err
	}
	b.inTx, b.readOnly = true, opts.ReadOnly
	return nil
}

func (b *backend) Commit(ctx context.Context, _ []dialects.Statement) error {
	if err := b.control(ctx, b.patience, "COMMIT"); err != nil {
		open := !b.AutoCommit()
		return errors.Join(guard.Verdict(err, func(err error) bool { return open || rejected(err) }), b.Rollback())
	}
	b.inTx, b.readOnly = false, false
	b.release()
	return nil
}

func (b *backend) Rollback() error {
	b.inTx, b.readOnly = false, false
	defer b.settle()
	if b.AutoCommit() {
		return nil
	}
	return b.control(context.Background(), b.patience, "ROLLBACK")
}

func (b *backend) PrepareContext(ctx context.Context, query string) (driver.Stmt, error) {
	var stmt driver.Stmt
	err := whileBusy(ctx, b.patience, func() (err error) {
		stmt, err = b.SQLiteConn.PrepareContext(ctx, query)
		return err
	})
	if err != nil {
		return nil, err
	}
	return guard.Forwarded{Stmt: stmt}, nil
}

func (b *backend) ExecContext(ctx context.Context, query string, args []driver.NamedValue) (result driver.Result, err error) {
	defer b.settle()
	running := ctx
	if ctx.Done() != nil && brief(query) {
		running = context.Background() // spares the driver's goroutine
	}
	err = b.send(ctx, query, func() (err error) {
		result, err = b.SQLiteConn.ExecContext(running, query, args)
		return err
	})
	return result, err
}

// brief reports whether query reads no table, and so is not worth interrupting.
func brief(query string) bool {
	s, rest, _ := sqltext.SQLite.Cut(query)
	if _, _, more := sqltext.SQLite.Cut(rest); more {
		return false
	}
	return s.Control() != 0 || s.Head[0].Is("INSERT", "REPLACE") && !s.Has("SELECT")
}

func (b *backend) QueryContext(ctx context.Context, query string, args []driver.NamedValue) (rows driver.Rows, err error) {
	err = b.send(ctx, query, func() (err error) {
		rows, err = b.SQLiteConn.QueryContext(ctx, query, args)
		return err
	})
	if err != nil {
		b.settle()
		return nil, err
	}
	if b.holding && !b.inTx {
		return &guard.Rows{Rows: rows, Closed: b.settle}, nil // RETURNING commits when its rows close
	}
	return rows, nil
}

// send calls run when it is query's turn.
func (b *backend) send(ctx context.Context, query string, run func() error) error {
	if b.inTx && b.holding {
		return run()
	}
	effect := dialect{}.Classify(query)
	switch {
	case b.readOnly && effect&dialects.Writes != 0:
		return fmt.Errorf("sqlitedialect: the transaction is read-only: %w", sqlite3.Error{Code: sqlite3.ErrReadonly})
	case !b.inTx && effect != 0:
		if err := b.acquire(ctx, b.patience); err != nil {
			return err
		}
	}
	_, rest, _ := sqltext.SQLite.Cut(query)
	if _, _, script := sqltext.SQLite.Cut(rest); !script {
		return whileBusy(ctx, b.patience, run)
	}
	// A script cannot be repeated, as part of it may have committed. It starts
	// when the lock is free, and SQLite does any further waiting.
	if b.holding && b.AutoCommit() {
		if err := b.control(ctx, b.patience, "BEGIN IMMEDIATE; ROLLBACK"); err != nil {
			return err
		}
	}
	if err := b.setBusyTimeout(b.patience); err != nil {
		return err
	}
	defer b.setBusyTimeout(0) //nolint:errcheck // it has just worked, and touches no file
	return run()
}

func (b *backend) setBusyTimeout(d time.Duration) error {
	return b.control(context.Background(), b.patience, fmt.Sprintf("PRAGMA busy_timeout=%d", d.Milliseconds()))
}
