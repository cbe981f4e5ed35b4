package engine

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/jetoutbox/outbox/internal/store"
	"github.com/jetoutbox/outbox/listener"
)

// finish decides what becomes of a run's entries.
func (run *Run) finish(err error) {
	q, r, now := run.queue, run.queue.r, time.Now()
	v := run.judge(err)

	r.mu.Lock()
	q.busy--
	q.inRuns -= len(run.items)
	// Halving on the way down opens the prefetch up within a few fast runs.
	if took := now.Sub(run.started); took < q.took {
		q.took -= (q.took - took) / 2
	} else {
		q.took += (took - q.took) / 16
	}
	var reports []Report
	switch {
	case r.stopped:
	case run.committed:
		q.breaker.succeeded(run.started)
		for _, it := range run.items {
			r.deactivate(it)
			reports = r.completed(reports, it)
		}
	case err == nil:
		q.breaker.succeeded(run.started)
		for _, it := range run.items {
			r.complete(it)
		}
	case run.interrupted || errors.Is(err, errNotStarted) || q.Batch != nil && run.mayBeCommitted(err):
		for _, it := range run.items {
			r.release(it)
		}
	case q.Batch == nil:
		r.retry(run.items[0], v.retries[0], err)
	case v.named != nil:
		run.finishNamed(v)
	default:
		run.finishUnnamed(v, err, now)
	}
	run.offerNext()
	late := run.committed && err != nil
	if reports == nil && !late {
		r.endRun(q)
		r.mu.Unlock()
		return
	}
	r.mu.Unlock()

	if late {
		r.Logger.Warn("jetoutbox: an error came after the commit; the entry is finished", "name", run.items[0].Name, "error", err)
	}
	r.report(reports)
	r.mu.Lock()
	r.endRun(q)
	r.mu.Unlock()
}

// mayBeCommitted reports whether the COMMIT with the run's completion got no
// answer. Any other unknown outcome is the handler's own failure.
func (run *Run) mayBeCommitted(err error) bool {
	_, unanswered := errors.AsType[interface {
		error
		Unanswered()
	}](err)
	return unanswered && run.items[0].fenced
}

func (r *runner) endRun(q *queue) {
	r.running--
	r.Link.offerRoom(q)
	if q.wantsClaim() || r.draining && r.running == 0 {
		r.claimNow.raise()
	}
	if r.stopping {
		r.changed.raise()
	}
}

// offerNext moves the run's keys on.
func (run *Run) offerNext() {
	var last *strand
	for _, it := range run.items {
		if s := it.strand; s != nil && s != last {
			last, s.busy = s, false
			s.offer()
		}
	}
}

// verdict is a failure, worked out ahead of the lock: that calls the user's code.
type verdict struct {
	named  Named
	unsent bool
	// retries are by index. Without named there is one, for a lone entry.
	retries map[int]*store.Retry
	steer   steer
}

func (run *Run) judge(err error) (v verdict) {
	if err == nil {
		return v
	}
	v.retries, v.steer = map[int]*store.Retry{}, steering(err)
	if named, ok := errors.AsType[Named](err); ok && run.queue.Batch != nil {
		v.named = named
		_, v.unsent = errors.AsType[Unsent](err)
		for i, err := range named {
			v.retries[i] = run.items[i].retryFor(err)
		}
	} else if len(run.items) == 1 {
		it := run.items[0]
		retry := it.retryFor(err)
		if run.queue.Batch != nil && v.steer.kind == retryAfter && !retry.Dead {
			// It may be an outage after all, which short delays must not turn into dead letters.
			retry.Delay = max(retry.Delay, it.lane.Backoff(int(it.Attempts)+1))
		}
		v.retries[0] = retry
	}
	return v
}

// retryFor charges an entry with a failure.
func (it *item) retryFor(err error) *store.Retry {
	s := steering(err)
	retry := &store.Retry{ID: it.ID.Seq, Token: it.token, Delay: s.delay}
	if s.kind == snooze {
		return retry
	}
	attempt := int(it.Attempts) + 1
	// fmt survives an Error method that panics, as that of a nil pointer may.
	retry.Charged, retry.Error = true, store.CleanError(fmt.Sprint(err))
	switch {
	case s.kind == permanent || attempt >= it.lane.MaxAttempts:
		retry.Dead, retry.Delay = true, 0
	case s.kind == plain:
		retry.Delay = it.lane.Backoff(attempt)
	}
	it.remember(retry)
	return retry
}

// remember gives retry the entry's history, with this failure.
func (it *item) remember(retry *store.Retry) {
	at := time.UnixMicro(it.lane.queue.r.Store.HostClock()).UTC()
	retry.History = store.Remember(it.Errors, listener.Failure{At: at, Attempt: int(it.Attempts) + 1, Error: retry.Error, Fatal: retry.Dead})
}

// finishNamed handles a batch in which the sink said which records failed.
func (run *Run) finishNamed(v verdict) {
	q, r := run.queue, run.queue.r
	var again []*item
	var failed *strand
	delivered := false
	for i, it := range run.items {
		switch {
		case it.strand != nil && it.strand == failed:
			r.release(it)
		case v.named[i] != nil:
			failed = it.strand
			r.retry(it, v.retries[i], v.named[i])
		case run.usedTx || v.unsent:
			again = append(again, it) // or its writes were rolled back with the batch
		default:
			delivered = true
			r.complete(it)
		}
	}
	if delivered {
		q.breaker.succeeded(run.started)
	}
	q.putBack(again)
}

// putBack returns a run's items to the queue, to be sent again.
func (q *queue) putBack(items []*item) {
	for len(items) > 0 {
		s, n := items[0].strand, 1
		for s != nil && n < len(items) && items[n].strand == s {
			n++
		}
		for _, it := range items[:n] {
			it.run, it.fenced = nil, false
		}
		switch {
		case !q.open() || s != nil && s.closed || items[0].solo:
			for _, it := range items[:n] {
				q.r.release(it)
			}
		case s == nil:
			q.enqueue(items[0])
		default:
			s.waiting = slices.Concat(items[:n], s.waiting)
		}
		items = items[n:]
	}
}
