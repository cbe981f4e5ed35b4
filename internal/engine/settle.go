package engine

import (
	"context"
	"slices"
	"time"

	"github.com/jetoutbox/outbox/internal/store"
)

// linger is how long completions that nothing waits for are gathered.
const linger = 40 * time.Millisecond

// settler is the results that wait to be written.
type settler struct {
	// done have succeeded, in order. returns go back to the table.
	done, returns []*item
	// retains are unique keys whose retention is to start, with the tries so far.
	retains map[int64]int
	// urgent counts the keys that wait for a result. hurry: a handler does.
	urgent         int
	hurry, writing bool
	// stuck is how many of done wait for a lock.
	stuck int
	// round is closed, and replaced, whenever completions have been written.
	round chan struct{}
}

func (s *settler) pending() int { return len(s.done) - s.stuck + len(s.returns) }

func (s *settler) idle() bool { return !s.writing && len(s.done)+len(s.returns)+len(s.retains) == 0 }

// complete records a success in the next batch.
func (r *runner) complete(it *item) {
	r.deactivate(it)
	s := &r.settler
	s.done = append(s.done, it)
	if it.strand != nil {
		it.strand.succeeded(it)
	}
	urgent := it.solo || it.strand != nil && len(it.strand.waiting) == 0
	if urgent {
		s.urgent++
	}
	if s.pending() == 1 || s.pending() == r.Store.MaxRows() || urgent && s.urgent == 1 || it.lane.queue.backlogged() {
		r.settleNow.raise()
	}
	s.hurry = s.hurry || it.lane.queue.backlogged()
}

// backlogged reports whether unwritten results are what keeps the queue from claiming.
func (q *queue) backlogged() bool { return q.active == 0 && q.held >= q.capacity() }

// release gives an entry back at no cost to it.
func (r *runner) release(it *item) {
	var retry *store.Retry
	if it.solo {
		retry = &store.Retry{ID: it.ID.Seq, Token: it.token} // takes the start mark back
	}
	r.retry(it, retry, nil)
}

func (r *runner) retry(it *item, retry *store.Retry, err error) {
	r.deactivate(it)
	it.returning, it.retry, it.err = true, retry, err
	r.settler.returns, r.settler.urgent = append(r.settler.returns, it), max(r.settler.urgent, 1)
	r.settleNow.raise()
	if it.strand != nil && !it.strand.closed {
		r.closeStrand(it.strand)
	}
}

// settleLoop writes results in batches, and keeps at it through an outage.
func (r *runner) settleLoop() {
	var last time.Time
	for {
		if wait := r.untilSettle(last); wait > 0 {
			if !sleep(r.hard, wait, r.settleNow) {
				return
			}
			continue
		}
		last = time.Now()
		wait := max(r.housekeep(r.writeDone), r.housekeep(r.writeReturns), r.housekeep(r.writeRetains))
		r.mu.Lock()
		r.settler.writing = false
		r.mu.Unlock()
		r.changed.raise()
		if r.draining {
			r.claimNow.raise()
		}
		if !sleep(r.hard, wait, nil) {
			return
		}
	}
}

// untilSettle returns how long to wait; if not at all, the writing has begun.
func (r *runner) untilSettle(last time.Time) time.Duration {
	r.mu.Lock()
	defer r.mu.Unlock()
	s, gap := &r.settler, linger
	switch {
	case s.idle():
		return time.Hour
	case s.hurry || s.pending() >= r.Store.MaxRows():
		gap = 0
	case len(s.done) > s.stuck && (r.draining || r.stopping) && r.running == 0:
		gap = 0
	case r.draining || r.stopping:
		gap = pace
	case s.urgent > 0:
		gap = paced(s.urgent)
	}
	wait := time.Until(last.Add(gap))
	if wait <= 0 {
		s.writing, s.urgent, s.hurry = true, 0, false
	}
	return wait
}

// lockedRetry is when a completion that met a locked row is tried again.
const lockedRetry = 50 * time.Millisecond

