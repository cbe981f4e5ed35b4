package delivery

import (
	"context"
	"fmt"
	"sync"
)

// Pool lends each batch a client of its own, so that giving up on one batch
// does not fail another.
type Pool[T any] struct {
	sink    string
	idle    chan T
	closing sync.Once
}

// NewPool returns a pool of size clients. sink is the name that errors carry.
func NewPool[T any](sink string, size int, newClient func() T) *Pool[T] {
	p := &Pool[T]{sink: sink, idle: make(chan T, size)}
	for range size {
		p.idle <- newClient()
	}
	return p
}

// Use waits for a client and calls fn with it.
func (p *Pool[T]) Use(ctx context.Context, fn func(T) error) error {
	select {
	case client, open := <-p.idle:
		if !open {
			return fmt.Errorf("%s: the sink is closed", p.sink)
		}
		defer func() { p.idle <- client }()
		return fn(client)
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Close waits for each client and passes it to disconnect.
func (p *Pool[T]) Close(disconnect func(T)) {
	p.closing.Do(func() {
		var group sync.WaitGroup // each may wait for a silent broker
		for range cap(p.idle) {
			group.Go(func() { disconnect(<-p.idle) })
		}
		group.Wait()
		close(p.idle)
	})
}
