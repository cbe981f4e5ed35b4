package engine

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"time"

	"github.com/jetoutbox/outbox/dialects"
	"github.com/jetoutbox/outbox/internal/store"
	"github.com/jetoutbox/outbox/txctx"
)

var errLeaseLost = errors.New("jetoutbox: this process no longer holds the entry")

// Run is one call of a lane's handler.
type Run struct {
	queue   *queue
	items   []*item
	one     [1]*item
	solo    bool
	started time.Time
	ctx     runContext

	// These are guarded by the runner's mutex, as a middleware may leave the
	// handler running on another goroutine.
	interrupted, overdue bool
	usedTx, committed    bool
}

// Len is the number of entries.
func (run *Run) Len() int { return len(run.items) }

// Row returns an entry. Those of one ordering key are in order.
func (run *Run) Row(i int) *store.Row { return run.items[i].Row }

// Recovered reports whether an entry was found by a poll, or after a lost lease.
func (run *Run) Recovered(i int) bool { return run.items[i].recovered }

// Transact calls fn with a transaction that begins on first use. If it does
// begin, the entries are completed in it.
func (run *Run) Transact(ctx context.Context, fn func(context.Context, *txctx.Tx) error) error {
	r := run.queue.r
	begun, err := r.Pool.txm.RunLazy(ctx, txctx.Lazy{Acquire: run.acquire, Last: run.completion}, fn)
	if begun {
		r.mu.Lock()
		run.usedTx, run.committed = true, run.committed || err == nil
		r.mu.Unlock()
	}
	return err
}

// acquire first waits for the entries' predecessors to be completed: were this
// transaction to commit ahead of them, a crash would replay them out of order.
func (run *Run) acquire(ctx context.Context) (func(), error) {
	r := run.queue.r
	defer run.ctx.pause()()
	for {
		r.mu.Lock()
		lost, behind := false, false
		for _, it := range run.items {
			lost = lost || it.lost || it.run != run || run.committed || it.strand != nil && it.strand.broken
			behind = behind || it.strand != nil && len(it.strand.uncompleted) > 0
		}
		run.interrupted = run.interrupted || lost // whatever follows is not the entry's fault
		round := r.settler.round
		r.settler.hurry = r.settler.hurry || behind
		r.mu.Unlock()
		switch {
		case lost:
			return nil, errLeaseLost
		case !behind:
			return run.queue.gate.Acquire(ctx)
		}
		r.settleNow.raise()
		select {
		case <-round:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

func (run *Run) completion() []dialects.Statement {
	r := run.queue.r
	var held store.Held
	r.mu.Lock()
	for _, it := range run.items {
		it.fenced = true
		held.Add(it.ID.Seq, it.token)
		if it.lost {
			// Alone it fails the fence; a neighbour's token might be its new one.
			held = store.Held{IDs: []int64{it.ID.Seq}, Tokens: []int64{it.token}}
			break
		}
	}
	r.mu.Unlock()
	return append(r.Link.finishing(run.items), r.Store.Completion(held)...)
}

// execute calls the handler and acts on its result, however it ends.
func (run *Run) execute() {
	var err error
	returned := false
	defer func() {
		if !returned {
			if value := recover(); value != nil {
				err = PanicError(value)
			} else {
				err = errors.New("the handler called runtime.Goexit")
				defer run.queue.replaceWorker()
			}
		}
		if err != nil && run.ctx.timedOut() {
			err = fmt.Errorf("timed out after %v: %w", run.items[0].lane.Timeout, err)
		}
		run.ctx.cancel()
		run.finish(err)
	}()
	if err = run.prepare(); err == nil {
		err = run.items[0].lane.Handle(&run.ctx, run)
	}
	returned = true
}

// PanicError turns a recovered value into an error with the stack. Call it in the deferred function.
func PanicError(value any) error { return fmt.Errorf("panic: %v\n\n%s", value, debug.Stack()) }

func (q *queue) replaceWorker() {
	q.r.mu.Lock()
	defer q.r.mu.Unlock()
	q.spawned--
	q.kick()
}

// errNotStarted gives a run's entries back: the trouble is ours, not theirs.
var errNotStarted = errors.New("not started")

// prepare loads large payloads and marks a suspect's start.
func (run *Run) prepare() error {
	r := run.queue.r
	var unloaded []int64
	for _, it := range run.items {
		if it.Payload == nil {
			unloaded = append(unloaded, it.ID.Seq)
		}
	}
	if unloaded == nil && !run.solo {
		return nil
	}
	first := run.items[0]
	if first.Crashes >= fatalCrashes {
		return Permanent(fmt.Errorf("the process ended %d times while running this entry", first.Crashes))
	}
	defer run.ctx.pause()()
	release, err := run.queue.gate.Acquire(&run.ctx)
	if err != nil {
		return errNotStarted
	}
	defer release()
	ready := true
	wait := r.housekeep(func(ctx context.Context) (err error) {
		if unloaded != nil {
			if ready, err = run.load(ctx, unloaded); err != nil || !ready {
				return err
			}
		}
		if run.solo {
			ready, err = r.Store.MarkStart(ctx, first.ID.Seq, first.token)
		}
		return err
	})
	if wait > 0 || !ready || !run.stillHeld() {
		sleep(&run.ctx, wait, nil)
		return errNotStarted
	}
	return nil
}

// stillHeld checks the leases again, as the database may have been slow to answer.
func (run *Run) stillHeld() bool {
	r, now := run.queue.r, time.Now()
	r.mu.Lock()
	defer r.mu.Unlock()
	return !slices.ContainsFunc(run.items, func(it *item) bool { return !it.mayStart(now) })
}

func (run *Run) load(ctx context.Context, ids []int64) (all bool, err error) {
	payloads, err := run.queue.r.Store.Load(ctx, ids)
	if err != nil {
		return false, err
	}
	for _, it := range run.items {
		if it.Payload == nil {
			it.Payload = payloads[it.ID.Seq]
		}
	}
	return len(payloads) == len(ids), nil
}
