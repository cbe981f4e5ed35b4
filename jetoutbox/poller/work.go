package poller

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/jetoutbox/outbox/dialects"
	"github.com/jetoutbox/outbox/internal/engine"
	"github.com/jetoutbox/outbox/internal/store"
	"github.com/jetoutbox/outbox/txctx"
)

// attempt is what passes through the outbox's middleware, in the context.
type attempt[T any] struct {
	*fetched[T]
	retry bool
}

type attemptKey struct{}

// work is the lane's handler. An entry's payload is its row's id.
func (p *Poller[T]) work(ctx context.Context, run *engine.Run) error {
	entry := run.Row(0)
	id := string(entry.Payload)
	row, err := p.ahead.take(ctx, run, id)
	if err != nil {
		return fmt.Errorf("reading the row: %w", err)
	}
	if row == nil {
		// It is locked, filtered out, gone or changed. As a new row it waits at no cost.
		return run.Withdraw(p.table.mark([]string{id}, p.table.state.taken, p.table.state.fresh))
	}
	err = p.wrapped(context.WithValue(ctx, attemptKey{}, attempt[T]{row, entry.Attempts > 0}), run)
	if err == nil || engine.IsSnooze(err) || run.Interrupted() {
		return err
	}
	return p.failed(ctx, run, row, err)
}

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
	} else if a.retry {
		// Finished in its own transaction, a row that the archive refuses reaches the counters and OnError.
		_, err := tx.SQL()
		return err
	}
	return dialects.Run(ctx, tx, resets...)
}

func (p *Poller[T]) failed(ctx context.Context, run *engine.Run, row *fetched[T], cause error) error {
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

func idsOf(entries []*store.Row) []string {
	ids := make([]string, len(entries))
	for i, entry := range entries {
		ids[i] = string(entry.Payload)
	}
	return ids
}

// lock is [engine.Link.Lock].
func (p *Poller[T]) lock(ctx context.Context, tx *txctx.Tx, entries []*store.Row) ([]*store.Row, error) {
	t := p.table
	if t.dialect.SingleWriter() {
		return nil, nil
	}
	ids := idsOf(entries)
	locked, err := t.having(ctx, tx, ids, t.state.taken, skipLocked())
	if err != nil || len(locked) == len(ids) {
		return nil, err
	}
	// The others are busy, unless they are no longer in progress.
	busy, err := t.having(ctx, tx, without(ids, locked), t.state.taken, nil)
	slices.Sort(busy)
	return slices.DeleteFunc(slices.Clone(entries), func(entry *store.Row) bool {
		_, found := slices.BinarySearch(busy, string(entry.Payload))
		return !found
	}), err
}

func without(ids, others []string) []string {
	slices.Sort(others)
	return slices.DeleteFunc(ids, func(id string) bool { _, found := slices.BinarySearch(others, id); return found })
}
