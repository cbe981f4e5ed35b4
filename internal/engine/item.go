package engine

import (
	"time"

	"github.com/jetoutbox/outbox/internal/store"
)

// item is an entry that we hold. It is waiting, then in a run, then settling.
type item struct {
	*store.Row
	lane   *lane
	strand *strand // nil if unordered
	token  int64
	// deadline is when the lease ends at the earliest, by our own clock.
	deadline, heldAt time.Time
	recovered        bool
	// bytes is what the payload adds to its queue's count.
	bytes int

	run *Run
	// fenced: its fate is being written, so a missing row is no news of a lost lease.
	fenced bool
	// lost: the row is known not to be ours. Nothing more is written for it.
	lost bool
	// solo: it is the process's one running suspect.
	solo bool

	// split caps the batch it may be in, while a poisonous record is looked for.
	split    int
	failedAt time.Time

	// lockedUntil puts off its completion, as another transaction has its row.
	lockedUntil time.Time
	// returning: it goes back to the table, as retry says if a run of it has ended.
	returning bool
	retry     *store.Retry
	err       error
}

// Leases are mostly lost to ordinary crashes, so one loss is not held against
// an entry. After two it runs apart from other suspects, behind a start mark.
const (
	suspectLosses = 2
	fatalCrashes  = 3
)

func (it *item) suspect() bool { return it.Losses >= suspectLosses }

// mayStart wants a quarter of the lease left. With less, renewals are failing,
// and even a short call could arrive after the next holder's.
func (it *item) mayStart(now time.Time) bool { return it.heldUntil(now.Add(it.lane.queue.Lease / 4)) }

// heldUntil reports whether the entry, and its ordering key, are surely ours until t.
func (it *item) heldUntil(t time.Time) bool {
	return !it.lost && it.deadline.After(t) && (it.strand == nil || it.strand.heldUntil(t))
}

// contended reports whether others may have the entry's row locked: an application
// that failed to cancel it or, once its lease has aged, renewals and the next
// holder. Under overload, a batch that queued behind those row by row would never end.
func (it *item) contended(now time.Time) bool {
	return it.UniqueKey != "" || now.Sub(it.heldAt) > it.lane.queue.Lease/4
}

// interrupt cancels the entry's handler, if it is running, at no cost to the entry.
func (it *item) interrupt() {
	if it.run != nil {
		it.run.interrupted = true
		it.run.ctx.cancel()
	}
}

// hold takes a claimed row on. It must be followed by enqueue or release.
func (r *runner) hold(row *store.Row, l *lane, token int64, leasedAt, now time.Time) *item {
	if old := r.items[row.ID.Seq]; old != nil && old.returning {
		old.lost = true // most likely we have just given it back, which breaks nothing
	} else if old != nil {
		r.lose(old)
	}
	it := &item{Row: row, lane: l, token: token, deadline: leasedAt.Add(l.queue.Lease), heldAt: now, bytes: len(row.Payload)}
	r.items[row.ID.Seq] = it
	l.queue.held++
	l.queue.active++
	l.queue.bytes += it.bytes
	return it
}

// lose notes that another claim has the entry. Whoever next touches the item drops it.
func (r *runner) lose(it *item) {
	it.lost = true
	it.interrupt()
	if it.strand != nil {
		it.strand.broken = true
		r.closeStrand(it.strand)
	}
}

// deactivate ends an item's time as waiting or running.
func (r *runner) deactivate(it *item) {
	q := it.lane.queue
	q.active--
	q.bytes -= it.bytes
	it.run, it.fenced = nil, true
}

// forget ends our hold of an item.
func (r *runner) forget(it *item) {
	if r.items[it.ID.Seq] == it {
		delete(r.items, it.ID.Seq)
	}
	q := it.lane.queue
	q.held--
	r.leaveSolo(it)
	if s := it.strand; s != nil {
		if s.held--; s.held == 0 {
			r.lookAt(s.key)
		}
	} else if it.OrderKey != "" {
		r.lookAt(it.OrderHash()) // we parked it, and its predecessor may have gone meanwhile
	}
	if q.wantsClaim() {
		r.claimNow.raise()
	}
}

func (r *runner) leaveSolo(it *item) {
	if it.solo {
		it.solo = false
		r.Pool.solo.Store(false)
		for _, q := range r.queues {
			q.kick()
		}
	}
}
