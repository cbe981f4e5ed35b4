// Package peek shows the test kit and the telemetry the inside of an outbox and
// its tasks, without adding to their public API.
package peek

import (
	"context"
	"time"

	"github.com/jetoutbox/outbox/internal/call"
	"github.com/jetoutbox/outbox/internal/extension"
)

// Window is embedded, under an unexported alias, by a type that shows a T.
type Window[T any] struct{ view T }

// At returns a window on view.
func At[T any](view T) Window[T] { return Window[T]{view} }

func (w Window[T]) look() T { return w.view }

// Holder is a type that embeds a Window.
type Holder[T any] interface{ look() T }

// Into returns what h shows.
func Into[T any](h Holder[T]) T { return h.look() }

// Task is what a task shows.
type Task struct {
	Signature *call.Signature
	// Names are the task's name and its aliases.
	Names []string
}

// Outbox is what an outbox shows.
type Outbox[Option any] struct {
	// Host adds the tasks of inboxes and pollers. Option is the TaskOption.
	Host extension.Host[Option]
	// Now is the database's clock, with the offset.
	Now func(context.Context) (time.Time, error)
	// NextTick is the first tick after t of the periodic tasks that Drain fires, or zero.
	NextTick func(t time.Time) time.Time
	// HeldByType counts what this process holds: by queue, and then by event type or task name.
	HeldByType func() map[string]map[string]int
	// Owns reports whether a task was declared on this outbox.
	Owns func(*Task) bool
	// Tables are the main table and those attached, in name order.
	Tables func() []string
	// RenameTables replaces the table that a channel names, for the test kit, which
	// must not work one that others use. rename is called under the outbox's lock.
	RenameTables func(rename func(string) string)
}
