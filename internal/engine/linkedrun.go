package engine

import (
	"context"
	"errors"

	"github.com/jetoutbox/outbox/dialects"
	"github.com/jetoutbox/outbox/internal/store"
	"github.com/jetoutbox/outbox/txctx"
)

// Refusal is not nil if the entry's attempt is over: its handler succeeded, and
// the database then refused to finish its row. The run is only to report that
// failure, and must return it.
func (run *Run) Refusal() error { return run.items[0].err }

// Doubtful reports whether the entry has failed before or is a suspect. It should
// finish in its own transaction, where a refusal holds up no batch.
func (run *Run) Doubtful() bool { return run.solo || run.items[0].Attempts > 0 }

// Admit waits until the run may use a connection outside its transaction, which must not be open.
func (run *Run) Admit(ctx context.Context) (release func(), err error) {
	defer run.ctx.pause()()
	return run.queue.gate.Acquire(ctx)
}

// Pause stops the run's timeout until resume is called, for a wait behind another run.
func (run *Run) Pause() (resume func()) { return run.ctx.pause() }

// Interrupted reports whether a stop, or the loss of its entry, has cancelled the run.
func (run *Run) Interrupted() bool {
	r := run.queue.r
	r.mu.Lock()
	defer r.mu.Unlock()
	return run.interrupted
}

// IfHeld runs statements in a transaction of their own, unless the run's entry is
// no longer ours, and reports whether it did. It works after the run has timed out.
func (run *Run) IfHeld(statements []dialects.Statement) (held bool, err error) {
	r, it := run.queue.r, run.items[0]
	err = run.aside(func(ctx context.Context, tx *txctx.Tx) (err error) {
		if held, err = r.Store.Holds(ctx, tx, it.ID.Seq, it.token); err != nil || !held {
			return err
		}
		return dialects.Run(ctx, tx, statements...)
	})
	return held, err
}

// Withdraw removes the run's entry, together with statements, as one that neither
// succeeded nor failed. The handler must return the result.
func (run *Run) Withdraw(statements []dialects.Statement) error {
	r, it := run.queue.r, run.items[0]
	r.mu.Lock()
	it.fenced = true
	r.mu.Unlock()
	err := run.aside(func(ctx context.Context, tx *txctx.Tx) error {
		return dialects.Run(ctx, tx, append(statements, r.Store.Removal(it.ID.Seq, it.token))...)
	})
	if err != nil && !errors.Is(err, store.ErrNotHeld) {
		return err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	it.lost = true
	return errNotStarted
}

func (run *Run) aside(fn func(context.Context, *txctx.Tx) error) error {
	r := run.queue.r
	release, err := run.Admit(r.hard)
	if err != nil {
		return err
	}
	defer release()
	ctx, cancel := r.statement(max(r.lease, 10*lastWords))
	defer cancel()
	return r.Transact(ctx, fn)
}
