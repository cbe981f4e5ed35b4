// Package extension is what an outbox offers to the packages of this module that
// write entries of their own: inbox and poller.
package extension

import (
	"context"
	"log/slog"
	"time"

	"github.com/jetoutbox/outbox/internal/engine"
	"github.com/jetoutbox/outbox/internal/store"
	"github.com/jetoutbox/outbox/txctx"
)

// Host adds tasks to an outbox. Option is its TaskOption.
type Host[Option any] interface {
	// Add adds a task, in a queue of its name unless opts say otherwise. If it has
	// a handler, the outbox's Run works it.
	Add(name string, handler Handler, opts ...Option) (Task, error)
	// AddApart adds a task with workers of its own, which the outbox's Run knows nothing of.
	AddApart(name string, own Settings, link *engine.Link) (Task, *engine.Linked, error)
}

// Handler gets an entry's payload as it was drafted.
type Handler = func(ctx context.Context, tx *txctx.Tx, payload []byte) error

// Drafter makes an entry. It fails for headers that do not fit.
type Drafter = func(payload []byte, headers map[string]string) (*store.Draft, error)

// Settings override the outbox's where they are set.
type Settings struct {
	Workers, MaxAttempts                        int
	Backoff                                     func(attempt int) time.Duration
	Timeout, Lease, PollInterval, ShutdownGrace time.Duration
	Logger                                      *slog.Logger
}

// Task is a task whose entries its owner writes.
type Task interface {
	// Engine is that of the outbox's main table.
	Engine() *engine.Engine
	// Retention is how long the task's unique keys are kept.
	Retention() time.Duration
	// Drafter makes entries with ctx's propagated values.
	Drafter(ctx context.Context) (Drafter, error)
	// Stored returns the entry that a handler's context belongs to, and its headers.
	Stored(ctx context.Context) (*store.Row, map[string]string, error)
	// Key returns prefix and text as a unique or ordering key. Text that cannot be
	// stored is replaced by its hash.
	Key(prefix, text string) string
	// Wrap returns handler within the outbox's propagators, middleware and transaction.
	Wrap(handler Handler) func(context.Context, *engine.Run) error
}
