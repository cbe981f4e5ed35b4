package engine

import (
	"slices"
	"time"
)

// stale is how long an entry may wait here before others get a chance at it.
const stale = 2 * time.Second

// watchLoop does what depends on time alone. It sends no statement, so it goes
// on while the database does not answer.
func (r *runner) watchLoop() {
	tick := min(r.lease/10, stale/4)
	for sleep(r.hard, tick, nil) {
		now := time.Now()
		r.mu.Lock()
		overdue := r.watchRuns(now, tick)
		down := make([]error, len(r.queues))
		for i, q := range r.queues {
			q.shed(now)
			q.kick() // another outbox's suspect may have ended
			if q.breaker.streak >= probeStreak {
				down[i] = q.breaker.cause
			}
		}
		r.mu.Unlock()

		for _, it := range overdue {
			r.Logger.Warn("jetoutbox: a handler ignores its timeout", "id", it.ID.String(), "name", it.Name)
		}
		for i, q := range r.queues {
			if what := "publishing to " + q.Name; down[i] != nil {
				q.breaker.trouble.fail(r.Logger, what, down[i])
			} else {
				q.breaker.trouble.clear(r.Logger, what)
			}
		}
	}
}

// watchRuns cancels handlers whose lease may be about to pass to another process.
func (r *runner) watchRuns(now time.Time, tick time.Duration) (overdue []*item) {
	for _, it := range r.items {
		run := it.run
		if run == nil || it.fenced {
			continue
		}
		// On SQLite, what stalls our renewal stalls the other's claim too.
		if !it.heldUntil(now.Add(tick)) && !r.Pool.singleWriter() {
			it.interrupt()
		}
		if deadline, _ := run.ctx.Deadline(); now.Sub(deadline) > stale && run.ctx.timedOut() && !run.overdue {
			run.overdue, overdue = true, append(overdue, it)
		}
		if s := it.strand; s != nil && now.Sub(run.started) > stale && len(s.waiting) > run.queue.size {
			r.closeStrand(s) // its followers use up room that other keys could
		}
	}
	return overdue
}

// shed gives back what was fetched ahead for handlers that have since slowed down.
func (q *queue) shed(now time.Time) {
	keep := q.Workers * q.size
	if len(q.ready) <= keep || now.Sub(q.ready[0].heldAt) < stale {
		return
	}
	q.took = max(q.took, horizon)
	keep += q.ahead(q.Workers)
	if len(q.ready) <= keep {
		return
	}
	excess := slices.Clone(q.ready[keep:])
	q.ready = slices.Delete(q.ready, keep, len(q.ready))
	for _, it := range excess {
		q.r.release(it)
	}
}
