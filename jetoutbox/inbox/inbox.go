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
	"encoding/json"
	"errors"
	"fmt"

	"github.com/jetoutbox/outbox/internal/store"
	"github.com/jetoutbox/outbox/jetoutbox"
	"github.com/jetoutbox/outbox/txctx"
)

// Handler works one message. What it writes through tx, which ctx carries too,
// commits together with the message's completion.
type Handler func(ctx context.Context, tx *txctx.Tx, m Message) error

// JSON returns a handler that decodes the payload for fn. A payload that does not
// fit T is a dead letter at once.
func JSON[T any](fn func(ctx context.Context, tx *txctx.Tx, m Message, payload T) error) Handler {
	return func(ctx context.Context, tx *txctx.Tx, m Message) error {
		var payload T
		if err := json.Unmarshal(m.Payload, &payload); err != nil {
			return jetoutbox.Permanent(fmt.Errorf("the payload is not JSON for %T: %s", payload, placeOf(err)))
		}
		return fn(ctx, tx, m, payload)
	}
}

// placeOf says where decoding failed. The error's own text may quote the payload, and is logged.
func placeOf(err error) string {
	if e, ok := errors.AsType[*json.SyntaxError](err); ok {
		return fmt.Sprintf("a syntax error at byte %d", e.Offset)
	}
	if e, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return fmt.Sprintf("the value at byte %d is no %v", e.Offset, e.Type)
	}
	return fmt.Sprintf("a field refused its value with a %T", err)
}

// Inbox is a named stream of messages. It is safe for concurrent use.
type Inbox struct {
	name    string
	txm     *txctx.Manager
	task    *jetoutbox.Extension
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
	in := &Inbox{name: "inbox:" + name, txm: outbox.Manager(), handler: handler}
	handle := in.handle
	if handler == nil {
		handle = nil
	}
	var err error
	if in.task, err = jetoutbox.Extend(outbox, in.name, handle, opts...); err != nil {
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
	m, err := in.unpack(row, headers, payload)
	if err != nil {
		return jetoutbox.Permanent(err)
	}
	return in.handler(ctx, tx, m)
}

// Receive stores messages, in order and in one transaction of its own, and
// returns how many were not duplicates. Acknowledge them once it returns nil.
// No message can make it fail: one that is too large is kept as dead letters.
func (in *Inbox) Receive(ctx context.Context, messages ...Message) (stored int, err error) {
	if _, inside := in.txm.From(ctx); inside {
		return 0, in.error(errors.New("receiving commits by itself: call it outside the transaction, or use Once"))
	}
	if len(messages) == 0 {
		return 0, nil
	}
	draft, err := in.task.Drafter(ctx)
	groups := make([][]*store.Draft, len(messages))
	for i := 0; i < len(messages) && err == nil; i++ {
		groups[i], err = in.pack(messages[i], draft)
	}
	if err == nil {
		stored, err = in.task.Engine().RecordGroups(ctx, in.name, groups, in.task.Retention())
	}
	if err != nil {
		return 0, in.error(err)
	}
	return stored, nil
}

// Once runs fn unless the inbox has seen id, and reports whether it did. The id
// is remembered if and only if fn's writes commit: with ctx's transaction, where
// fn gets a savepoint, or else in a new one. A concurrent call with the same id
// waits for that outcome. Ids that Receive has stored count as seen.
func (in *Inbox) Once(ctx context.Context, id string, fn func(context.Context) error) (ran bool, err error) {
	if id == "" {
		return false, in.error(errors.New("the id is empty"))
	}
	key := store.UniqueKey{Name: in.name, Key: in.task.Key("", id)}
	err = in.txm.RunTx(ctx, func(ctx context.Context, tx *txctx.Tx) (err error) {
		if ran, err = in.task.Engine().Store.ReserveEnded(ctx, tx, key, in.task.Retention()); err != nil {
			return in.error(err)
		} else if !ran {
			return nil
		}
		return fn(ctx)
	})
	return ran, err
}

// OnceTx is [Inbox.Once] in tx.
func (in *Inbox) OnceTx(ctx context.Context, tx *txctx.Tx, id string, fn func(context.Context, *txctx.Tx) error) (ran bool, err error) {
	if tx == nil || tx.Manager() != in.txm {
		return false, in.error(fmt.Errorf("%w: the transaction is nil or another manager's", txctx.ErrNoTransaction))
	}
	return in.Once(txctx.With(ctx, tx), id, func(ctx context.Context) error {
		savepoint, _ := in.txm.From(ctx)
		return fn(ctx, savepoint)
	})
}
