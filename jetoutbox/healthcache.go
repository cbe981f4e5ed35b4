package jetoutbox

import (
	"context"
	"sync"
	"time"
)

// healthCache holds the answers that Health has to ask a server for.
type healthCache struct {
	database, wakeUp cached[struct{}]
	backlog          cached[[]QueueHealth]
}

// cached shares one question and its answer among all callers.
type cached[T any] struct {
	mu     sync.Mutex
	last   answer[T]
	asking chan struct{} // closed once the question that is out has its answer
}

type answer[T any] struct {
	value T
	err   error
	at    time.Time
}

// refresh asks in the background, unless the last answer is younger than maxAge.
// The question belongs to no caller, so one that hangs up spoils it for nobody.
func (c *cached[T]) refresh(maxAge, timeout time.Duration, ask func(context.Context) (T, error)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.asking != nil || time.Since(c.last.at) < maxAge {
		return
	}
	c.asking = make(chan struct{})
	go func() {
		ctx, cancel := context.WithTimeout(context.Background(), timeout)
		defer cancel()
		value, err := ask(ctx)
		c.mu.Lock()
		defer c.mu.Unlock()
		close(c.asking)
		c.last, c.asking = answer[T]{value, err, time.Now()}, nil
	}()
}

// await returns the newest answer. If ctx ends first, that is an old one or
// none, and late says why.
func (c *cached[T]) await(ctx context.Context) (a answer[T], late error) {
	c.mu.Lock()
	asking := c.asking
	c.mu.Unlock()
	if asking != nil {
		select {
		case <-asking:
		case <-ctx.Done():
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if asking != nil && asking == c.asking {
		late = ctx.Err()
	}
	return c.last, late
}
