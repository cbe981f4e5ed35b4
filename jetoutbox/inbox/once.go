package inbox

import (
	"context"
	"errors"
	"fmt"

	"github.com/jetoutbox/outbox/internal/store"
	"github.com/jetoutbox/outbox/txctx"
)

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
