package engine

import (
	"context"
	"errors"
	"sync"
	"time"
)

// runContext is a handler's context. Its timeout stands still while the handler
// waits for its turn at the database: otherwise, in a long queue, each would get
// its connection just as its time ran out. It has no timer until somebody waits on it.
type runContext struct {
	values context.Context

	mu       sync.Mutex
	deadline time.Time
	pauses   int
	pausedAt time.Time
	err      error
	// ends is hidden from Value, so that derived contexts take their error from Err.
	ends  context.Context
	end   context.CancelFunc
	timer *time.Timer
}

func (c *runContext) cancel() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.finish(context.Canceled)
}

func (c *runContext) finish(err error) {
	if c.err == nil {
		if c.err = err; c.ends != nil {
			c.timer.Stop()
			c.end()
		}
	}
}

func (c *runContext) checkClock() {
	if c.err == nil && c.pauses == 0 && time.Until(c.deadline) <= 0 {
		c.finish(context.DeadlineExceeded)
	}
}

// pause stops the clock until resume is called.
func (c *runContext) pause() (resume func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.checkClock()
	if c.pauses++; c.pauses == 1 {
		c.pausedAt = time.Now()
	}
	return c.resume
}

func (c *runContext) resume() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.pauses--; c.pauses == 0 && c.err == nil {
		if c.deadline = c.deadline.Add(time.Since(c.pausedAt)); c.ends != nil {
			c.timer.Reset(time.Until(c.deadline))
		}
	}
}

// watched returns a context that ends with c.
func (c *runContext) watched() context.Context {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.ends == nil {
		c.ends, c.end = context.WithCancel(context.Background())
		if c.err != nil {
			c.end()
		} else {
			c.timer = time.AfterFunc(time.Until(c.deadline), func() { _ = c.Err() })
		}
	}
	return c.ends
}

func (c *runContext) timedOut() bool { return errors.Is(c.Err(), context.DeadlineExceeded) }

func (c *runContext) Deadline() (time.Time, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.deadline, true
}

func (c *runContext) Err() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.checkClock()
	return c.err
}

func (c *runContext) Done() <-chan struct{} { return c.watched().Done() }
func (c *runContext) Value(key any) any     { return c.values.Value(key) }

// AfterFunc spares each derived context a goroutine.
func (c *runContext) AfterFunc(f func()) (stop func() bool) { return context.AfterFunc(c.watched(), f) }
