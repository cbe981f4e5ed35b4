package poller

import (
	"context"
	"time"

	"github.com/jetoutbox/outbox/dialects"
	"github.com/jetoutbox/outbox/internal/engine"
	"github.com/jetoutbox/outbox/internal/extension"
	"github.com/jetoutbox/outbox/internal/store"
	"github.com/jetoutbox/outbox/txctx"
)

const (
	// roomCheck is how often we look for room that no run's end told of, as after a pause.
	roomCheck = 20 * time.Millisecond
	// statementLimit gives up on a stalled connection.
	statementLimit = time.Minute
)

// claimLoop takes new rows whenever the workers have room.
func (p *Poller[T]) claimLoop(ctx context.Context) {
	outage := engine.Outage{Engine: p.engine.Engine, What: "taking rows for " + p.name}
	// idle doubles up to the poll interval, so a busy table is not left for a whole one.
	idle := time.Millisecond
	for ctx.Err() == nil {
		room := p.engine.Room()
		if room == 0 {
			wait(ctx, roomCheck, p.engine.Link.Room)
			continue
		}
		n, more, err := p.claim(ctx, min(room, p.batchSize))
		outage.Note(ctx, err)
		if n > 0 {
			idle = 2 * time.Millisecond
		}
		if err == nil && !more {
			idle = min(2*idle, p.engine.Poll)
			wait(ctx, idle, p.wake)
		}
	}
}

func wait(ctx context.Context, d time.Duration, signal <-chan struct{}) {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	case <-signal:
	}
}

// claim looks without locking, as a locking read would lock joined rows too, and
// an idle poll then writes nothing. It passes over rows that others have locked.
func (p *Poller[T]) claim(ctx context.Context, limit int) (n int, more bool, err error) {
	for offset, size := 0, limit; ; offset, size = offset+size, max(size, min(2*size, maxIDs)) {
		ids, err := p.look(ctx, p.table.state.fresh, size, offset)
		if err != nil || len(ids) == 0 {
			return 0, false, err
		}
		if n, err = p.take(ctx, ids, limit); err != nil || n > 0 || len(ids) < size {
			return n, len(ids) == size || n == limit, err
		}
	}
}

func (p *Poller[T]) look(ctx context.Context, state value, limit, offset int) ([]string, error) {
	ctx, cancel := context.WithTimeout(ctx, statementLimit)
	defer cancel()
	return p.table.page(ctx, p.txm.Pool(), state, limit, offset)
}

// take marks up to limit of the rows in progress, and records an entry for each.
func (p *Poller[T]) take(ctx context.Context, candidates []string, limit int) (n int, err error) {
	draft, err := p.task.Drafter(ctx)
	if err != nil {
		return 0, err
	}
	t := p.table
	err = p.transact(ctx, func(ctx context.Context, tx *txctx.Tx) error {
		ids, err := t.having(ctx, tx, candidates, t.state.fresh, skipLocked())
		if n = min(len(ids), limit); err != nil || n == 0 {
			return err
		}
		ids = ids[:n]
		if err := dialects.Run(ctx, tx, t.mark(ids, t.state.fresh, t.state.taken)...); err != nil {
			return err
		}
		// A row that somebody has reset to new may still have an entry.
		keys := p.keys(ids)
		if err := p.engine.Store.Supersede(ctx, tx, p.table.identity(), keys); err != nil {
			return err
		}
		drafts := make([]*store.Draft, n)
		for i, id := range ids {
			if drafts[i], err = draft([]byte(id), nil); err != nil {
				return err
			}
			drafts[i].UniqueKey = keys[i]
		}
		p.ahead.expect(ids)
		return p.engine.Record(ctx, tx, drafts...)
	})
	return n, err
}

// transact outlasts a stop by the grace: cut short, a claim's commit could leave
// its rows to wait for their leases.
func (p *Poller[T]) transact(ctx context.Context, fn func(context.Context, *txctx.Tx) error) error {
	ctx, release := extension.Outlast(ctx, p.engine.Grace)
	defer release()
	ctx, cancel := context.WithTimeout(ctx, statementLimit)
	defer cancel()
	return p.engine.Transact(ctx, fn)
}

func (p *Poller[T]) keys(ids []string) []string {
	keys := make([]string, len(ids))
	for i, id := range ids {
		keys[i] = p.task.Key("", id)
	}
	return keys
}
