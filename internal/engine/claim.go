package engine

import (
	"context"
	"math"
	"time"

	"github.com/jetoutbox/outbox/internal/store"
)

// smallBatch is the size below which batches are paced.
const smallBatch = 200

// claimLoop is the only goroutine that claims from the table.
func (r *runner) claimLoop() {
	for r.hard.Err() == nil {
		// Claims go first, as a wake-up asks for both and somebody waits for the claim.
		started := time.Now()
		worked, rows, wait := r.claimRound()
		r.mu.Lock()
		probe := !r.stopping && (!time.Now().Before(r.probes.at) || r.draining && r.idle())
		r.mu.Unlock()
		if probe {
			if wait = max(wait, r.housekeep(r.probe)); wait == 0 && !worked {
				continue
			}
		}
		switch {
		case wait > 0:
			sleep(r.hard, wait, nil)
		case !worked:
			sleep(r.hard, r.untilNextClaim(), r.claimNow)
		case rows < smallBatch && !r.draining:
			sleep(r.hard, paced(r.spread)-time.Since(started), nil)
		}
	}
}

// idle reports whether only the table can give us more to do.
func (r *runner) idle() bool {
	for _, q := range r.queues {
		for _, l := range q.lanes {
			if l.due && q.open() {
				return false
			}
		}
	}
	return len(r.items) == 0 && r.running == 0 && r.recorded() && r.probes.futile == 0
}

func (r *runner) untilNextClaim() time.Duration {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case r.stopping:
		return time.Hour
	case r.draining && r.idle():
		return 0
	}
	next := r.probes.at
	for _, l := range r.lanes {
		if !l.nextAt.IsZero() && l.nextAt.Before(next) {
			next = l.nextAt
		}
	}
	return time.Until(next)
}

// claim is one statement's worth of claiming.
type claim struct {
	lane  *lane
	from  store.Cursor
	limit int
	// polled is the lane's flag as it was when the claim began.
	polled bool
}

// claimRound claims once for each queue that has room, and sees to ordering keys.
func (r *runner) claimRound() (worked bool, rows int, wait time.Duration) {
	var ordered []*item
	for _, q := range r.queues {
		c, ok := r.planClaim(q)
		if !ok {
			continue
		}
		worked = true
		wait = r.housekeep(func(ctx context.Context) error {
			items, n, err := r.claim(ctx, c)
			ordered, rows = append(ordered, items...), rows+n
			return err
		})
		if wait > 0 {
			break
		}
	}
	fronts := r.planFronts(ordered)
	r.spread = rows - len(ordered) + len(fronts)
	if len(fronts) > 0 {
		worked = true
		wait = max(wait, r.housekeep(func(ctx context.Context) error {
			n, err := r.extend(ctx, fronts)
			rows += n
			return err
		}))
	}
	r.mu.Lock()
	r.claiming = false
	r.mu.Unlock()
	r.changed.raise()
	return worked, rows, wait
}

// planClaim picks the queue's next due lane, in turn, if the queue has room.
func (r *runner) planClaim(q *queue) (claim, bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	now := time.Now()
	var next *lane
	due, first := 0, q.turn
	for i := range q.lanes {
		l := q.lanes[(first+i)%len(q.lanes)]
		if !l.nextAt.IsZero() && !now.Before(l.nextAt) {
			l.nextAt = time.Time{}
			l.markDue(l.nextRunAt, false)
			r.probes.soon() // for the one after it
		}
		if l.due {
			if due++; next == nil {
				next = l
			}
		}
	}
	if next == nil || r.probes.surveyedAt.IsZero() || !q.worthClaiming() { // the first probe tells of pauses
		r.setBacklog(q, next != nil && !r.probes.surveyedAt.IsZero())
		return claim{}, false
	}
	for q.lanes[q.turn%len(q.lanes)] != next {
		q.turn++
	}
	q.turn++
	next.due, r.claiming = false, true
	// Rows that turn out to be behind their key use no room, so a claim may ask for more.
	limit := max((q.room()+due-1)/due, min(q.parking, q.capacity()-q.held-q.reserved))
	return claim{next, next.cursor, min(limit, r.PollBatch, r.Store.MaxRows()), next.polled}, true
}

// setBacklog also calls for help when a backlog begins.
func (r *runner) setBacklog(q *queue, backlog bool) {
	if backlog && !q.backlog && q.open() {
		for _, l := range q.lanes {
			if l.due {
				r.announcer.announce(l.Name)
			}
		}
	}
	q.backlog = backlog
}

// claim takes rows on, and returns the ordered ones, which must first be placed in their keys.
func (r *runner) claim(ctx context.Context, c claim) (ordered []*item, n int, err error) {
	l, q := c.lane, c.lane.queue
	r.sign(ctx)
	lease, leasedAt := r.newLease(q), time.Now()
	rows, err := r.Store.Claim(ctx, lease, l.Name, c.from, c.limit)

	r.mu.Lock()
	defer r.mu.Unlock()
	if err != nil {
		l.markDue(c.from.RunAt, c.polled)
		return nil, 0, err
	}
	r.witness.saw(r.Store)
	now := time.Now()
	q.parking = 0
	for _, row := range rows {
		it := r.hold(row, l, lease.Token, leasedAt, now)
		it.recovered = c.polled || row.Losses > 0
		switch {
		case row.OrderKey != "":
			ordered = append(ordered, it)
		case q.open():
			q.enqueue(it)
		default:
			r.release(it)
		}
	}
	q.kick()
	if len(rows) == c.limit {
		last := rows[len(rows)-1]
		l.due, l.polled, l.cursor = true, c.polled, store.Cursor{RunAt: last.RunAt, Seq: last.ID.Seq}
		r.setBacklog(q, true)
	} else if l.probed {
		// Due rows hide the lane's next delayed one, and any that were locked just now.
		l.probed = false
		r.probes.by(now.Add(doubled(probeGap, r.probes.futile, r.pollInterval())))
	}
	if len(rows) > 0 {
		r.probes.futile = 0
	}
	return ordered, len(rows), nil
}

func (r *runner) newLease(q *queue) store.Lease {
	lease := store.Lease{Token: store.NewToken(), For: q.Lease, ExpiredBefore: math.MaxInt64}
	if r.Pool.singleWriter() {
		lease.ExpiredBefore = r.witness.horizon(q.Lease)
	}
	return lease
}

// witness keeps SQLite's live holders from being robbed. One long transaction
// stalls every renewal, so a lease counts as lost only if it had already run out
// a while ago, at a moment when we could write and so could its holder.
type witness struct {
	at             time.Time
	clock, settled int64
}

func (w *witness) saw(s *store.Store) {
	if w.at.IsZero() {
		w.at, w.clock = time.Now(), s.HostClock()
	}
}

func (w *witness) horizon(lease time.Duration) int64 {
	if !w.at.IsZero() && time.Since(w.at) >= lease/4 {
		w.at, w.settled = time.Time{}, w.clock
	}
	return max(1, w.settled)
}
