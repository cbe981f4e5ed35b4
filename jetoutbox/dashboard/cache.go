package dashboard

import (
	"context"
	"sync"
	"time"
)

const (
	// restFactor keeps a slow query from taking more than a fifth of one connection's time.
	restFactor   = 4
	queryTimeout = time.Minute
)

// cache shares the result of an expensive query, or its error, between all viewers.
type cache[T any] struct {
	load func(context.Context) (T, error)
	keep time.Duration

	mu      sync.Mutex
	current *reading[T]
}

// reading is one run of the query. Its other fields are set once done is closed.
type reading[T any] struct {
	done    chan struct{}
	value   T
	err     error
	expires time.Time
}

func (c *cache[T]) init(keep time.Duration, load func(context.Context) (T, error)) {
	c.keep, c.load = keep, load
}

func (c *cache[T]) get(ctx context.Context) (value T, err error) {
	c.mu.Lock()
	r := c.current
	mine := r == nil || r.expired()
	if mine {
		r = &reading[T]{done: make(chan struct{})}
		c.current = r
	}
	c.mu.Unlock()
	if mine {
		c.run(ctx, r)
	}
	select {
	case <-r.done:
		return r.value, r.err
	case <-ctx.Done():
		return value, ctx.Err()
	}
}

func (c *cache[T]) run(ctx context.Context, r *reading[T]) {
	defer close(r.done)
	// Others wait for this query, so it must outlast its own viewer.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), queryTimeout)
	defer cancel()
	started := time.Now()
	r.value, r.err = c.load(ctx)
	rest := c.keep
	if r.err == nil {
		rest = max(rest, restFactor*time.Since(started))
	}
	r.expires = time.Now().Add(rest)
}

func (r *reading[T]) expired() bool {
	select {
	case <-r.done:
		return time.Now().After(r.expires)
	default:
		return false
	}
}

// forget makes the next viewer see the effect of a change.
func (c *cache[T]) forget() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.current = nil
}
