package poller

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jetoutbox/outbox/dialects"
	"github.com/jetoutbox/outbox/internal/engine"
	"github.com/jetoutbox/outbox/txctx"
)

// attempt is what passes through the outbox's middleware, in the context.
type attempt[T any] struct {
	*fetched[T]
	doubtful bool
}

type attemptKey struct{}

// work is the lane's handler. An entry's payload is its row's id.
func (p *Poller[T]) work(ctx context.Context, run *engine.Run) (err error) {
	id := string(run.Row(0).Payload)
	row, err := p.ahead.take(ctx, run, id)
	switch {
	case err != nil:
		return p.failed(ctx, run, &fetched[T]{}, fmt.Errorf("reading the row: %w", err))
	case row == nil:
		// It is locked, filtered out, gone or changed. As a new row it waits at no cost.
		return run.Withdraw(p.table.mark([]string{id}, p.table.state.taken, p.table.state.fresh))
	case run.Refusal() != nil:
		return p.failed(ctx, run, row, run.Refusal())
	}
	err = errExited
	defer func() {
		if value := recover(); value != nil { // a middleware's
			err = engine.PanicError(value)
		}
		if err != nil {
			err = p.failed(ctx, run, row, err)
		}
	}()
	return p.wrapped(context.WithValue(ctx, attemptKey{}, attempt[T]{row, run.Doubtful()}), run)
}

var errExited = errors.New("the handler called runtime.Goexit")

// outageRest is how long a row waits that could not be read for an outage.
const outageRest = time.Second

// fetch charges a row with a failed read only if the database is there.
func (p *Poller[T]) fetch(ctx context.Context, ids []string) (map[string]*fetched[T], error) {
	rows, err := fetch[T](ctx, p.txm.Pool(), p.table, ids)
	if err == nil || ctx.Err() != nil {
		return rows, err
	}
	if p.txm.Pool().PingContext(ctx) != nil {
		return nil, engine.Snooze(outageRest)
	}
	return fetch[T](ctx, p.txm.Pool(), p.table, ids) // only one connection may have been lost
}

// handle runs inside the middleware and the transaction.
func (p *Poller[T]) handle(ctx context.Context, tx *txctx.Tx, _ []byte) error {
	a := ctx.Value(attemptKey{}).(attempt[T])
	if a.err != nil {
		return a.err
	}
	if err := p.handler(ctx, tx, a.row); err != nil {
		return err
	}
	var resets []dialects.Statement
	for i, tally := range a.tallies {
		if tally.key.Valid && tally.count.Int64 != 0 {
			resets = append(resets, p.table.counters[i].reset(tally.key.String))
		}
	}
	if resets != nil {
		tx.AfterCommit(func(context.Context) { p.ahead.changes.Add(1) })
	} else if a.doubtful {
		_, err := tx.SQL() // begins the transaction, which then finishes the row
		return err
	}
	return dialects.Run(ctx, tx, resets...)
}

// failed raises the counters and calls OnError, if cause spends an attempt.
func (p *Poller[T]) failed(ctx context.Context, run *engine.Run, row *fetched[T], cause error) error {
	if engine.IsSnooze(cause) || run.Interrupted() {
		return cause
	}
	var raises []dialects.Statement
	for i, tally := range row.tallies {
		if tally.key.Valid {
			raises = append(raises, p.table.counters[i].raise(tally.key.String))
		}
	}
	if raises == nil && p.onError == nil {
		return cause
	}
	held, err := run.IfHeld(raises)
	if raises != nil {
		p.ahead.changes.Add(1)
	}
	if p.onError != nil && (held || err != nil) {
		if ctx.Err() != nil { // the handler timed out
			var cancel context.CancelFunc
			ctx, cancel = context.WithTimeout(context.WithoutCancel(ctx), statementLimit)
			defer cancel()
		}
		p.onError(ctx, row.row, cause)
	}
	if err != nil {
		return errors.Join(cause, fmt.Errorf("raising the error counters: %w", err))
	}
	return cause
}
