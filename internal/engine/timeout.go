package engine

import (
	"context"
	"errors"
	"sync"
	"time"
)

// runContext is a handler's context. Its timeout stands still while the handler
// waits for its turn at the database: otherwise, in a long queue, each would get
// its connection just as its time ran out.
type runContext struct {
	values context.Context
	// ends is hidden from Value, so that derived contexts take their error from Err.
	ends context.Context
	end  context.CancelCauseFunc

	mu       sync.Mutex
	deadline time.Time
	timer    *time.Timer
}

func (c *runContext) start(values context.Context, now time.Time, timeout time.Duration) {
	c.values, c.deadline = values, now.Add(timeout)
	c.ends, c.end = context.WithCancelCause(context.Background())
	c.timer = time.AfterFunc(timeout, func() { c.end(context.DeadlineExceeded) })
}

func (c *runContext) cancel() {
	c.timer.Stop()
	c.end(nil)
}

// pause stops the clock until resume is called.
func (c *runContext) pause() (resume func()) {
	if !c.timer.Stop() {
		return func() {}
	}
	paused := time.Now()
	return func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		if c.deadline = c.deadline.Add(time.Since(paused)); c.ends.Err() == nil {
			c.timer.Reset(time.Until(c.deadline))
		}
	}
}

func (c *runContext) timedOut() bool { return errors.Is(c.Err(), context.DeadlineExceeded) }

func (c *runContext) Deadline() (time.Time, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.deadline, true
}

func (c *runContext) Done() <-chan struct{} { return c.ends.Done() }
func (c *runContext) Err() error            { return context.Cause(c.ends) }
func (c *runContext) Value(key any) any     { return c.values.Value(key) }

// AfterFunc spares each derived context a goroutine.
func (c *runContext) AfterFunc(f func()) (stop func() bool) { return context.AfterFunc(c.ends, f) }
