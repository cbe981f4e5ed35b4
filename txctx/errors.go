package txctx

import (
	"database/sql"
	"errors"
	"fmt"

	"github.com/jetoutbox/outbox/dialects"
)

var (
	// ErrNoTransaction means that a call needs a transaction and was given none.
	ErrNoTransaction = errors.New("no transaction")
	// ErrCommitUnknown means that the transaction may or may not have committed,
	// as when the connection dies during COMMIT. No after-hook runs.
	ErrCommitUnknown = dialects.ErrCommitUnknown
	// ErrAborted means that an earlier error ended the transaction, which now
	// refuses statements. The error also wraps that cause.
	ErrAborted = dialects.ErrAborted
	// ErrTxControl refuses a commit, rollback or savepoint that would bypass the
	// transaction's owner.
	ErrTxControl = dialects.ErrTxControl
	// ErrFinished refuses the use of a transaction that has ended. It wraps sql.ErrTxDone.
	ErrFinished = fmt.Errorf("txctx: the transaction has finished (use txctx.Detach for work that outlives it): %w", sql.ErrTxDone)
	// ErrReadOnly refuses a write in a read-only transaction.
	ErrReadOnly = errors.New("txctx: the transaction is read-only")

	errInterrupted = errors.New("txctx: the function panicked or exited its goroutine")
)

// also adds extra to err, and keeps err itself when there is nothing to add.
func also(err, extra error) error {
	switch {
	case err == nil:
		return extra
	case extra == nil || errors.Is(err, extra):
		return err
	}
	return errors.Join(err, extra)
}
