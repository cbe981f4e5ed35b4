package jetoutbox

import (
	"context"

	"github.com/jetoutbox/outbox/internal/engine"
)

// WakeUp tells working processes of new entries sooner than their poll would.
// Its messages are hints, sent after the commit: one that is lost costs at most
// a poll interval.
type WakeUp interface {
	// Notify sends a short text to every listener.
	Notify(ctx context.Context, message string) error
	// Listen passes messages to receive, which does not block, until ctx ends or
	// the connection fails; it is then called again. Once it is subscribed it
	// calls receive with "", to say that messages may have been missed.
	Listen(ctx context.Context, receive func(message string)) error
}

// MemoryWakeUp returns a wake-up for the outboxes, of one process, that share it.
func MemoryWakeUp() WakeUp { return engine.NewHub() }
