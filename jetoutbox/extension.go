package jetoutbox

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"reflect"
	"strings"
	"time"

	"github.com/jetoutbox/outbox/internal/call"
	"github.com/jetoutbox/outbox/internal/engine"
	"github.com/jetoutbox/outbox/internal/store"
	"github.com/jetoutbox/outbox/txctx"
)

// Extension is a task whose entries another package of this module writes:
// inbox or poller. Its methods deal in internal types, so applications have no
// use for it, and it may change in any release.
type Extension struct{ def *definition }

type rawHandler = func(ctx context.Context, tx *txctx.Tx, payload []byte) error

// rawCodec hands a payload over as it is.
type rawCodec struct{}

func (rawCodec) Marshal(args []any) ([]byte, error) { return args[0].([]byte), nil }

func (rawCodec) Unmarshal(data []byte, args []any) error {
	*args[0].(*[]byte) = data
	return nil
}

// Extend adds an [Extension], in a queue of its name unless opts say otherwise.
// If it has a handler, [Outbox.Run] works it.
func Extend(o *Outbox, name string, handler func(context.Context, *txctx.Tx, []byte) error, opts ...TaskOption) (*Extension, error) {
	if o == nil {
		return nil, errors.New("the outbox is nil")
	}
	if err := checkName("task", name); err != nil {
		return nil, err
	}
	fn := reflect.TypeFor[rawHandler]()
	def, err := o.define(name, fn, append([]TaskOption{InQueue(name)}, opts...))
	if err != nil {
		return nil, err
	}
	if def.aliases != nil {
		return nil, errors.New("it cannot have an Alias")
	}
	if def.signature, err = call.Parse(fn, isTxType, rawCodec{}); err != nil {
		return nil, err
	}
	return &Extension{def}, o.add(def, func(def *definition) error {
		if handler == nil {
			return nil
		}
		return def.handle(handler)
	})
}

// Engine returns the engine of the outbox's main table.
func (x *Extension) Engine() *engine.Engine { return x.def.outbox.main }

// Retention returns how long the task's unique keys are kept.
func (x *Extension) Retention() time.Duration { return x.def.retention }

// Drafter returns a function that makes entries with ctx's propagated values. It
// fails for headers that do not fit.
func (x *Extension) Drafter(ctx context.Context) (func(payload []byte, headers map[string]string) (*store.Draft, error), error) {
	values, err := x.def.outbox.capture(ctx)
	if err == nil {
		_, err = metadata{Values: values}.encode()
	}
	return func(payload []byte, headers map[string]string) (d *store.Draft, err error) {
		d = &store.Draft{Queue: x.def.queue}
		d.Name, d.Payload = x.def.name, append([]byte{}, payload...)
		d.Meta, err = metadata{Headers: headers, Values: values}.encode()
		return d, err
	}, err
}

// Stored returns the entry that a handler's context belongs to, and its headers.
func (x *Extension) Stored(ctx context.Context) (*store.Row, map[string]string, error) {
	c, ok := ctx.Value(entryKey{}).(*handlerContext)
	if !ok {
		return nil, nil, errors.New("a middleware or propagator passed on a context that does not derive from the one it was given")
	}
	meta, err := decodeMetadata(c.run.Row(0).Meta)
	return c.run.Row(0), meta.Headers, err
}

// Key returns prefix and text as a unique or ordering key. Text that cannot be
// stored is replaced by its hash.
func (x *Extension) Key(prefix, text string) string {
	const mark = "sha256:"
	if checkText("", text, MaxKey-len(prefix)) == nil && !strings.HasPrefix(text, mark) {
		return prefix + text
	}
	sum := sha256.Sum256([]byte(text))
	return prefix + mark + hex.EncodeToString(sum[:])
}

// ExtendApart adds an [Extension] with workers of its own, which [Outbox.Run] knows
// nothing of. own overrides the outbox's settings for working.
func ExtendApart(o *Outbox, name string, own Config, link *engine.Link) (*Extension, *engine.Linked, error) {
	c := o.config
	c.Workers, c.MaxAttempts = cmp.Or(own.Workers, c.Workers), cmp.Or(own.MaxAttempts, c.MaxAttempts)
	c.Timeout, c.Lease = cmp.Or(own.Timeout, c.Timeout), cmp.Or(own.Lease, c.Lease)
	c.PollInterval, c.ShutdownGrace = cmp.Or(own.PollInterval, c.PollInterval), cmp.Or(own.ShutdownGrace, c.ShutdownGrace)
	if c.Logger = cmp.Or(own.Logger, c.Logger); own.Backoff != nil {
		c.Backoff = own.Backoff
	}
	c, err := c.complete()
	if err != nil {
		return nil, nil, err
	}
	x, err := Extend(o, name, nil)
	if err != nil {
		return nil, nil, err
	}
	config := o.main.Config
	config.Logger, config.Poll, config.Grace, config.Link = c.Logger, c.PollInterval, c.ShutdownGrace, link
	lane := &engine.Lane{Name: x.def.name, MaxAttempts: c.MaxAttempts, Backoff: c.Backoff, Timeout: c.Timeout}
	queue := &engine.Queue{Name: x.def.queue, Workers: c.Workers, Lease: c.Lease, Lanes: []*engine.Lane{lane}}
	e := engine.New(config)
	return x, &engine.Linked{
		Engine: e, Queue: queue,
		Advertise: func(ctx context.Context) { o.advertise(ctx, e, []*engine.Queue{queue}) },
	}, nil
}

// Wrap returns handler within the outbox's propagators, middleware and transaction.
func (x *Extension) Wrap(handler func(context.Context, *txctx.Tx, []byte) error) func(context.Context, *engine.Run) error {
	def := *x.def
	def.handler = reflect.ValueOf(handler)
	return def.run
}
