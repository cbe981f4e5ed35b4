package txctx

import (
	"context"
	"errors"
	"fmt"

	"github.com/jetoutbox/outbox/dialects"
	"github.com/jetoutbox/outbox/listener"
)

// Commit commits a transaction from [Manager.Begin]. Any error but
// [ErrCommitUnknown] and [ErrTxControl] means that it has been rolled back.
func (tx *Tx) Commit() error {
	if err := tx.mayEnd(); err != nil {
		return err
	}
	return tx.t.commit()
}

// Rollback rolls back a transaction from [Manager.Begin]. After Commit it
// changes nothing and returns [ErrFinished], so it can be deferred.
func (tx *Tx) Rollback() error {
	if err := tx.mayEnd(); err != nil {
		return err
	}
	return tx.t.rollback(nil)
}

func (tx *Tx) mayEnd() error {
	t := tx.t
	t.mu.Lock()
	defer t.mu.Unlock()
	switch {
	case t.phase == ending:
		return tx.refusal()
	case t.owner == ownedElsewhere:
		return fmt.Errorf("txctx: %w: end an adopted transaction through its *sql.Tx, then call Committed or RolledBack", ErrTxControl)
	case t.owner == ownedByRun || tx.parent != nil:
		return fmt.Errorf("txctx: %w: return nil from the function to commit, or an error to roll back", ErrTxControl)
	}
	return nil
}

// run calls fn and ends the transaction.
func (t *transaction) run(fn func(context.Context, *Tx) error) error {
	returned := false
	defer func() {
		if !returned {
			_ = t.rollback(errInterrupted) // the panic is the news
		}
		t.finishing.Wait()
	}()
	err := fn(&t.ctx, &t.root)
	returned = true
	if unused, failure := t.endUnused(); unused {
		return also(err, failure)
	}
	if err == nil {
		return t.commit()
	}
	return t.abandon(err)
}

func (t *transaction) endUnused() (unused bool, failure error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.sql == nil {
		t.phase = ending
	}
	return t.sql == nil, t.failure
}

// abandon rolls back and returns cause, with a warning if the rollback came too late.
func (t *transaction) abandon(cause error) error {
	if err := t.rollback(cause); errors.Is(err, ErrCommitUnknown) {
		return also(cause, err)
	}
	return cause
}

func (t *transaction) commit() error {
	t.mu.Lock()
	if t.phase != working {
		defer t.mu.Unlock()
		return also(ErrFinished, t.failure)
	}
	t.phase = preparing
	t.mu.Unlock()

	returned := false
	defer func() {
		if !returned {
			_ = t.rollback(errInterrupted) // the panic is the news
		}
	}()
	last, err := t.prepare()
	returned = true
	if err != nil {
		return t.abandon(err)
	}
	if !t.claimEnd() {
		_, err := t.root.check()
		return err
	}
	return t.send(last)
}

func (t *transaction) send(last []dialects.Statement) (err error) {
	outcome := Unknown
	defer func() { t.finish(outcome, err) }()
	defer t.inner.Rollback() // does something only if a statement's callback panics
	if err = t.inner.Commit(t.ctx.Context, last...); err == nil {
		outcome = Committed
		return nil
	}
	if !errors.Is(err, ErrCommitUnknown) {
		outcome = RolledBack
	}
	return fmt.Errorf("txctx: commit: %w", err)
}

// prepare runs the BeforeCommit hooks and gathers the last statements.
func (t *transaction) prepare() ([]dialects.Statement, error) {
	for i := 0; ; i++ {
		hook, err := t.nextHook(i)
		if err != nil {
			return nil, err
		}
		if hook == nil {
			break
		}
		if err := hook(&t.ctx); err != nil {
			return nil, err
		}
	}
	last, err := t.flush()
	if err != nil {
		return nil, err
	}
	t.sending.Lock()
	defer t.sending.Unlock()
	t.mu.Lock()
	err, unwatched := t.root.refusal(), t.unwatched
	t.mu.Unlock()
	if err == nil && unwatched {
		err = t.probe(nil)
	}
	return last, err
}

// nextHook returns BeforeCommit hook i or, if there is none, closes the transaction to new work.
func (t *transaction) nextHook(i int) (func(context.Context) error, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if err := t.root.refusal(); err != nil {
		return nil, err
	}
	if t.top != &t.root {
		return nil, errors.New("txctx: cannot commit while a savepoint's function is still running")
	}
	if i < len(t.before) {
		return t.before[i], nil
	}
	t.phase = flushing
	return nil, nil
}

// claimEnd reports whether the caller is the one to end the transaction. If so, it must call finish.
func (t *transaction) claimEnd() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.phase == ending {
		return false
	}
	t.phase = ending
	t.finishing.Add(1)
	if t.failure == nil && t.inner != nil {
		t.failure = also(t.inner.Err(), t.contextErr())
	}
	return true
}

func (t *transaction) rollback(cause error) error {
	t.closeBracket()
	if !t.claimEnd() {
		return ErrFinished
	}
	if t.inner == nil {
		t.finishing.Done()
		return nil
	}
	err := t.inner.Rollback()
	t.mu.Lock()
	if errors.Is(t.failure, ErrCommitUnknown) {
		err = also(err, t.failure)
	}
	t.mu.Unlock()
	outcome := RolledBack
	if errors.Is(err, ErrCommitUnknown) {
		outcome = Unknown
	}
	t.finish(outcome, also(cause, err))
	return err
}

// finish tells participants, listeners and hooks, in that order, once the connection is released.
func (t *transaction) finish(outcome Outcome, cause error) {
	defer t.finishing.Done()
	t.mu.Lock()
	hooks, unwatch, exposed := t.after, t.unwatch, t.exposed
	t.before, t.after = nil, nil
	t.mu.Unlock()
	if unwatch != nil {
		unwatch()
	}
	if exposed {
		t.manager.exposed.Delete(t.sql)
	}
	if t.release != nil {
		t.release()
	}
	t.work.Lock()
	participants := t.participants
	t.participants = nil
	t.work.Unlock()
	if len(participants)+len(hooks)+len(t.manager.listeners) == 0 {
		return
	}

	ctx := Detach(context.WithoutCancel(t.ctx.Context))
	for _, p := range participants {
		contain(ctx, "participant", func() { p.Done(ctx, outcome) })
	}
	kinds := [...]listener.TxKind{Committed: listener.Commit, RolledBack: listener.Rollback, Unknown: listener.CommitUnknown}
	t.emit(ctx, kinds[outcome], 0, cause)
	for _, h := range hooks {
		if h.on == outcome || h.undone && outcome == Committed {
			contain(ctx, "hook", func() { h.fn(ctx) })
		}
	}
}
