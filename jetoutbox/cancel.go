package jetoutbox

import (
	"context"
	"errors"

	"github.com/jetoutbox/outbox/txctx"
)

// Cancel removes the call with a unique key, in the context's transaction, and
// frees the key. It reports false if there is no such call, or it has finished,
// or a worker holds it. A dead one is removed.
func (t *Task[F]) Cancel(ctx context.Context, uniqueKey string) (bool, error) {
	tx, err := t.def.outbox.txFromContext(ctx)
	if err != nil {
		return false, taskError(t.def.name, err)
	}
	return t.CancelTx(ctx, tx, uniqueKey)
}

// CancelTx is [Task.Cancel] in tx.
func (t *Task[F]) CancelTx(ctx context.Context, tx *txctx.Tx, uniqueKey string) (cancelled bool, err error) {
	o := t.def.outbox
	if err = errors.Join(o.checkTx(tx), checkText("the unique key", uniqueKey, MaxKey)); err == nil {
		cancelled, err = o.main.Cancel(ctx, tx, t.def.names(), uniqueKey)
	}
	if err != nil {
		return false, taskError(t.def.name, err)
	}
	return cancelled, nil
}
