// Package listener lets an application watch transactions and the life of
// outbox entries, for logs, metrics and traces.
//
// Pass a [Listener] to txctx.NewManager to hear of every transaction. To act on
// the end of one transaction, use its hooks instead: txctx.Tx's BeforeCommit,
// AfterCommit and AfterRollback.
//
// Put an [EntryListener] in jetoutbox.Config.Listeners to hear of each [Entry]
// that is scheduled, succeeds, fails or becomes a dead letter.
package listener

import (
	"context"
	"database/sql"
	"strconv"
	"time"
)

// Listener hears of the transactions of a manager. It is called synchronously,
// from many goroutines. It cannot change an outcome: a panic is logged and ignored.
type Listener interface {
	OnTx(ctx context.Context, event TxEvent)
}

// Func makes a function a Listener.
type Func func(ctx context.Context, event TxEvent)

// OnTx calls f.
func (f Func) OnTx(ctx context.Context, event TxEvent) { f(ctx, event) }

// TxEvent is a step in the life of a transaction.
type TxEvent struct {
	Kind TxKind
	// ID is the same for all events of a transaction, and unique within its manager.
	ID uint64
	// Depth is 0 for the transaction itself, 1 for a savepoint in it, and so on.
	Depth int
	// Options are those the transaction began with.
	Options sql.TxOptions
	// Adopted is set if other code began the transaction. There is no Begin event
	// then, and an end only if the owner reports it.
	Adopted bool
	// Elapsed is the time since the transaction began or was adopted.
	Elapsed time.Duration
	// Err is the reason for a rollback or an unknown outcome, if there is one.
	Err error
}

// TxKind says what happened.
type TxKind int

// Each Begin is followed by one of Commit, Rollback and CommitUnknown, once the
// connection has been released and before the transaction's after-hooks. Each
// Savepoint is followed by SavepointRelease or SavepointRollback.
const (
	Begin TxKind = iota
	Commit
	Rollback
	CommitUnknown
	Savepoint
	SavepointRelease
	SavepointRollback
)

// String returns a name for logs and metric labels.
func (k TxKind) String() string {
	names := [...]string{"begin", "commit", "rollback", "commit_unknown", "savepoint", "savepoint_release", "savepoint_rollback"}
	if k < 0 || int(k) >= len(names) {
		return "TxKind(" + strconv.Itoa(int(k)) + ")"
	}
	return names[k]
}
