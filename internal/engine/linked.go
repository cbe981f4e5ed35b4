package engine

import (
	"context"
	"sync"
)

// Linked is an engine with a [Link], and its one queue.
type Linked struct {
	*Engine
	Queue *Queue
	// Advertise tells operators, until ctx ends, that the queue is being worked.
	Advertise func(context.Context)
}

// Start does not block, but for an engine that cannot run. The workers, and
// feeds, go on until ctx ends. The result is closed once they have stopped.
func (l *Linked) Start(ctx context.Context, feeds ...func(context.Context)) (<-chan struct{}, error) {
	r, err := l.newRunner(ctx, []*Queue{l.Queue}, false)
	if err != nil {
		return nil, err
	}
	l.running.Store(r)
	done := make(chan struct{})
	go func() {
		defer close(done)
		defer l.running.Store(nil)
		var group sync.WaitGroup
		for _, feed := range append(feeds, l.Advertise) {
			group.Go(func() { feed(ctx) })
		}
		r.work(ctx, r.listen, r.sweepLoop)
		group.Wait()
	}()
	return done, nil
}
