package engine

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/jetoutbox/outbox/internal/store"
	"github.com/jetoutbox/outbox/txctx"
)

// pace is the least time between two small batches of one kind. The first after
// a lull goes at once; under load, waiting this long saves most of the commits.
const pace = 4 * time.Millisecond

// paced is the pace after a batch of n. Only under a steady load is a batch of
// several, and there fewer and larger ones are worth a little more delay.
func paced(n int) time.Duration {
	return pace + min(time.Duration(max(n-2, 0))*time.Millisecond, 2*pace)
}

type runner struct {
	*Engine
	draining bool
	queues   []*queue
	lanes    map[string]*lane
	names    []string
	// lease is the shortest of the queues'.
	lease time.Duration
	// bornToken fences the entries that are inserted already leased.
	bornToken int64

	// base carries Run's values to handlers. hard bounds the runner's own
	// statements, and ends only when it has stopped.
	base, hard context.Context
	halt       context.CancelFunc
	// end makes the runner stop, for a Drain that is done or has failed.
	end context.CancelCauseFunc

	claimNow, settleNow, sweepNow, changed signal
	database, deaf                         trouble
	signer                                 signer
	loops, workers                         sync.WaitGroup

	// spread is how many keys and unordered entries the claim loop last dealt with.
	spread int

	mu sync.Mutex
	// items are all entries that we hold, by id.
	items   map[int64]*item
	strands map[int64]*strand
	// keys are the ordering keys whose front needs a look.
	keys     map[int64]struct{}
	settler  settler
	probes   probes
	witness  witness
	claiming bool
	running  int
	summary  Summary

	stopping, stopped bool
}

func (e *Engine) newRunner(ctx context.Context, queues []*Queue, draining bool) (*runner, error) {
	if err := e.Pool.Join(); err != nil {
		return nil, err
	}
	r := &runner{
		Engine: e, draining: draining, lease: time.Hour, bornToken: store.NewToken(),
		base:  context.WithoutCancel(txctx.Detach(ctx)),
		lanes: map[string]*lane{}, items: map[int64]*item{}, strands: map[int64]*strand{}, keys: map[int64]struct{}{},
		claimNow: newSignal(), settleNow: newSignal(), sweepNow: newSignal(), changed: newSignal(),
	}
	r.hard, r.halt = context.WithCancel(r.base)
	r.settler.round = make(chan struct{})
	for _, spec := range queues {
		q := newQueue(r, spec)
		r.queues, r.lease = append(r.queues, q), min(r.lease, q.Lease)
		for _, l := range q.lanes {
			r.lanes[l.Name], r.names = l, append(r.names, l.Name)
		}
	}
	return r, nil
}

// Run works the queues until ctx ends, and then stops gracefully.
func (e *Engine) Run(ctx context.Context, queues []*Queue) error {
	r, err := e.newRunner(ctx, queues, false)
	if err != nil {
		return err
	}
	e.running.Store(r)
	defer e.running.Store(nil)
	r.work(ctx, r.listen, r.sweepLoop)
	return nil
}

var errDrained = errors.New("drained")

// Drain works the queues until nothing is due.
func (e *Engine) Drain(ctx context.Context, queues []*Queue) (Summary, error) {
	r, err := e.newRunner(ctx, queues, true)
	if err != nil {
		return Summary{}, err
	}
	ctx, r.end = context.WithCancelCause(ctx)
	defer r.end(nil)
	if err := r.sweepAll(ctx); err != nil {
		r.end(err)
	}
	r.work(ctx)
	r.reportOutages()
	r.mu.Lock()
	defer r.mu.Unlock()
	if err := context.Cause(ctx); !errors.Is(err, errDrained) {
		return r.summary, err
	}
	return r.summary, nil
}

func (r *runner) work(ctx context.Context, more ...func()) {
	defer r.Pool.Leave()
	defer r.halt()
	if ctx.Err() != nil {
		r.mu.Lock()
		r.stopping, r.stopped = true, true
		r.mu.Unlock()
		return
	}
	for _, loop := range append(more, r.claimLoop, r.settleLoop, r.renewLoop, r.watchLoop, r.noteLoop) {
		r.loops.Go(loop)
	}
	<-ctx.Done()
	r.stop()
}

// statement bounds one piece of housekeeping, so that a stalled connection is
// given up. On SQLite a wait is only ever for the lock.
func (r *runner) statement(limit time.Duration) (context.Context, context.CancelFunc) {
	if r.Pool.singleWriter() {
		return r.hard, func() {}
	}
	return context.WithTimeout(r.hard, limit)
}

// errNothing is from housekeeping that had nothing to send, and so says nothing of the database.
var errNothing = errors.New("nothing to do")

// housekeep runs fn. If that fails it ends a Drain, and returns when to try again.
func (r *runner) housekeep(fn func(context.Context) error) (wait time.Duration) {
	ctx, cancel := r.statement(max(r.lease, 10*time.Second))
	defer cancel()
	err := fn(ctx)
	switch {
	case errors.Is(err, errNothing):
		return 0
	case err == nil:
		r.database.clear(r.Logger, "the database")
		return 0
	case r.hard.Err() != nil:
		return time.Second
	case r.draining:
		r.end(err)
	}
	return r.database.fail(r.Logger, "the database", err)
}
