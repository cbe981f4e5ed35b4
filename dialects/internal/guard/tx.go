package guard

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/jetoutbox/outbox/dialects"
)

// Grace is how long a COMMIT or ROLLBACK may go on after its context has ended.
const Grace = 5 * time.Second

// The phases of a Tx.
const (
	active int32 = iota
	committing
	rolledBack
)

// Rules is what Tx needs to know about a dialect.
type Rules struct {
	// Pipelines is set if Backend.Commit sends the last statements itself.
	Pipelines bool
	// Rejected reports whether an error from COMMIT proves a rollback.
	Rejected func(error) bool
}

// Verdict marks an error from COMMIT as an unknown outcome unless it proves a rollback.
func Verdict(err error, rejected func(error) bool) error {
	if err == nil || rejected(err) {
		return err
	}
	return unanswered{fmt.Errorf("%w: check the data before trying again: %w", dialects.ErrCommitUnknown, err)}
}

// unanswered tells a COMMIT that was sent from a transaction that ended early.
type unanswered struct{ error }

func (u unanswered) Unwrap() error { return u.error }
func (unanswered) Unanswered()     {}

// Tx implements dialects.Tx, on guarded connections and on plain ones.
type Tx struct {
	rules   Rules
	sql     *sql.Tx
	begin   beginContext
	guarded bool
	phase   atomic.Int32
	ended   atomic.Pointer[error]

	// What the Session needs for the commit. Writing phase publishes them.
	commitCtx context.Context
	last      []dialects.Statement

	// The shield of a plain connection.
	unwatch func() bool
	cancel  context.CancelFunc
}

// beginContext introduces a Tx to the Session that database/sql picks for it.
type beginContext struct {
	context.Context
	tx *Tx
}

// Begin starts a transaction that ending ctx rolls back.
func Begin(ctx context.Context, db *sql.DB, opts sql.TxOptions, rules Rules) (dialects.Tx, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	t := &Tx{rules: rules}
	t.begin = beginContext{ctx, t}
	if ctx.Done() != nil && !Owns(db) {
		t.shield(ctx)
	}
	var err error
	if t.sql, err = db.BeginTx(&t.begin, &opts); err != nil {
		t.unshield()
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		return nil, err
	}
	return t, nil
}

// shield keeps the end of ctx from a COMMIT under way, which a plain driver would abandon.
func (t *Tx) shield(ctx context.Context) {
	t.begin.Context, t.cancel = context.WithCancel(context.WithoutCancel(ctx))
	t.unwatch = context.AfterFunc(ctx, func() {
		if t.phase.CompareAndSwap(active, rolledBack) {
			t.cancel()
		} else {
			time.AfterFunc(Grace, t.cancel)
		}
	})
}

func (t *Tx) unshield() {
	if t.cancel != nil {
		t.unwatch()
		t.cancel()
	}
}

// SQL implements dialects.Tx.
func (t *Tx) SQL() *sql.Tx { return t.sql }

// Guarded implements dialects.Tx.
func (t *Tx) Guarded() bool { return t.guarded }

// Err implements dialects.Tx.
func (t *Tx) Err() error {
	if err := t.ended.Load(); err != nil {
		return *err
	}
	return nil
}

// Commit implements dialects.Tx.
func (t *Tx) Commit(ctx context.Context, last ...dialects.Statement) error {
	if t.phase.Load() != active {
		return t.tooLate(ctx)
	}
	err := ctx.Err()
	if t.guarded && t.rules.Pipelines {
		t.last = last
	} else if err == nil {
		err = dialects.Run(ctx, t.sql, last...)
	}
	if err != nil {
		return errors.Join(err, t.Rollback())
	}
	t.commitCtx = ctx
	if !t.phase.CompareAndSwap(active, committing) {
		return t.tooLate(ctx)
	}
	defer t.unshield()
	err = t.sql.Commit()
	switch {
	case t.guarded && errors.Is(err, sql.ErrTxDone):
		return t.tooLate(ctx)
	case t.guarded:
		return err
	case errors.Is(err, sql.ErrTxDone):
		return endedDirectly()
	}
	return Verdict(err, t.rules.Rejected)
}

// tooLate is the error for committing a transaction that has already ended.
func (t *Tx) tooLate(ctx context.Context) error {
	return errors.Join(t.Err(), ctx.Err(), sql.ErrTxDone)
}

// Rollback implements dialects.Tx.
func (t *Tx) Rollback() error {
	first := t.phase.CompareAndSwap(active, rolledBack)
	if t.phase.Load() == committing {
		return nil
	}
	defer t.unshield()
	err := t.sql.Rollback()
	switch {
	case !errors.Is(err, sql.ErrTxDone):
		return err
	case first && !t.guarded:
		return endedDirectly()
	}
	return nil
}

func endedDirectly() error {
	return fmt.Errorf("%w: %w: Commit or Rollback was called on its *sql.Tx, and its buffered work was not written",
		dialects.ErrCommitUnknown, dialects.ErrTxControl)
}
