package engine

import (
	"context"
	"slices"
	"time"

	"github.com/jetoutbox/outbox/dialects"
	"github.com/jetoutbox/outbox/internal/store"
	"github.com/jetoutbox/outbox/txctx"
)

// buffer is what one transaction has recorded for one table.
type buffer struct {
	engine *Engine
	// log is cut back when a savepoint is rolled back, which undoes cancellations too.
	log []logged

	// Flush sets these: the drafts to be handed to runner, by queue, and the rest.
	runner   *runner
	leased   map[*queue][]*store.Draft
	leasedAt time.Time
	stored   []*store.Draft
}

// logged is a draft, the cancellation of one, or an ordering key that lost an entry.
type logged struct {
	draft, cancels *store.Draft
	reopens        int64
}

func (e *Engine) enlist(ctx context.Context, tx *txctx.Tx, use func(*buffer) error) error {
	return tx.Enlist(ctx, e.key,
		func() txctx.Participant { return &buffer{engine: e} },
		func(p txctx.Participant) error { return use(p.(*buffer)) })
}

// Record adds entries to a transaction.
func (e *Engine) Record(ctx context.Context, tx *txctx.Tx, drafts ...*store.Draft) error {
	return e.enlist(ctx, tx, func(b *buffer) error { return b.add(ctx, tx, drafts...) })
}

func (b *buffer) add(ctx context.Context, tx *txctx.Tx, drafts ...*store.Draft) error {
	if tx.Adopted() { // we will not hear of its commit in time
		if err := dialects.Run(ctx, tx, b.engine.Store.Insert(drafts, nil)...); err != nil {
			return err
		}
	}
	for _, d := range drafts {
		b.log = append(b.log, logged{draft: d})
	}
	return nil
}

func (b *buffer) Mark() int { return len(b.log) }

func (b *buffer) Cut(mark int) { b.log = slices.Delete(b.log, mark, len(b.log)) }

// drafts returns those that were not cancelled.
func (b *buffer) drafts() []*store.Draft {
	var cancelled map[*store.Draft]bool
	drafts := make([]*store.Draft, 0, len(b.log))
	for _, l := range b.log {
		if l.draft != nil {
			drafts = append(drafts, l.draft)
		} else if l.cancels != nil {
			if cancelled == nil {
				cancelled = map[*store.Draft]bool{}
			}
			cancelled[l.cancels] = true
		}
	}
	return slices.DeleteFunc(drafts, func(d *store.Draft) bool { return cancelled[d] })
}

// Flush writes the drafts: already leased to our workers where they have room.
func (b *buffer) Flush(context.Context) ([]dialects.Statement, error) {
	e := b.engine
	b.stored = b.drafts()
	if b.runner = e.running.Load(); b.runner != nil {
		b.leasedAt = time.Now()
		b.leased, b.stored = b.runner.reserve(b.stored, b.leasedAt)
	}
	var statements []dialects.Statement
	for q, drafts := range b.leased {
		statements = append(statements, e.Store.Insert(drafts, &store.Lease{Token: b.runner.bornToken, For: q.Lease})...)
	}
	// Last, as these may lock ordering keys.
	return append(statements, e.Store.Insert(b.stored, nil)...), nil
}

// Done hands the entries over, or wakes whoever can run them.
func (b *buffer) Done(ctx context.Context, outcome txctx.Outcome) {
	e := b.engine
	if outcome == txctx.Committed && e.Scheduled != nil {
		// Before the hand-over, so that no listener hears of a result first.
		for _, d := range b.drafts() {
			e.Scheduled(ctx, d)
		}
	}
	if b.leased != nil {
		b.runner.handOver(ctx, b.leased, b.leasedAt, outcome == txctx.Committed)
	}
	if outcome == txctx.RolledBack {
		return
	}
	if b.stored == nil {
		b.stored = b.drafts() // adopted
	}
	var names []string
	for _, d := range b.stored {
		if !slices.Contains(names, d.Name) {
			names = append(names, d.Name)
		}
	}
	if r := e.running.Load(); r != nil && names != nil {
		r.wake(names)
		names = r.beyondUs(names)
	}
	e.announcer.announce(names...)
	b.reopen(ctx)
}
