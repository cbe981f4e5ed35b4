package txctx

import (
	"context"
	"fmt"
	"log/slog"
	"runtime/debug"
	"time"

	"github.com/jetoutbox/outbox/listener"
)

type afterHook struct {
	fn     func(context.Context)
	on     Outcome
	undone bool // an AfterRollback hook whose savepoint was rolled back
}

// BeforeCommit adds a hook that runs inside the transaction, just before the
// outermost commit. It may run statements, schedule work and add hooks. An
// error rolls the transaction back.
//
// An adopted transaction's commit cannot be intercepted, so there fn runs at once.
func (tx *Tx) BeforeCommit(fn func(context.Context) error) {
	t := tx.t
	if !tx.Adopted() {
		tx.addHook(fn == nil, func() { t.before = append(t.before, fn) })
	} else if tx.addHook(fn == nil, func() {}) {
		if err := fn(With(t.ctx.Context, tx)); err != nil {
			err = t.fail(fmt.Errorf("%w by a BeforeCommit hook: %w", ErrAborted, err))
			slog.ErrorContext(t.ctx.Context, "txctx: rolled back an adopted transaction", "error", err)
		}
	}
}

// AfterCommit adds a hook that runs after the outermost commit, once the
// connection is back in the pool. Hooks run in the order they were added, with
// a context that has no transaction and is never cancelled. A panic in one is
// logged and stops nothing. Rolling back a savepoint drops the hooks added in it.
func (tx *Tx) AfterCommit(fn func(context.Context)) { tx.addAfter(fn, Committed) }

// AfterRollback is the counterpart of AfterCommit. A hook added in a savepoint
// that is rolled back runs when the outermost transaction ends, even if that commits.
func (tx *Tx) AfterRollback(fn func(context.Context)) { tx.addAfter(fn, RolledBack) }

func (tx *Tx) addAfter(fn func(context.Context), on Outcome) {
	tx.addHook(fn == nil, func() { tx.t.after = append(tx.t.after, afterHook{fn: fn, on: on}) })
}

// addHook calls add under mu, unless it is too late for the hook ever to run.
func (tx *Tx) addHook(isNil bool, add func()) bool {
	if isNil {
		panic("txctx: nil hook")
	}
	t := tx.t
	// A transaction that has failed still takes hooks: its rollback is yet to come.
	_, err := tx.use(t.ctx.Context)
	t.mu.Lock()
	if t.sql == nil && t.failure == nil {
		t.failure = err // the function must not seem to have succeeded without its hook
	}
	open := t.phase < flushing && !tx.discarded()
	if open {
		add()
	}
	t.mu.Unlock()
	if !open {
		slog.ErrorContext(t.ctx.Context, "txctx: a hook was added to a finished transaction and will not run")
	}
	return open
}

func (t *transaction) emit(ctx context.Context, kind listener.TxKind, depth int, err error) {
	if len(t.manager.listeners) == 0 {
		return
	}
	event := listener.TxEvent{
		Kind: kind, ID: t.id, Depth: depth, Options: t.options,
		Adopted: t.owner == ownedElsewhere, Elapsed: time.Since(t.began), Err: err,
	}
	for _, l := range t.manager.listeners {
		contain(ctx, "listener", func() { l.OnTx(ctx, event) })
	}
}

// contain logs a panic in code that comes too late to change the outcome.
func contain(ctx context.Context, what string, fn func()) {
	defer func() {
		if r := recover(); r != nil {
			slog.ErrorContext(ctx, "txctx: a "+what+" panicked", "panic", r, "stack", string(debug.Stack()))
		}
	}()
	fn()
}
