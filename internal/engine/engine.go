// Package engine works the entries of one table: it claims them, keeps their
// leases, runs them in order and records the results. A task is a queue's lane
// whose handler takes one entry; a channel is a queue whose handler takes many.
//
// A runner exists for one call of Run or Drain. One mutex guards all its state
// and is never held across a statement or a call into the user's code. Its
// goroutines are the workers and one loop each in claim.go, settle.go, renew.go,
// watch.go, sweep.go and wake.go.
package engine

import (
	"context"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/jetoutbox/outbox/internal/store"
)

// Config is complete: the caller has applied the defaults.
type Config struct {
	Store  *store.Store
	Pool   *Pool
	WakeUp WakeUp
	Logger *slog.Logger
	Table  string
	// PollBatch is the most entries that one claim takes.
	PollBatch   int
	Poll, Grace time.Duration
	// Scheduled and Settled, if set, hear of what has been committed.
	Scheduled func(context.Context, *store.Draft)
	Settled   func(context.Context, Report)
	// Link is set for an engine whose entries stand for rows of another table.
	Link *Link
}

// Queue is a set of lanes that share workers.
type Queue struct {
	Name    string
	Workers int
	Lease   time.Duration
	// Capacity is the most entries held in memory; 0 leaves it to the engine.
	Capacity int
	// Batch is set for a channel.
	Batch *Batching
	Lanes []*Lane
}

// Batching is how a channel groups its entries.
type Batching struct {
	Size int
	Wait time.Duration
	// MaxAge ends an entry that has kept failing, uncharged, for this long.
	MaxAge time.Duration
}

// Lane is the entries of one name, and how to run them.
type Lane struct {
	Name        string
	Handle      func(context.Context, *Run) error
	MaxAttempts int
	Backoff     func(attempt int) time.Duration
	Timeout     time.Duration
}

// Result is how a run ended for one entry.
type Result int

// The results.
const (
	Succeeded Result = iota
	Failed
	Dead
)

// Report tells of a recorded result. The row's attempts and errors include it.
type Report struct {
	Row    *store.Row
	Queue  string
	Result Result
	Err    error
	// outage: the sink is down, which is logged once rather than for each entry.
	outage bool
}

// Summary counts the results of a Drain.
type Summary struct{ Succeeded, Failed, Dead int }

// Engine is one table's workers, and the writer of its new entries.
type Engine struct {
	Config
	key       string
	running   atomic.Pointer[runner]
	announcer announcer
}

// New returns an engine that is not yet running.
func New(config Config) *Engine {
	e := &Engine{Config: config}
	// Participants are flushed in key order, so all writers lock tables in one order.
	e.key = config.Table + " " + config.Pool.nextName()
	e.announcer.engine = e
	return e
}

// Status is a snapshot of a running engine.
type Status struct {
	Running bool
	// WakeUp is why wake-ups do not arrive or leave, or nil.
	WakeUp error
	Queues []QueueStatus
}

// QueueStatus is a snapshot of one queue in this process.
type QueueStatus struct {
	Name string
	// Held entries are running or about to. At Limit, new ones wait in the table.
	Held, Limit int
	Paused      bool
	// Down is the error of a sink that is being backed off.
	Down error
}

// Status returns what this process is doing, without asking the database.
func (e *Engine) Status() Status {
	r := e.running.Load()
	if r == nil {
		return Status{WakeUp: e.announcer.trouble.current()}
	}
	status := Status{Running: true, WakeUp: r.deaf.current()}
	if status.WakeUp == nil {
		status.WakeUp = e.announcer.trouble.current()
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, q := range r.queues {
		status.Queues = append(status.Queues, QueueStatus{q.Name, q.active, q.limit(), q.paused, q.breaker.cause})
	}
	return status
}

// signal is a wake-up call for one goroutine. Calls that pile up count as one.
type signal chan struct{}

func newSignal() signal { return make(signal, 1) }

func (s signal) raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// sleep waits for d or for s, which may be nil. It reports whether ctx is still live.
func sleep(ctx context.Context, d time.Duration, s <-chan struct{}) bool {
	if d > 0 {
		timer := time.NewTimer(d)
		defer timer.Stop()
		select {
		case <-ctx.Done():
		case <-timer.C:
		case <-s:
		}
	}
	return ctx.Err() == nil
}

// doubled returns base doubled n times, up to limit.
func doubled(base time.Duration, n int, limit time.Duration) time.Duration {
	return min(base<<min(n, 20), limit)
}
