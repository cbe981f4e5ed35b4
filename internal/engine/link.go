package engine

import (
	"context"
	"database/sql"
	"slices"
	"time"

	"github.com/jetoutbox/outbox/dialects"
	"github.com/jetoutbox/outbox/internal/store"
	"github.com/jetoutbox/outbox/txctx"
)

// Link ties the entries of an engine with one lane to rows of another table,
// which are finished with them. An entry's unique key only names its row, and is
// not reserved. Whoever needs both locks takes the row's before the entry's.
type Link struct {
	// Lock takes the locks of the entries' rows without waiting, and returns the
	// entries whose rows another transaction holds.
	Lock func(context.Context, *txctx.Tx, []*store.Row) (busy []*store.Row, err error)
	// Finish returns the statements that finish the entries' rows.
	Finish func([]*store.Row) []dialects.Statement
	// Room is signalled when [Engine.Room] may have grown. It has a buffer of one.
	Room chan struct{}
}

// Room is how many new entries the workers of a linked engine want now.
func (e *Engine) Room() int {
	r := e.running.Load()
	if r == nil {
		return 0
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if q := r.queues[0]; !r.probes.surveyedAt.IsZero() && q.takesOver() && q.worthClaiming() {
		return q.room()
	}
	return 0
}

// offerRoom needs the runner's mutex.
func (l *Link) offerRoom(q *queue) {
	if l != nil && q.worthClaiming() {
		signal(l.Room).raise()
	}
}

// finishing returns what goes ahead of the items' completion.
func (l *Link) finishing(items []*item) []dialects.Statement {
	if l == nil {
		return nil
	}
	return l.Finish(rowsOf(items))
}

func rowsOf(items []*item) []*store.Row {
	rows := make([]*store.Row, len(items))
	for i, it := range items {
		rows[i] = it.Row
	}
	return rows
}

// Transact runs fn in a transaction of the engine's own, and again after a deadlock.
func (e *Engine) Transact(ctx context.Context, fn func(context.Context, *txctx.Tx) error) error {
	return e.Pool.txm.RunTx(txctx.Detach(ctx), fn, txctx.Isolation(sql.LevelReadCommitted), txctx.Retry(5))
}

// completeLinked finishes entries together with their rows, and returns those
// that it did. The rest wait for the next round, but for one whose row the
// database refuses: see [Run.Refusal].
func (r *runner) completeLinked(ctx context.Context, batch []*item) (done []*item, err error) {
	if len(batch) == 0 {
		return nil, nil
	}
	done, busy, refusal := r.tryLinked(ctx, batch)
	if refusal == nil {
		r.postpone(busy)
		return done, nil
	}
	lost, err := r.findLost(ctx, nil, batch, nil)
	switch {
	case err != nil:
		return batch, err
	case lost > 0:
		r.postpone(batch)
	case len(batch) == 1 && batch[0].err == nil:
		batch[0].err = refusal // it may have been the connection's fault, so only a second one counts
		r.postpone(batch)
	case len(batch) == 1:
		r.refuse(batch[0], refusal)
	default:
		for half := range slices.Chunk(batch, (len(batch)+1)/2) {
			if items, err := r.completeLinked(ctx, half); err != nil {
				r.postpone(items) // the next round meets the error again, and reports it
			} else {
				done = append(done, items...)
			}
		}
	}
	return done, nil
}

// refuse hands an item back to a worker, as the settler must not wait for the user's code.
func (r *runner) refuse(it *item, refusal error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	q := it.lane.queue
	q.active++
	q.bytes += it.bytes
	it.err = refusal
	q.putBack([]*item{it})
	q.kick()
}

func (r *runner) postpone(items []*item) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, it := range items {
		it.lockedUntil = time.Now().Add(lockedRetry)
	}
	r.settler.done = append(r.settler.done, items...)
}

func (r *runner) tryLinked(ctx context.Context, batch []*item) (done, busy []*item, err error) {
	err = r.Transact(ctx, func(ctx context.Context, tx *txctx.Tx) error {
		rows, err := r.Link.Lock(ctx, tx, rowsOf(batch))
		var ids []int64
		for _, row := range rows {
			ids = append(ids, row.ID.Seq)
		}
		if busy, done = partition(batch, ids); err != nil || len(done) == 0 {
			return err
		}
		return dialects.Run(ctx, tx, append(r.Link.finishing(done), r.Store.Completion(heldOf(done))...)...)
	})
	return done, busy, err
}
