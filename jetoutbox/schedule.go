package jetoutbox

import (
	"context"
	"errors"
	"reflect"

	"github.com/jetoutbox/outbox/internal/store"
	"github.com/jetoutbox/outbox/txctx"
)

// schedule checks everything before it sends anything, so that a refused call
// leaves the transaction as it was.
func (def *definition) schedule(in []reflect.Value, options *callOptions) error {
	o := def.outbox
	ctx, _ := in[0].Interface().(context.Context)
	switch {
	case ctx == nil:
		return errors.New("the context is nil")
	case options.err != nil:
		return options.err
	case options.skipDuplicate && options.uniqueKey == "":
		return errors.New("SkipDuplicate needs a UniqueKey")
	}
	var tx *txctx.Tx
	var err error
	if def.txType == nil {
		tx, err = o.txFromContext(ctx)
	} else {
		tx, err = o.txFromArgument(ctx, in[def.signature.Tx].Interface())
	}
	if err != nil {
		return err
	}

	draft := &store.Draft{Queue: def.queue, Delay: options.delay, NotBefore: options.notBefore}
	draft.Name, draft.OrderKey, draft.UniqueKey = def.name, options.orderKey, options.uniqueKey
	if draft.Payload, err = def.signature.Encode(in); err != nil {
		return err
	}
	if draft.Payload == nil {
		draft.Payload = []byte{}
	}
	if err = checkPayload("the arguments", draft.Payload); err != nil {
		return err
	}
	values, err := o.capture(ctx)
	if err == nil {
		draft.Meta, err = metadata{Values: values}.encode()
	}
	switch {
	case err != nil:
		return err
	case draft.UniqueKey == "":
		return o.main.Record(ctx, tx, draft)
	}
	recorded, err := o.main.RecordUnique(ctx, tx, draft, def.aliases, def.retention)
	if err == nil && !recorded && !options.skipDuplicate {
		return ErrDuplicate
	}
	return err
}
