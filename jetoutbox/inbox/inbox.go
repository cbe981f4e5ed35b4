// Package inbox receives messages from a broker so that each takes effect once,
// however often it is delivered.
//
// [Inbox.Consume] stores messages in batches and acknowledges them after the
// commit. The outbox's workers then run the [Handler] in a transaction, in order
// for each key, with the outbox's retries and dead letters. Packages amqpinbox,
// kafkainbox and watermillinbox connect brokers; [Inbox.Receive] takes messages
// from anywhere else.
//
// [Inbox.Once] is for a consumer that does its own work and retries, and needs
// only to pass over a redelivery.
package inbox

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/jetoutbox/outbox/internal/extension"
	"github.com/jetoutbox/outbox/internal/peek"
	"github.com/jetoutbox/outbox/jetoutbox"
	"github.com/jetoutbox/outbox/txctx"
)

// Handler works one message. What it writes through tx, which ctx carries too,
// commits together with the message's completion.
type Handler func(ctx context.Context, tx *txctx.Tx, m Message) error

// Inbox is a named stream of messages. It is safe for concurrent use.
type Inbox struct {
	name    string
	outbox  *jetoutbox.Outbox
	txm     *txctx.Manager
	task    extension.Task
	handler Handler
}

// New adds an inbox to the outbox, before that runs. Without a handler this
// process only stores messages, or uses [Inbox.Once]. The inbox has a queue of
// its own, and the outbox's settings, unless opts say otherwise;
// jetoutbox.UniqueRetention is how long an id is remembered.
func New(outbox *jetoutbox.Outbox, name string, handler Handler, opts ...jetoutbox.TaskOption) (*Inbox, error) {
	if outbox == nil || name == "" {
		return nil, errors.New("inbox: New needs an outbox and a name")
	}
	in := &Inbox{name: "inbox:" + name, outbox: outbox, txm: outbox.Manager(), handler: handler}
	handle := in.handle
	if handler == nil {
		handle = nil
	}
	var err error
	if in.task, err = peek.Into(outbox).Host.Add(in.name, handle, opts...); err != nil {
		return nil, in.error(err)
	}
	return in, nil
}

func (in *Inbox) error(err error) error { return fmt.Errorf("%s: %w", in.name, err) }

// Name is the task, and the default queue, of the inbox's entries, for a
// jetoutbox.Filter or Outbox.Pause. An entry's unique key is its message's id.
func (in *Inbox) Name() string { return in.name }

func (in *Inbox) handle(ctx context.Context, tx *txctx.Tx, payload []byte) error {
	row, headers, err := in.task.Stored(ctx)
	if err != nil {
		return err
	}
	if part, large := headers[headerPart]; large {
		if !strings.HasPrefix(part, firstPart) {
			return nil // the first part has been handled with this one's bytes, or discarded
		}
		if headers, payload, err = in.join(ctx, row, part, payload); err != nil {
			return err
		}
	}
	m, err := in.unpack(row, headers, payload)
	if err != nil {
		return jetoutbox.Permanent(err)
	}
	return in.handler(ctx, tx, m)
}
