package txctx

import "context"

type txKey struct{ manager *Manager }

// txContext carries one manager's transaction or, if tx is nil, hides them all.
type txContext struct {
	context.Context
	tx *Tx
}

func (c *txContext) Value(key any) any {
	if k, ok := key.(txKey); ok {
		if c.tx == nil {
			return nil
		}
		if c.tx.t.manager == k.manager {
			return c.tx
		}
	}
	return c.Context.Value(key)
}

// With returns a context that carries tx. Other managers' transactions stay in it.
// A nil tx changes nothing.
func With(ctx context.Context, tx *Tx) context.Context {
	if tx == nil {
		return ctx
	}
	return &txContext{ctx, tx}
}

// Detach returns a context with the same values and deadline, but with no
// transaction of any manager.
func Detach(ctx context.Context) context.Context { return &txContext{Context: ctx} }

// From returns this manager's transaction in ctx, even one that has finished.
func (m *Manager) From(ctx context.Context) (*Tx, bool) {
	tx, ok := ctx.Value(txKey{m}).(*Tx)
	return tx, ok
}

// DB returns the transaction in ctx, or the pool if there is none. A finished
// transaction fails its statements: they never fall back to the pool.
func (m *Manager) DB(ctx context.Context) Executor {
	if tx, ok := m.From(ctx); ok {
		return tx
	}
	return m.db
}
