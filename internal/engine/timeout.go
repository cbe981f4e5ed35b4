package engine

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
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
	watch    atomic.Pointer[runWatch]
}

// runWatch ends a standard context with the run's own error. The context package
// finds that one through any wrapper, and so spares each derived context a goroutine.
type runWatch struct {
	context.Context // the values
	standard        context.Context
	release         context.CancelFunc
	timer           *time.Timer

	done chan struct{}
	err  error
	tell func()
}

func (w *runWatch) Done() <-chan struct{} { return w.done }
func (w *runWatch) Err() error            { return w.err }

// AfterFunc is called once, by the standard context.
func (w *runWatch) AfterFunc(tell func()) (stop func() bool) {
	w.tell = tell
	return func() bool { return false }
}

func (w *runWatch) end(err error) {
	w.timer.Stop()
	w.err = err
	close(w.done)
	w.tell()
	w.release()
}

func (c *runContext) cancel() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.finish(context.Canceled)
}

func (c *runContext) finish(err error) {
	if c.err == nil {
		c.err = err
		if w := c.watch.Load(); w != nil {
			w.end(err)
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
		c.deadline = c.deadline.Add(time.Since(c.pausedAt))
		if w := c.watch.Load(); w != nil {
			w.timer.Reset(time.Until(c.deadline))
		}
	}
}

func (c *runContext) startWatch() *runWatch {
	c.mu.Lock()
	defer c.mu.Unlock()
	w := c.watch.Load()
	if w == nil {
		w = &runWatch{Context: c.values, done: make(chan struct{})}
		w.standard, w.release = context.WithCancel(w)
		w.timer = time.AfterFunc(time.Until(c.deadline), func() { _ = c.Err() })
		if c.err != nil {
			w.end(c.err)
		}
		c.watch.Store(w)
	}
	return w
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

func (c *runContext) Done() <-chan struct{} {
	w := c.watch.Load()
	if w == nil {
		w = c.startWatch()
	}
	return w.standard.Done()
}

func (c *runContext) Value(key any) any {
	if w := c.watch.Load(); w != nil {
		return w.standard.Value(key)
	}
	return c.values.Value(key)
}
