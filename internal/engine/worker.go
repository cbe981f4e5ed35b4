package engine

import (
	"math/rand/v2"
	"time"
)

// maxBatchBytes bounds the payloads of one run.
const maxBatchBytes = 8 << 20

// work runs entries until the runner stops.
func (q *queue) work() {
	r := q.r
	r.mu.Lock()
	for !r.stopping {
		now := time.Now()
		run := q.next(now)
		if run == nil {
			q.idle++
			q.wakeUp.Wait()
			continue
		}
		q.kick()
		r.mu.Unlock()
		run.execute()
		r.mu.Lock()
	}
	q.spawned--
	r.mu.Unlock()
}

// next starts a run, if there is one to start.
func (q *queue) next(now time.Time) *Run {
	if len(q.ready)+len(q.suspects) == 0 || q.Batch != nil && !q.batchIsRipe(now) {
		return nil
	}
	run := &Run{queue: q, started: now}
	run.items = run.one[:0]
	if !q.takeSuspect(run, now) {
		q.takeReady(run, now)
	}
	if len(run.items) == 0 {
		return nil
	}
	run.ctx.values, run.ctx.deadline = q.r.base, now.Add(run.items[0].lane.Timeout)
	for _, it := range run.items {
		it.run = run
	}
	q.busy++
	q.inRuns += len(run.items)
	q.r.running++
	return run
}

// batchIsRipe holds a channel back while its sink rests or a batch may yet fill.
func (q *queue) batchIsRipe(now time.Time) bool {
	if q.breaker.streak > 0 && q.busy > 0 {
		return false // one call at a time finds out whether the sink is back
	}
	wait := q.breaker.restUntil.Sub(now)
	if len(q.ready) > 0 && q.active-q.inRuns < min(q.size, q.capacity()) && !q.r.draining {
		wait = max(wait, q.ready[0].heldAt.Add(q.Batch.Wait).Sub(now))
	}
	if wait > 0 {
		q.kickIn(wait)
	}
	return wait <= 0
}

// startable gives an item back unless it may start now.
func (q *queue) startable(it *item, now time.Time) bool {
	if !it.mayStart(now) {
		q.r.release(it)
		return false
	}
	return true
}

func (q *queue) takeSuspect(run *Run, now time.Time) bool {
	for len(q.suspects) > 0 && q.r.Pool.solo.CompareAndSwap(false, true) {
		if it := pop(&q.suspects); q.startable(it, now) {
			it.solo, run.solo, run.items = true, true, append(run.items, it)
			return true
		}
		q.r.Pool.solo.Store(false)
	}
	return false
}

func (q *queue) takeReady(run *Run, now time.Time) {
	size := q.size
	if q.breaker.streak >= probeStreak && len(q.ready) > 0 {
		// Bisecting found nothing that the sink takes. Try single records, of any key.
		i := rand.IntN(len(q.ready))
		size, q.ready[0], q.ready[i] = 1, q.ready[i], q.ready[0]
	}
	var bytes int64
	fits := func(it *item) bool {
		n := len(run.items)
		return n == 0 || n < size && it.split == run.items[0].split && (it.split == 0 || n < it.split) && bytes+it.Size <= maxBatchBytes
	}
	add := func(it *item) { run.items, bytes = append(run.items, it), bytes+it.Size }
	for len(q.ready) > 0 && fits(q.ready[0]) {
		it := pop(&q.ready)
		switch {
		case !q.startable(it, now):
		case it.suspect():
			if q.suspects = append(q.suspects, it); len(run.items) == 0 && q.takeSuspect(run, now) {
				return
			}
		default:
			add(it)
			for s := it.strand; s != nil && len(s.waiting) > 0; add(pop(&s.waiting)) {
				if next := s.waiting[0]; !fits(next) || next.suspect() || !next.mayStart(now) {
					break
				}
			}
		}
	}
}
