package poller

import (
	"context"
	"slices"
	"time"

	"github.com/jetoutbox/outbox/dialects"
	"github.com/jetoutbox/outbox/internal/engine"
	"github.com/jetoutbox/outbox/txctx"
)

// strayLoop makes rows new again that are in progress without an entry: other
// software left them, or their entries were discarded.
func (p *Poller[T]) strayLoop(ctx context.Context) {
	outage := engine.Outage{Engine: p.engine.Engine, What: "looking for stray rows for " + p.name}
	for ctx.Err() == nil {
		started := time.Now()
		p.ahead.forget(started.Add(-p.engine.Queue.Lease))
		outage.Note(ctx, p.freeStrays(ctx))
		// A pass rests for long enough to take a small share of the time.
		wait(ctx, max(p.engine.Queue.Lease, 20*time.Since(started)), nil)
	}
}

func (p *Poller[T]) freeStrays(ctx context.Context) error {
	const size = 10 * maxIDs
	t := p.table
	for offset := 0; ; {
		ids, err := p.look(ctx, t.state.taken, size, offset)
		if err != nil {
			return err
		}
		strays, err := p.withoutEntry(ctx, p.txm.Pool(), ids)
		if err == nil && len(strays) > 0 {
			// Most have merely finished since. Under its lock a row neither gains nor loses an entry.
			err = p.transact(ctx, func(ctx context.Context, tx *txctx.Tx) (err error) {
				if strays, err = t.having(ctx, tx, strays, t.state.taken, skipLocked()); err != nil {
					return err
				}
				if strays, err = p.withoutEntry(ctx, tx, strays); err != nil || len(strays) == 0 {
					return err
				}
				p.Wake(ctx)
				tx.AfterCommit(func(ctx context.Context) {
					p.engine.Logger.WarnContext(ctx, "jetoutbox: rows in progress without an entry are new again; other software must not share that state",
						"name", p.name, "rows", len(strays))
				})
				return dialects.Run(ctx, tx, t.mark(strays, t.state.taken, t.state.fresh)...)
			})
		}
		if offset += size - len(strays); err != nil || len(ids) < size {
			return err
		}
	}
}

func (p *Poller[T]) withoutEntry(ctx context.Context, db dialects.Runner, ids []string) ([]string, error) {
	entries, err := p.engine.Store.Linked(ctx, db, p.table.identity(), p.keys(ids))
	return slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return entries[p.task.Key("", id)] != nil }), err
}
