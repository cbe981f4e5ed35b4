package txctx

import (
	"context"
	"database/sql"
	"errors"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jetoutbox/outbox/dialects"
	"github.com/jetoutbox/outbox/listener"
)

// Manager runs transactions on one database. It is safe for concurrent use.
type Manager struct {
	db        *sql.DB
	dialect   dialects.Dialect
	listeners []listener.Listener

	lastID  atomic.Uint64
	exposed sync.Map // *sql.Tx to *transaction, from Tx.SQL until the end
	shared  sync.Map // Shared's keys to func() any
}

// NewManager returns a manager for db, which may come from the dialect's Open
// or from sql.Open. It panics if db or d is nil.
func NewManager(db *sql.DB, d dialects.Dialect, ls ...listener.Listener) *Manager {
	if db == nil || d == nil {
		panic("txctx: NewManager needs a database and a dialect")
	}
	ls = slices.DeleteFunc(slices.Clone(ls), func(l listener.Listener) bool { return l == nil })
	return &Manager{db: db, dialect: d, listeners: ls}
}

// Pool returns the database. Statements on it are outside any transaction.
func (m *Manager) Pool() *sql.DB { return m.db }

// Dialect returns the database's dialect.
func (m *Manager) Dialect() dialects.Dialect { return m.dialect }

// Shared returns this manager's value for key, calling create the first time.
// It is for libraries built on the manager. Choose keys as for context values.
func (m *Manager) Shared(key any, create func() any) any {
	stored, ok := m.shared.Load(key)
	if !ok {
		stored, _ = m.shared.LoadOrStore(key, sync.OnceValue(create))
	}
	value, _ := stored.(func() any)
	return value()
}

// Run calls fn with a context that carries a transaction. It commits if fn
// returns nil, and rolls back if fn fails or panics or ctx ends. If ctx carries
// a transaction already, Run makes a savepoint in it.
func (m *Manager) Run(ctx context.Context, fn func(context.Context) error, opts ...Option) error {
	return m.RunTx(ctx, func(ctx context.Context, _ *Tx) error { return fn(ctx) }, opts...)
}

// RunTx is like Run, and also passes the transaction to fn.
func (m *Manager) RunTx(ctx context.Context, fn func(context.Context, *Tx) error, opts ...Option) error {
	o, err := collect(opts)
	if err != nil {
		return err
	}
	if outer, ok := m.From(ctx); ok && !o.independent {
		if err := o.fitSavepoint(outer.t.options); err != nil {
			return err
		}
		return outer.RunTx(ctx, fn)
	}
	for attempt := 1; ; attempt++ {
		t, err := m.begin(ctx, o, ownedByRun)
		if err == nil {
			err = t.run(fn)
		}
		if err == nil || attempt >= o.attempts || errors.Is(err, ErrCommitUnknown) || !m.dialect.Retryable(err) {
			return err
		}
		// Jitter keeps the rivals from meeting again.
		select {
		case <-time.After(rand.N(time.Millisecond << min(attempt, 8))):
		case <-ctx.Done():
			return also(err, ctx.Err())
		}
	}
}

// Begin starts a new transaction that the caller must Commit or Rollback. It is
// in no context until With puts it in one. Ending ctx rolls it back.
func (m *Manager) Begin(ctx context.Context, opts ...Option) (*Tx, error) {
	o, err := collect(opts)
	if err != nil {
		return nil, err
	}
	if o.attempts > 1 {
		return nil, errors.New("txctx: Begin has no function to Retry: use Run or RunTx")
	}
	t, err := m.begin(ctx, o, ownedByCaller)
	if err != nil {
		return nil, err
	}
	t.watch()
	return &t.root, nil
}

func (m *Manager) begin(ctx context.Context, o options, owner ownership) (*transaction, error) {
	if m.dialect.SingleWriter() {
		if outer, ok := m.From(ctx); ok && !outer.t.over() {
			return nil, errors.New("txctx: an independent transaction inside another would wait for it for ever, " +
				"because SQLite has a single writer: use a savepoint, or AfterCommit")
		}
	}
	t := m.newTransaction(ctx, o.TxOptions, owner)
	return t, t.start(ctx)
}
