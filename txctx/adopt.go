package txctx

import (
	"context"
	"database/sql"
	"fmt"
)

// Adopt wraps a transaction that other code began on this manager's database,
// and will end. The owner reports that end with [Tx.Committed] or
// [Tx.RolledBack], which run the after-hooks. The manager keeps no reference to
// the result, so an end that is never reported leaks nothing.
//
// Given the [Tx.SQL] of one of this manager's live transactions, Adopt returns that Tx.
func (m *Manager) Adopt(ctx context.Context, tx *sql.Tx) *Tx {
	stored, _ := m.exposed.Load(tx)
	if t, ok := stored.(*transaction); ok {
		t.mu.Lock()
		defer t.mu.Unlock()
		return t.top
	}
	t := m.newTransaction(context.WithoutCancel(ctx), sql.TxOptions{}, ownedElsewhere)
	t.sql = tx
	if tx == nil {
		t.failure = fmt.Errorf("txctx: Adopt was given a nil *sql.Tx: %w", ErrNoTransaction)
	}
	t.identify()
	return &t.root
}

// Adopted reports whether other code began the transaction.
func (tx *Tx) Adopted() bool { return tx.t.owner == ownedElsewhere }

// Committed reports that the owner of an adopted transaction has committed it.
// Only the first report counts, and on other transactions none does.
func (tx *Tx) Committed() { tx.report(Committed) }

// RolledBack is the counterpart of Committed.
func (tx *Tx) RolledBack() { tx.report(RolledBack) }

func (tx *Tx) report(outcome Outcome) {
	if tx.Adopted() && tx.t.claimEnd() {
		tx.t.finish(outcome, nil)
	}
}
