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
	"github.com/jetoutbox/outbox/internal/extension"
	"github.com/jetoutbox/outbox/internal/store"
)

// extensionHost is an [extension.Host].
type extensionHost struct{ *Outbox }

// extensionTask is an [extension.Task].
type extensionTask struct{ def *definition }

// rawCodec hands a payload over as it is.
type rawCodec struct{}

func (rawCodec) Marshal(args []any) ([]byte, error) { return args[0].([]byte), nil }

func (rawCodec) Unmarshal(data []byte, args []any) error {
	*args[0].(*[]byte) = data
	return nil
}

func (o extensionHost) Add(name string, handler extension.Handler, opts ...TaskOption) (extension.Task, error) {
	if err := checkName("task", name); err != nil {
		return nil, err
	}
	fn := reflect.TypeFor[extension.Handler]()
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
	return extensionTask{def}, o.add(def, func(def *definition) error {
		if handler == nil {
			return nil
		}
		return def.handle(handler)
	})
}

func (o extensionHost) AddApart(name string, own extension.Settings, link *engine.Link) (extension.Task, *engine.Linked, error) {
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
	x, err := o.Add(name, nil)
	if err != nil {
		return nil, nil, err
	}
	config := o.main.Config
	config.Logger, config.Poll, config.Grace, config.Link = c.Logger, c.PollInterval, c.ShutdownGrace, link
	lane := &engine.Lane{Name: name, MaxAttempts: c.MaxAttempts, Backoff: c.Backoff, Timeout: c.Timeout}
	queue := &engine.Queue{Name: name, Workers: c.Workers, Lease: c.Lease, Lanes: []*engine.Lane{lane}}
	e := engine.New(config)
	return x, &engine.Linked{
		Engine: e, Queue: queue,
		Advertise: func(ctx context.Context) { o.advertise(ctx, e, []*engine.Queue{queue}) },
	}, nil
}

func (x extensionTask) Engine() *engine.Engine { return x.def.outbox.main }

func (x extensionTask) Retention() time.Duration { return x.def.retention }

func (x extensionTask) Drafter(ctx context.Context) (extension.Drafter, error) {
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

func (x extensionTask) Stored(ctx context.Context) (*store.Row, map[string]string, error) {
	c, ok := ctx.Value(entryKey{}).(*handlerContext)
	if !ok {
		return nil, nil, errors.New("a middleware or propagator passed on a context that does not derive from the one it was given")
	}
	meta, err := decodeMetadata(c.run.Row(0).Meta)
	return c.run.Row(0), meta.Headers, err
}

func (x extensionTask) Key(prefix, text string) string {
	const mark = "sha256:"
	if checkText("", text, MaxKey-len(prefix)) == nil && !strings.HasPrefix(text, mark) {
		return prefix + text
	}
	sum := sha256.Sum256([]byte(text))
	return prefix + mark + hex.EncodeToString(sum[:])
}

func (x extensionTask) Wrap(handler extension.Handler) func(context.Context, *engine.Run) error {
	def := *x.def
	def.handler = reflect.ValueOf(handler)
	return def.run
}