// nextDone takes a batch of successes. One whose row was locked stays, with the rest of its key.
func (r *runner) nextDone() (batch []*item) {
	r.mu.Lock()
	defer r.mu.Unlock()
	s, now := &r.settler, time.Now()
	var held map[*strand]bool
	s.done = slices.DeleteFunc(s.done, func(it *item) bool {
		switch {
		case it.lost || it.strand != nil && it.strand.broken:
			if it.strand != nil {
				pop(&it.strand.uncompleted)
			}
			it.returning, s.returns = true, append(s.returns, it)
			s.endRound()
		case len(batch) == 2*r.Store.MaxRows() || held[it.strand]:
			return false
		case now.Before(it.lockedUntil):
			if it.strand != nil {
				if held == nil {
					held = map[*strand]bool{}
				}
				held[it.strand] = true
			}
			return false
		default:
			batch = append(batch, it)
		}
		return true
	})
	s.stuck = 0
	if len(batch) < 2*r.Store.MaxRows() {
		s.stuck = len(s.done)
	}
	return batch
}

func (s *settler) endRound() {
	close(s.round)
	s.round = make(chan struct{})
}

// writeDone completes a batch, all or none, so that a key's entries go only as a prefix.
func (r *runner) writeDone(ctx context.Context) (err error) {
	batch := r.nextDone()
	var missed []int64
	switch {
	case len(batch) == 0:
		return errNothing
	case r.Link != nil:
		batch, err = r.completeLinked(ctx, batch)
	default:
		now := time.Now()
		missed, err = r.Store.Complete(ctx, heldOf(batch), slices.ContainsFunc(batch, func(it *item) bool { return it.contended(now) }))
	}
	if err != nil || missed != nil {
		if lost, ownErr := r.findLost(ctx, nil, batch, nil); ownErr == nil && lost > 0 {
			err = nil
		}
		locked, _ := partition(batch, missed)
		r.mu.Lock()
		defer r.mu.Unlock()
		for _, it := range locked {
			it.lockedUntil = time.Now().Add(lockedRetry)
		}
		r.settler.done, r.settler.hurry = append(batch, r.settler.done...), true
		r.settler.endRound()
		return err
	}
	var reports []Report
	r.mu.Lock()
	for _, it := range batch {
		if it.strand != nil {
			pop(&it.strand.uncompleted)
		}
		reports = r.completed(reports, it)
	}
	r.settler.endRound()
	r.mu.Unlock()
	r.report(reports)
	return nil
}

// completed notes a committed success.
func (r *runner) completed(reports []Report, it *item) []Report {
	r.summary.Succeeded++
	r.retain(it)
	r.forget(it)
	if r.Settled == nil {
		return reports
	}
	row := *it.Row
	row.Attempts++
	return append(reports, Report{Row: &row, Queue: it.lane.queue.Name, Result: Succeeded})
}

func (r *runner) retain(it *item) {
	if it.UniqueKey == "" || r.Link != nil {
		return
	}
	s := &r.settler
	if s.retains == nil {
		s.retains = map[int64]int{}
	}
	if s.idle() {
		r.settleNow.raise()
	}
	s.retains[it.UniqueHash()] = 0
}

// retainTries bounds the wait for a locked key; the sweep gets it later.
const retainTries = 25

func (r *runner) writeRetains(ctx context.Context) error {
	r.mu.Lock()
	tries := r.settler.retains
	r.settler.retains = nil
	r.mu.Unlock()
	if len(tries) == 0 {
		return errNothing
	}
	hashes := make([]int64, 0, len(tries))
	for hash := range tries {
		hashes = append(hashes, hash)
	}
	done, err := r.Store.Retain(ctx, hashes)
	if err == nil {
		for _, hash := range done {
			delete(tries, hash)
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for hash, n := range tries {
		if n < retainTries {
			if r.settler.retains == nil {
				r.settler.retains = map[int64]int{}
			}
			r.settler.retains[hash] = n + 1
		}
	}
	return err
}
