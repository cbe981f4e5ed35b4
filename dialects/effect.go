package dialects

import (
	"errors"
	"fmt"
)

var (
	// ErrCommitUnknown means that the transaction may or may not have committed.
	ErrCommitUnknown = errors.New("the transaction's outcome is unknown")
	// ErrAborted means that the database has rolled the transaction back.
	ErrAborted = errors.New("the transaction was aborted")
	// ErrTxControl refuses an attempt to end or divide a transaction behind its manager's back.
	ErrTxControl = errors.New("the transaction is controlled by its manager")
)

// Effect is the set of things that SQL may do to the transaction it runs in.
type Effect uint8

const (
	// Ends marks BEGIN, COMMIT, ROLLBACK and their synonyms.
	Ends Effect = 1 << iota
	// Savepoint marks SAVEPOINT, RELEASE and ROLLBACK TO.
	Savepoint
	// CommitsImplicitly marks statements such as MySQL's DDL.
	CommitsImplicitly
	// Opaque marks statements such as MySQL's CALL, which may hide any of the above.
	Opaque
	// Writes marks what needs the write lock of a single-writer database.
	Writes
)

// Refusal explains why SQL with this effect may not run in a managed transaction, or is nil.
func (e Effect) Refusal() error {
	switch {
	case e&(Ends|Savepoint) != 0:
		return fmt.Errorf("%w: a hand-written BEGIN, COMMIT, ROLLBACK or SAVEPOINT would bypass its hooks and buffered work; nest Run or RunTx for a savepoint", ErrTxControl)
	case e&CommitsImplicitly != 0:
		return fmt.Errorf("%w: this statement commits implicitly, without its hooks and buffered work; run it outside the transaction", ErrTxControl)
	}
	return nil
}

// Ended is the error for a transaction that the server no longer has open.
// cause is the failure that ended it. Without one, a statement may have committed it.
func Ended(cause error) error {
	if cause == nil {
		return fmt.Errorf("%w: it ended early, through a statement that commits or an error that was ignored, and its buffered work was not written", ErrCommitUnknown)
	}
	return fmt.Errorf("%w by an earlier error: %w", ErrAborted, cause)
}
