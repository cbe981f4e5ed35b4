package txctx

import (
	"context"
	"database/sql"
	"fmt"
	"sync"
	"time"

	"github.com/jetoutbox/outbox/dialects"
	"github.com/jetoutbox/outbox/listener"
)

// Tx is a transaction, or a savepoint in one. It is an [Executor]. Goroutines
// may share it: their statements run one at a time.
type Tx struct {
	t      *transaction
	parent *Tx // nil for the outermost
	depth  int
	// closed is set when a savepoint ends. If it was not undone, the Tx stands for its parent.
	closed, undone bool
}

// Manager returns the manager that the transaction belongs to.
func (tx *Tx) Manager() *Manager { return tx.t.manager }

type ownership uint8

const (
	ownedByRun ownership = iota
	ownedByCaller
	ownedElsewhere
)

type phase uint8

const (
	working   phase = iota
	preparing       // BeforeCommit hooks are running
	flushing        // statements are still allowed, new work is not
	ending          // somebody has taken on the commit or the rollback
)

// transaction is what a Tx shares with its savepoints. It is one allocation,
// which is all that an unused lazy transaction costs.
type transaction struct {
	manager *Manager
	root    Tx
	ctx     txContext // the context it began with, plus root
	options sql.TxOptions
	owner   ownership
	isLazy  bool
	lazy    Lazy

	// The locks are taken in this order.
	work    sync.Mutex // guards participants and serialises calls to them
	sending sync.Mutex // held through BEGIN, and through a statement and the check after it
	mu      sync.Mutex // guards the rest, and is never held while waiting

	participants []enlisted // sorted by key
	bracketed    bool       // an opaque statement has yet to be looked into; guarded by sending

	phase     phase
	failure   error // why it cannot commit
	top       *Tx   // the innermost open savepoint, or root
	sql       *sql.Tx
	inner     dialects.Tx // nil if adopted
	unwatched bool        // errors may have passed by, through a Rows, a Stmt or the *sql.Tx
	exposed   bool
	before    []func(context.Context) error
	after     []afterHook
	release   func()
	unwatch   func() bool
	id        uint64
	began     time.Time

	finishing sync.WaitGroup // lets Run wait for a rollback that the watcher took on
}

func (m *Manager) newTransaction(ctx context.Context, options sql.TxOptions, owner ownership) *transaction {
	t := &transaction{manager: m, options: options, owner: owner}
	t.root.t, t.top = t, &t.root
	t.ctx = txContext{ctx, &t.root}
	return t
}

func (t *transaction) identify() {
	if len(t.manager.listeners) > 0 {
		t.id, t.began = t.manager.lastID.Add(1), time.Now()
	}
}

// start sends BEGIN unless that has been done. caller bounds the wait.
func (t *transaction) start(caller context.Context) error {
	begun, err := t.startOnce(caller)
	if begun {
		t.emit(t.ctx.Context, listener.Begin, 0, nil)
		if t.isLazy {
			t.watch()
		}
	}
	return err
}

func (t *transaction) startOnce(caller context.Context) (begun bool, err error) {
	t.sending.Lock()
	defer t.sending.Unlock()
	if tx, err := t.root.check(); tx != nil || err != nil {
		return false, err
	}
	inner, release, err := t.connect(caller)
	t.mu.Lock()
	if err != nil {
		defer t.mu.Unlock()
		t.failure = fmt.Errorf("txctx: beginning a transaction: %w", err)
		return false, t.failure
	}
	if t.phase == ending { // the function returned, and left this goroutine behind
		t.mu.Unlock()
		defer release()
		return false, also(ErrFinished, inner.Rollback())
	}
	defer t.mu.Unlock()
	t.inner, t.sql, t.release = inner, inner.SQL(), release
	t.identify()
	return true, nil
}

func (t *transaction) connect(caller context.Context) (inner dialects.Tx, release func(), err error) {
	ctx := t.ctx.Context
	release = func() {}
	if done := caller.Done(); done != nil && done != ctx.Done() {
		// The caller's context bounds the wait, but not the transaction's life.
		ctx, release = context.WithCancel(ctx)
		defer context.AfterFunc(caller, release)()
	}
	if t.lazy.Acquire != nil {
		giveBack, err := t.lazy.Acquire(ctx)
		if err != nil {
			release()
			return nil, nil, also(err, caller.Err())
		}
		if cancel := release; giveBack != nil {
			release = func() { cancel(); giveBack() }
		}
	}
	if inner, err = t.manager.dialect.Begin(ctx, t.manager.db, t.options); err != nil {
		release()
		return nil, nil, also(err, caller.Err())
	}
	return inner, release, nil
}

// watch ends the transaction with its context, for owners that may never return to do so.
func (t *transaction) watch() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if ctx := t.ctx.Context; ctx.Done() != nil && t.phase != ending {
		t.unwatch = context.AfterFunc(ctx, func() {
			_ = t.rollback(t.contextErr()) // listeners get the error
		})
	}
}

func (t *transaction) contextErr() error {
	err := t.ctx.Err()
	if err == nil {
		return nil
	}
	return fmt.Errorf("txctx: the transaction's context ended: %w", also(err, context.Cause(t.ctx.Context)))
}

func (t *transaction) over() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.phase == ending
}

// fail keeps the transaction from going on, and returns the first reason.
func (t *transaction) fail(err error) error {
	t.mu.Lock()
	if t.failure == nil {
		t.failure = err
	}
	err, tx := t.failure, t.sql
	t.mu.Unlock()
	if t.owner == ownedElsewhere && tx != nil {
		_ = tx.Rollback() // the only way to make the owner's Commit fail
	}
	return err
}

// check returns the *sql.Tx, nil if not yet begun, or why tx cannot be used.
func (tx *Tx) check() (*sql.Tx, error) {
	tx.t.mu.Lock()
	defer tx.t.mu.Unlock()
	return tx.t.sql, tx.refusal()
}

// refusal needs mu.
func (tx *Tx) refusal() error {
	t := tx.t
	if t.phase == ending {
		return also(ErrFinished, t.failure)
	}
	if tx.discarded() {
		return ErrFinished
	}
	if t.failure != nil {
		return t.failure
	}
	if t.inner != nil {
		if err := t.inner.Err(); err != nil {
			return err
		}
	}
	return t.contextErr()
}

// use begins the transaction if need be, and returns it if it can be used.
func (tx *Tx) use(ctx context.Context) (*sql.Tx, error) {
	if sqlTx, err := tx.check(); sqlTx != nil || err != nil {
		return sqlTx, err
	}
	if err := tx.t.start(ctx); err != nil {
		return nil, err
	}
	return tx.check()
}
