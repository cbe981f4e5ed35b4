package txctx

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/jetoutbox/outbox/listener"
)

type savepoint struct {
	Tx
	name          string
	marks         map[string]int
	before, after int // how many hooks there were
}

// RunTx calls fn in a savepoint. If fn fails or panics, its statements, hooks
// and buffered work are undone and the transaction goes on.
//
// Savepoints nest but cannot overlap: while one is open, all that is done in
// the transaction is part of it, and a savepoint beside it is refused.
func (tx *Tx) RunTx(ctx context.Context, fn func(context.Context, *Tx) error) (err error) {
	t := tx.t
	if err := ctx.Err(); err != nil {
		return err
	}
	if _, err := tx.use(ctx); err != nil {
		return err
	}
	sp, err := tx.openSavepoint(ctx)
	if err != nil {
		return err
	}
	t.emit(ctx, listener.Savepoint, sp.depth, nil)
	err = errInterrupted
	defer func() {
		kind := listener.SavepointRelease
		if err = sp.close(err); err != nil {
			kind = listener.SavepointRollback
		}
		t.emit(ctx, kind, sp.depth, err)
	}()
	if err := fn(With(ctx, &sp.Tx), &sp.Tx); err != nil {
		return err
	}
	return ctx.Err()
}

func (tx *Tx) openSavepoint(ctx context.Context) (*savepoint, error) {
	t := tx.t
	inContext, _ := t.manager.From(ctx)
	t.work.Lock()
	defer t.work.Unlock()

	t.mu.Lock()
	err := tx.refuseWork()
	if err == nil && tx.innermost() != t.top && (inContext == nil || inContext.t != t || inContext.innermost() != t.top) {
		err = errors.New("txctx: another savepoint is open in this transaction: nest through the context or Tx " +
			"that its function was given, and do not open savepoints from several goroutines")
	}
	sp := &savepoint{Tx: Tx{t: t, parent: t.top, depth: t.top.depth + 1}, before: len(t.before), after: len(t.after)}
	t.mu.Unlock()
	if err != nil {
		return nil, err
	}

	sp.name = "txctx_" + strconv.Itoa(sp.depth)
	if tx.Adopted() { // it may have been adopted twice, and MySQL forgets a savepoint whose name is reused
		sp.name += "_" + strconv.FormatUint(t.manager.lastID.Add(1), 10)
	}
	if err := t.control("SAVEPOINT " + sp.name); err != nil {
		return nil, fmt.Errorf("txctx: making a savepoint: %w", err)
	}
	sp.marks = make(map[string]int, len(t.participants))
	for _, p := range t.participants {
		sp.marks[p.key] = p.Mark()
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.top = &sp.Tx
	return sp, nil
}

// close releases the savepoint if err is nil, and otherwise or failing that rolls it back.
func (sp *savepoint) close(err error) error {
	t := sp.t
	t.work.Lock()
	defer t.work.Unlock()
	t.mu.Lock()
	discarded, overlapped := sp.discarded(), t.top != &sp.Tx
	t.mu.Unlock()
	if discarded {
		return also(err, ErrFinished)
	}
	if overlapped {
		err = also(err, errors.New("txctx: a savepoint's function returned while one nested in it was still running"))
	}
	if err == nil {
		if err = t.control("RELEASE SAVEPOINT " + sp.name); err == nil {
			t.mu.Lock()
			defer t.mu.Unlock()
			sp.closed, t.top = true, sp.parent
			return nil
		}
		err = fmt.Errorf("txctx: releasing a savepoint: %w", err)
	}
	sp.undo(err)
	return err
}

func (sp *savepoint) undo(cause error) {
	t := sp.t
	err := t.control("ROLLBACK TO SAVEPOINT " + sp.name)
	if err == nil {
		err = t.control("RELEASE SAVEPOINT " + sp.name)
	}
	if err != nil {
		if _, refusal := t.root.check(); refusal == nil {
			_ = t.fail(fmt.Errorf("%w: a savepoint could not be rolled back: %w", ErrAborted, also(err, cause)))
		}
	}
	for _, p := range t.participants {
		p.Cut(sp.marks[p.key])
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	sp.closed, sp.undone, t.top = true, true, sp.parent
	if t.phase == ending {
		return
	}
	t.before = t.before[:sp.before]
	kept := slices.DeleteFunc(t.after[sp.after:], func(h afterHook) bool { return h.on == Committed })
	for i := range kept {
		kept[i].undone = true
	}
	t.after = t.after[:sp.after+len(kept)]
}

// innermost skips the savepoints that have ended. It needs mu.
func (tx *Tx) innermost() *Tx {
	for tx.closed {
		tx = tx.parent
	}
	return tx
}

// discarded reports whether tx is, or is in, a savepoint that was rolled back. It needs mu.
func (tx *Tx) discarded() bool {
	return tx.undone || tx.parent != nil && tx.parent.discarded()
}

// control runs a savepoint statement, whatever has become of the savepoint's own context.
func (t *transaction) control(query string) error {
	_, err := t.root.exec(t.ctx.Context, 0, query, nil)
	return err
}
