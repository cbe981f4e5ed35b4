package poller

import (
	"context"
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jetoutbox/outbox/internal/engine"
)

const (
	// freshFor is how old a read may be when its row starts. It bounds how long a
	// change by another process, such as a lock, goes unseen.
	freshFor = 250 * time.Millisecond
	// window is the most rows of a batch that are read together.
	window = 500
)

// readAhead reads the rows of a batch together, when the first is wanted, and
// those that have not started again once that read is out of date.
type readAhead[T any] struct {
	fetch func(context.Context, []string) (map[string]*fetched[T], error)
	// changes counts our own writes to counters. Each outdates all reads.
	changes atomic.Int64

	mu      sync.Mutex
	waiting map[string]*page[T]
}

// page is rows that are read together.
type page[T any] struct {
	claimedAt time.Time
	// turn is held to use the rest.
	turn    chan struct{}
	ids     []string
	started map[string]bool
	rows    map[string]*fetched[T]
	readAt  time.Time
	changes int64
	// apart: reading them together failed, perhaps because of one.
	apart bool
}

// expect notes a batch that is about to be committed.
func (r *readAhead[T]) expect(ids []string) {
	now := time.Now()
	r.mu.Lock()
	defer r.mu.Unlock()
	var p *page[T]
	for i, id := range ids {
		if i%window == 0 {
			p = &page[T]{claimedAt: now, turn: make(chan struct{}, 1), started: map[string]bool{}}
		}
		p.ids, r.waiting[id] = append(p.ids, id), p
	}
}

// forget drops rows claimed before t. They went to another process, or are read alone.
func (r *readAhead[T]) forget(t time.Time) {
	r.mu.Lock()
	defer r.mu.Unlock()
	maps.DeleteFunc(r.waiting, func(_ string, p *page[T]) bool { return p.claimedAt.Before(t) })
}

// take returns a row, or nil if it is not to be worked now.
func (r *readAhead[T]) take(ctx context.Context, run *engine.Run, id string) (*fetched[T], error) {
	r.mu.Lock()
	p := r.waiting[id]
	delete(r.waiting, id)
	r.mu.Unlock()
	if p != nil {
		if row, ok := r.fromPage(ctx, run, p, id); ok {
			return row, nil
		}
	}
	rows, err := r.read(ctx, run, func() []string { return []string{id} })
	return rows[id], err
}

func (r *readAhead[T]) fromPage(ctx context.Context, run *engine.Run, p *page[T], id string) (*fetched[T], bool) {
	resume := run.Pause() // whoever has the turn may be waiting for a connection
	select {
	case p.turn <- struct{}{}:
		resume()
		defer func() { <-p.turn }()
	case <-ctx.Done():
		resume()
		return nil, false
	}
	if !p.apart && (time.Since(p.readAt) > freshFor || p.changes != r.changes.Load()) {
		var err error
		p.rows, err = r.read(ctx, run, func() (ids []string) {
			p.changes = r.changes.Load()
			for _, id := range p.ids {
				if !p.started[id] {
					ids = append(ids, id)
				}
			}
			return ids
		})
		// From its end, or a slow read would be repeated for every row.
		p.readAt, p.apart = time.Now(), err != nil
	}
	row := p.rows[id]
	p.started[id] = true
	delete(p.rows, id)
	return row, !p.apart
}

// read asks for the ids once it has a connection's share of the pool.
func (r *readAhead[T]) read(ctx context.Context, run *engine.Run, ids func() []string) (map[string]*fetched[T], error) {
	release, err := run.Admit(ctx)
	if err != nil {
		return nil, err
	}
	defer release()
	return r.fetch(ctx, ids())
}
