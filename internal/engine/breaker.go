package engine

import (
	"slices"
	"time"

	"github.com/jetoutbox/outbox/internal/store"
)

const (
	// probeStreak is the number of failed calls in a row that bisecting a batch can explain.
	probeStreak = 10
	maxRest     = 3 * time.Second
	// maxAskedRest bounds what a destination can ask for.
	maxAskedRest = time.Hour
)

// breaker tells a sink that is down from a record that it cannot take.
type breaker struct {
	// streak counts failed calls since the last success.
	streak    int
	restUntil time.Time
	// lastSuccess is when the latest call that succeeded began.
	lastSuccess time.Time
	// cause is set once a batch has failed that had no suspect record in it.
	cause   error
	trouble trouble
}

func (b *breaker) succeeded(started time.Time) {
	b.streak, b.cause = 0, nil
	if started.After(b.lastSuccess) {
		b.lastSuccess = started
	}
}

// suspects reports whether the record has been charged before, or the sink has taken others since it failed.
func (b *breaker) suspects(it *item) bool {
	return it.Attempts > 0 || !it.failedAt.IsZero() && b.lastSuccess.After(it.failedAt)
}

// finishUnnamed handles a batch that failed as a whole.
func (run *Run) finishUnnamed(v verdict, err error, now time.Time) {
	q, r, b := run.queue, run.queue.r, &run.queue.breaker
	first, alone := run.items[0], len(run.items) == 1
	for _, it := range run.items {
		if it.failedAt.IsZero() {
			if it.failedAt = now; len(it.Errors) > 0 {
				it.failedAt = r.firstFailure(it, now)
			}
		}
	}
	halve, blamed := true, false
	switch v.steer.kind {
	case permanent:
		blamed = true
	case plain:
		blamed = slices.ContainsFunc(run.items, b.suspects)
	case retryAfter:
		// A sink that asks for a rest is believed, until it keeps asking for these records only.
		halve = slices.ContainsFunc(run.items, b.suspects)
		blamed = halve
	case snooze:
		halve = false
	}
	if halve {
		for _, it := range run.items {
			it.split = (len(run.items) + 1) / 2
		}
	}
	if !blamed {
		b.cause = err
	}
	if alone && (v.steer.kind == permanent || b.cause == nil) {
		b.streak = 0
		r.retry(first, v.retries[0], err)
		return
	}
	if b.cause != nil && v.steer.kind != permanent || v.steer.kind == retryAfter {
		run.rest(v.steer, now)
	}
	if alone && v.steer.kind != snooze {
		// It rests in the table, behind the others, where an operator can see why and discard it.
		retry := v.retries[0]
		retry.Charged, retry.Delay = false, max(b.restUntil.Sub(now), 0)
		if retry.Dead = now.Sub(first.failedAt) > q.Batch.MaxAge; retry.Dead {
			retry.Delay = 0
		}
		first.remember(retry)
		r.retry(first, retry, err)
	} else {
		q.putBack(run.items)
	}
	if r.draining && (v.steer.kind == retryAfter || v.steer.kind == snooze || alone && (q.active == 0 || b.streak > probeStreak)) {
		r.summary.Failed += q.active - q.inRuns
		q.givenUp = true
		q.releaseWaiting()
	}
}

// rest backs the whole channel off.
func (run *Run) rest(s steer, now time.Time) {
	q, b := run.queue, &run.queue.breaker
	b.streak++
	rest := max(min(s.delay, maxAskedRest), doubled(2*time.Millisecond, b.streak, maxRest))
	if until := now.Add(rest); until.After(b.restUntil) && !q.r.draining {
		b.restUntil = until
	}
}

// firstFailure is when an entry first failed, by our clock.
func (r *runner) firstFailure(it *item, now time.Time) time.Time {
	history := store.SinceRetry(store.History(it.Errors))
	if len(history) == 0 {
		return now
	}
	return now.Add(-time.UnixMicro(r.Store.HostClock()).Sub(history[0].At))
}

// reportOutages tells why a Drain left a channel's records, as their failures are not logged one by one.
func (r *runner) reportOutages() {
	for _, q := range r.queues {
		r.mu.Lock()
		givenUp, cause := q.givenUp, q.breaker.cause
		r.mu.Unlock()
		if givenUp && cause != nil {
			r.Logger.Warn("jetoutbox: publishing to "+q.Name+" failed; its records stay stored", "error", cause)
		}
	}
}
