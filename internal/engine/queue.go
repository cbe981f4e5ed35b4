package engine

import (
	"slices"
	"sync"
	"time"

	"github.com/jetoutbox/outbox/internal/store"
)

const (
	// horizon is how much work is fetched ahead of the workers.
	horizon     = 100 * time.Millisecond
	maxPrefetch = 4000
	// maxBytes bounds the payloads that a queue takes over from transactions.
	maxBytes = 32 << 20
)

// lane is a Lane, and what we know of its rows in the table.
type lane struct {
	*Lane
	queue *queue
	// due: there may be rows to claim, from cursor on.
	due    bool
	cursor store.Cursor
	// probed: the last probe saw some. polled: only a regular poll told us so.
	probed, polled bool
	// nextAt is when, by our clock, the row due at nextRunAt will be.
	nextAt    time.Time
	nextRunAt int64
}

func (l *lane) markDue(runAt int64, polled bool) {
	if !l.due {
		l.polled = polled
	}
	if !l.due || runAt <= l.cursor.RunAt {
		l.cursor = store.Cursor{RunAt: runAt}
	}
	l.due = true
}

type queue struct {
	*Queue
	r     *runner
	lanes []*lane
	gate  Gate
	size  int // of a run

	// ready can start now; of an ordering key it has at most the next entry.
	ready, suspects []*item
	// active items are waiting or running; held adds those that are settling,
	// and reserved counts the rows of commits in flight.
	active, held, reserved, bytes int
	// took is the moving average of a run's duration.
	took time.Duration

	wakeUp                sync.Cond
	spawned, idle, inRuns int
	busy                  int
	alarm                 *time.Timer

	// backlog: rows wait in the table, so new ones must not overtake them.
	backlog bool
	paused  bool
	// givenUp: this Drain has found the sink down.
	givenUp bool
	turn    int
	// parking is a size for the next claim, after one whose rows were all parked.
	parking int
	breaker breaker
}

func newQueue(r *runner, spec *Queue) *queue {
	q := &queue{Queue: spec, r: r, gate: r.Pool.NewGate(), size: 1, took: horizon}
	q.wakeUp.L = &r.mu
	if spec.Batch != nil {
		q.size = spec.Batch.Size
	}
	for _, l := range spec.Lanes {
		q.lanes = append(q.lanes, &lane{Lane: l, queue: q})
	}
	return q
}

func (q *queue) open() bool { return !q.paused && !q.givenUp && !q.r.stopping }

// ahead is how many entries n workers get through within the horizon.
func (q *queue) ahead(n int) int {
	return int(min(int64(n*q.size)*int64(horizon)/int64(max(q.took, 1)), maxPrefetch))
}

// limit is how many entries should be active: no more than can start soon.
func (q *queue) limit() int { return min(q.Workers*q.size+q.ahead(q.Workers), q.capacity()) }

// depth is how many entries of one key should wait, since one worker runs them all.
func (q *queue) depth() int { return q.size + q.ahead(1) }

func (q *queue) capacity() int {
	if q.Capacity > 0 {
		return q.Capacity
	}
	return 2*q.Workers*q.size + 3*maxPrefetch
}

// starved is how many more entries idle workers could start at once.
func (q *queue) starved() int { return (q.Workers-q.busy)*q.size - len(q.ready) }

// room is how many entries to take on. Entries that wait behind their key must
// not keep other keys from an idle worker.
func (q *queue) room() int {
	if !q.open() {
		return 0
	}
	return min(max(q.limit()-q.active, q.starved()), q.capacity()-q.held) - q.reserved
}

// worthClaiming keeps claims large while the workers have enough to do.
func (q *queue) worthClaiming() bool {
	room := q.room()
	return room > 0 && (q.starved() > 0 || room >= q.ahead(q.Workers)/2)
}

func (q *queue) wantsClaim() bool { return q.backlog && q.worthClaiming() }

// enqueue lets an unordered item, or its key's next, start.
func (q *queue) enqueue(it *item) { q.ready = append(q.ready, it) }

// kick gets one more worker going. Each that finds work left kicks the next.
func (q *queue) kick() {
	switch {
	case len(q.ready)+len(q.suspects) == 0 || q.r.stopping:
	case q.idle > 0:
		q.idle--
		q.wakeUp.Signal()
	case q.spawned < q.Workers:
		q.spawned++
		q.r.workers.Go(q.work)
	}
}

func (q *queue) kickIn(d time.Duration) {
	if q.alarm != nil {
		q.alarm.Reset(d)
		return
	}
	q.alarm = time.AfterFunc(d, func() {
		q.r.mu.Lock()
		defer q.r.mu.Unlock()
		q.kick()
	})
}

func (q *queue) wakeAll() {
	q.idle = 0
	q.wakeUp.Broadcast()
	if q.alarm != nil {
		q.alarm.Stop()
	}
}

// releaseWaiting gives back every entry that has not started.
func (q *queue) releaseWaiting() {
	waiting := slices.Concat(q.ready, q.suspects)
	q.ready, q.suspects = nil, nil
	for _, it := range waiting {
		q.r.release(it)
	}
	for _, s := range q.r.strands {
		if s.queue == q {
			q.r.closeStrand(s)
		}
	}
}
