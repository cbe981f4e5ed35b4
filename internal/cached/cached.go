// Package cached shares a question to a server, and its answer, among all who ask.
package cached

import (
	"context"
	"sync"
	"time"
)

// restFactor keeps a slow question from being out more than a fifth of the time.
const restFactor = 4

// Value holds the latest question. Its zero value is ready for use.
type Value[T any] struct {
	mu      sync.Mutex
	current *Question[T]
}

// Answer is a value or an error, and when it came.
type Answer[T any] struct {
	Value T
	Err   error
	At    time.Time
}

// Question is one call of the function given to [Value.Ask].
type Question[T any] struct {
	previous Answer[T]
	// The other fields are set once done is closed.
	done   chan struct{}
	answer Answer[T]
	rest   time.Duration
}

// Ask calls ask in the background, unless a call is under way or its answer is
// fresh: younger than maxAge or, if it was slow to come, than four times as long
// as it took. With a maxAge that is not positive, no answer is fresh.
//
// The call belongs to no caller, so one that hangs up spoils it for nobody.
func (v *Value[T]) Ask(maxAge, timeout time.Duration, ask func(context.Context) (T, error)) *Question[T] {
	v.mu.Lock()
	defer v.mu.Unlock()
	next := &Question[T]{done: make(chan struct{})}
	if q := v.current; q != nil {
		if !q.answered() || maxAge > 0 && time.Since(q.answer.At) < max(maxAge, q.rest) {
			return q
		}
		next.previous = q.answer
	}
	v.current = next
	go next.run(timeout, ask)
	return next
}

// Forget makes the next Ask call again, so that it sees a change.
func (v *Value[T]) Forget() {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.current = nil
}

func (q *Question[T]) run(timeout time.Duration, ask func(context.Context) (T, error)) {
	defer close(q.done)
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	started := time.Now()
	value, err := ask(ctx)
	if q.answer = (Answer[T]{value, err, time.Now()}); err == nil {
		q.rest = restFactor * time.Since(started)
	}
}

func (q *Question[T]) answered() bool {
	select {
	case <-q.done:
		return true
	default:
		return false
	}
}

// Await returns the answer. If ctx ends first, it returns the one before, or a
// zero one, and late says why.
func (q *Question[T]) Await(ctx context.Context) (a Answer[T], late error) {
	select {
	case <-q.done:
	case <-ctx.Done():
	}
	if !q.answered() {
		return q.previous, ctx.Err()
	}
	return q.answer, nil
}
