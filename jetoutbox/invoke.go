package jetoutbox

import (
	"context"
	"fmt"
	"reflect"

	"github.com/jetoutbox/outbox/internal/engine"
	"github.com/jetoutbox/outbox/internal/panics"
	"github.com/jetoutbox/outbox/txctx"
)

// run is a task's lane handler.
func (def *definition) run(ctx context.Context, r *engine.Run) error {
	o, row := def.outbox, r.Row(0)
	ctx = &handlerContext{ctx, def, r}
	if len(o.config.Propagators) > 0 {
		meta, err := decodeMetadata(row.Meta)
		if err != nil {
			return err
		}
		if ctx, err = o.restore(ctx, meta.Values); err != nil {
			return err
		}
	}
	var run *Run
	if o.hasMiddleware() {
		run = &Run{Name: def.name, Queue: def.queue, Entries: []Entry{o.runningEntry(r, 0, def.queue, o.main)}}
	}
	return o.invoke(ctx, r, run, def.noTransaction, func(ctx context.Context, tx *txctx.Tx) error {
		return def.call(ctx, tx, row.Payload)
	})
}

func (def *definition) call(ctx context.Context, tx *txctx.Tx, payload []byte) error {
	in, err := def.signature.Decode(payload)
	if err != nil {
		// Not permanent: a newer release, already rolling out, may fit.
		return fmt.Errorf("the stored arguments do not fit the handler: %w", err)
	}
	in[0] = reflect.ValueOf(&ctx).Elem() // as an interface, which spares Call a method check
	if def.txType != nil {
		if in[def.signature.Tx], err = txArgument(def.txType, tx); err != nil {
			return err
		}
	}
	var out []reflect.Value
	if def.variadic {
		out = def.handler.CallSlice(in)
	} else {
		out = def.handler.Call(in)
	}
	err, _ = out[0].Interface().(error)
	return err
}

// invoke calls a handler or a sink within the middleware and the transaction.
func (o *Outbox) invoke(ctx context.Context, r *engine.Run, run *Run, noTransaction bool, fn func(context.Context, *txctx.Tx) error) error {
	inner := func(ctx context.Context, tx *txctx.Tx) error {
		return chain(ctx, o.config.TxMiddleware, run, func(ctx context.Context) error {
			return panics.Catch(func() error { return fn(ctx, tx) }) // here, so that middleware sees a failure
		})
	}
	return chain(ctx, o.config.Middleware, run, func(ctx context.Context) error {
		if noTransaction {
			return inner(ctx, nil)
		}
		return r.Transact(ctx, inner)
	})
}
