package engine

import (
	"context"
	"slices"
	"time"

	"github.com/jetoutbox/outbox/internal/store"
)

// reserve sets room aside for the drafts that can skip the table's queue.
func (r *runner) reserve(drafts []*store.Draft, now time.Time) (leased map[*queue][]*store.Draft, rest []*store.Draft) {
	rest = drafts[:0]
	r.mu.Lock()
	defer r.mu.Unlock()
	// Without a recent poll we know of neither a backlog nor a pause.
	if now.Sub(r.probes.surveyedAt) > 2*r.pollInterval()+time.Second {
		return nil, drafts
	}
	for _, d := range drafts {
		l := r.lanes[d.Name]
		if l == nil || d.OrderKey != "" || d.Timed() || !l.queue.takesOver() {
			rest = append(rest, d)
			continue
		}
		if leased == nil {
			leased = map[*queue][]*store.Draft{}
		}
		q := l.queue
		leased[q] = append(leased[q], d)
		q.reserved++
		q.bytes += len(d.Payload)
	}
	return leased, rest
}

func (q *queue) takesOver() bool {
	return !q.backlog && q.breaker.cause == nil && q.bytes < maxBytes && q.room() > 0
}

// handOver ends a reservation. After an unknown outcome the rows, if there are
// any, wait for their leases to run out.
func (r *runner) handOver(ctx context.Context, leased map[*queue][]*store.Draft, leasedAt time.Time, committed bool) {
	var orphans store.Held
	now := time.Now()
	r.mu.Lock()
	for q, drafts := range leased {
		q.reserved -= len(drafts)
		for _, d := range drafts {
			q.bytes -= len(d.Payload)
			switch {
			case !committed:
			case r.stopped:
				orphans.Add(d.ID.Seq, r.bornToken)
			case r.items[d.ID.Seq] != nil: // the commit took so long that we have claimed it since
			default:
				d.RunAt, d.Size = d.CreatedAt, int64(len(d.Payload))
				if it := r.hold(&d.Row, r.lanes[d.Name], r.bornToken, leasedAt, now); q.open() {
					q.enqueue(it)
				} else {
					r.release(it)
				}
			}
		}
		q.kick()
		if committed && !r.stopped {
			r.Store.NoteBorn(drafts, q.Lease)
		}
		if q.wantsClaim() {
			r.claimNow.raise()
		}
	}
	r.mu.Unlock()
	if orphans.IDs != nil {
		ctx, cancel := context.WithTimeout(ctx, lastWords)
		defer cancel()
		_, _ = r.Store.GiveBack(ctx, orphans, nil) // or else the leases run out
		r.announcer.announce(r.names...)
	}
}

// beyondUs returns the names that other processes should hear of.
func (r *runner) beyondUs(names []string) []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.DeleteFunc(names, func(name string) bool {
		l := r.lanes[name]
		return l != nil && l.queue.open() && !l.queue.backlog
	})
}
