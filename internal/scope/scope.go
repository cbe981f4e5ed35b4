// Package scope lets middleware inside a run's transaction act after its end.
// The transaction's own hooks will not do: they begin a transaction that the
// handler may never use, and none fires when a commit's outcome is unknown.
package scope

import (
	"context"
	"log/slog"
	"sync"

	"github.com/jetoutbox/outbox/txctx"
)

// Scope encloses the transaction of one run.
type Scope struct {
	Manager *txctx.Manager
	Logger  *slog.Logger

	mu       sync.Mutex
	ended    bool
	deferred []func()
}

type key struct{}

// Enclose calls fn in a new scope, and then what was deferred, oldest first.
func Enclose(ctx context.Context, m *txctx.Manager, log *slog.Logger, fn func(context.Context) error) error {
	s := &Scope{Manager: m, Logger: log}
	defer func() {
		s.mu.Lock()
		s.ended = true
		s.mu.Unlock()
		for _, fn := range s.deferred {
			fn()
		}
	}()
	return fn(context.WithValue(ctx, key{}, s))
}

// From returns the scope that ctx is in.
func From(ctx context.Context) (*Scope, bool) {
	s, ok := ctx.Value(key{}).(*Scope)
	return s, ok
}

// Defer calls fn when the scope ends, or now if a middleware has left the
// caller running past that.
func (s *Scope) Defer(fn func()) {
	s.mu.Lock()
	ended := s.ended
	if !ended {
		s.deferred = append(s.deferred, fn)
	}
	s.mu.Unlock()
	if ended {
		fn()
	}
}
