package txctx

import (
	"context"
	"database/sql"

	"github.com/jetoutbox/outbox/dialects"
)

// Lazy configures RunLazy. Both fields are optional.
type Lazy struct {
	// Acquire is called before BEGIN. release is called once the connection is
	// back, before participants and hooks hear of the outcome.
	Acquire func(ctx context.Context) (release func(), err error)
	// Last is called only if the transaction began. Its statements are sent just
	// before COMMIT, ahead of the participants'.
	Last func() []dialects.Statement
}

// RunLazy runs fn with a new READ COMMITTED transaction, which replaces any in
// ctx and begins on first use: a statement, SQL, a savepoint, Enlist or a hook.
// Unused, it takes no connection and fires no listener. begun reports whether it began.
//
// Ending ctx rolls it back and frees the connection, even if fn is stuck. A
// panic rolls back and propagates.
func (m *Manager) RunLazy(ctx context.Context, l Lazy, fn func(context.Context, *Tx) error) (begun bool, err error) {
	t := m.newTransaction(ctx, sql.TxOptions{Isolation: sql.LevelReadCommitted}, ownedByRun)
	t.lazy, t.isLazy = l, true
	err = t.run(fn)
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.sql != nil, err
}
