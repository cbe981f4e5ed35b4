package inbox

import (
	"context"
	"errors"
	"time"

	"github.com/jetoutbox/outbox/internal/engine"
	"github.com/jetoutbox/outbox/internal/extension"
	"github.com/jetoutbox/outbox/internal/store"
	"github.com/jetoutbox/outbox/txctx"
)

// Source is a broker's subscription. Its methods are called by one goroutine.
type Source interface {
	// Fetch waits for a message, and returns it with those that are ready behind
	// it. It may return messages and an error. Unless that wraps [ErrClosed], it
	// is logged and Fetch is called again.
	Fetch(ctx context.Context) ([]Message, error)
	// Ack acknowledges what the last Fetch returned. An error is logged: the
	// broker delivers those messages again, and the inbox passes over them.
	Ack(ctx context.Context) error
}

// ErrClosed means that a source will deliver nothing more.
var ErrClosed = errors.New("the subscription has been closed")

const (
	// storeLimit gives up on a stalled connection.
	storeLimit = time.Minute
	ackLimit   = 10 * time.Second
	// storeBytes bounds the payloads of one transaction. One that cannot end
	// within storeLimit would be repeated for ever.
	storeBytes = 16 << 20
)

// Consume stores a source's messages, and acknowledges each batch after its
// commit, until ctx ends; it then returns nil. It outlasts outages of the
// database and of the broker, and fetches nothing while a batch is unstored. A stop
// gives the batch in hand the outbox's ShutdownGrace to be stored.
func (in *Inbox) Consume(ctx context.Context, source Source) error {
	ctx = txctx.Detach(ctx)
	outage := func(what string) *engine.Outage {
		return &engine.Outage{Engine: in.task.Engine(), What: what + " for " + in.name}
	}
	fetching, storing, acking := outage("fetching messages"), outage("storing messages"), outage("acknowledging messages")
	for ctx.Err() == nil {
		messages, err := source.Fetch(ctx)
		if len(messages) > 0 && in.store(ctx, messages, storing) {
			// Also during a stop, or the batch would be delivered again.
			limited, cancel := context.WithTimeout(context.WithoutCancel(ctx), ackLimit)
			acking.Note(ctx, source.Ack(limited))
			cancel()
		}
		if errors.Is(err, ErrClosed) && ctx.Err() == nil {
			return in.error(err)
		}
		fetching.Note(ctx, err)
	}
	return nil
}

// store reports false if it gave up for a stop. While all goes well it finishes
// the batch even so: what is stored and not acknowledged is delivered again, and
// without an id it is handled again.
func (in *Inbox) store(ctx context.Context, messages []Message, outage *engine.Outage) bool {
	lasting, release := extension.Outlast(ctx, in.task.Engine().Grace)
	defer release()
	// Packed once, so that a repeat finds what a commit of unknown outcome stored.
	var groups [][]*store.Draft
	for len(messages) > 0 {
		var err error
		if groups == nil {
			groups, err = in.packAll(lasting, messages[:fitting(messages)])
		}
		if err == nil {
			limited, cancel := context.WithTimeout(lasting, storeLimit)
			_, err = in.record(limited, groups)
			cancel()
		}
		if outage.Note(ctx, err); err == nil {
			messages, groups = messages[len(groups):], nil
		} else if ctx.Err() != nil {
			return false
		}
	}
	return true
}

// fitting is how many of messages go into the next transaction: at least one.
func fitting(messages []Message) int {
	size := 0
	for i, m := range messages {
		if size += len(m.Payload); size > storeBytes && i > 0 {
			return i
		}
	}
	return len(messages)
}
