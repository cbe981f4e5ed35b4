// Package uow gives each run of a task or a sink a unit of work: a value of your
// own type that is created before the handler, committed after it, and rolled
// back if it fails.
//
//	cfg.TxMiddleware = append(cfg.TxMiddleware, uow.Middleware(uow.Funcs[*Basket]{Create: open, Commit: save}))
//
//	basket, err := uow.From[*Basket](ctx) // in a handler
//
// A successful run goes: Create, handler, Commit, the database's commit,
// Cleanup. So what Commit writes through the context's transaction takes effect
// exactly once. What it does elsewhere takes effect at least once: after a crash
// between the two commits, or a failure of the second, the entry runs again with
// a new unit.
package uow

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"sync/atomic"
	"time"

	"github.com/jetoutbox/outbox/internal/panics"
	"github.com/jetoutbox/outbox/internal/scope"
	"github.com/jetoutbox/outbox/jetoutbox"
	"github.com/jetoutbox/outbox/txctx"
)

// ErrNoUnit is returned by [From] outside a run that has a unit of that type.
var ErrNoUnit = errors.New("no unit of work")

// windUpTimeout bounds Rollback and Cleanup, which must outlast the run's own deadline.
const windUpTimeout = time.Minute

// Funcs is the life of a unit. Each function gets the run's context and the run,
// whose Entries are a task's one entry or a channel's batch. A panic in one
// counts as its error.
type Funcs[T any] struct {
	// Create is required. If it fails, so does the attempt, and nothing else is called.
	Create func(ctx context.Context, run *jetoutbox.Run) (T, error)
	// Commit is required. It follows a handler that succeeded, inside the run's
	// transaction. If it fails, so does the attempt.
	Commit func(ctx context.Context, run *jetoutbox.Run, unit T) error
	// Rollback follows a handler or a Commit that failed. It never follows a
	// Commit that succeeded, even if the database's commit then fails. Its error
	// is logged and added to the text of the first. The run's transaction still
	// holds its locks, so write to the database in Cleanup, not here.
	Rollback func(ctx context.Context, run *jetoutbox.Run, unit T) error
	// Cleanup is called for every unit, once the run's transaction has ended. Its
	// error is logged and changes nothing.
	//
	// The contexts of Rollback and Cleanup have no transaction, and a minute of
	// their own even if the run has timed out.
	Cleanup func(ctx context.Context, run *jetoutbox.Run, unit T) error
}

// Middleware returns the middleware for [jetoutbox.Config.TxMiddleware]. Units of
// different types can be stacked. It panics if Create or Commit is nil.
func Middleware[T any](f Funcs[T]) jetoutbox.Middleware {
	if f.Create == nil || f.Commit == nil {
		panic("uow: Funcs needs both Create and Commit")
	}
	return f.around
}

type key[T any] struct{}

type holder[T any] struct {
	unit  T
	ended atomic.Bool
}

// From returns the unit of the run that ctx belongs to.
func From[T any](ctx context.Context) (unit T, err error) {
	h, ok := ctx.Value(key[T]{}).(*holder[T])
	switch {
	case !ok:
		return unit, fmt.Errorf("uow: %w of type %v: ask with a handler's context, and put uow.Middleware for that type in Config.TxMiddleware", ErrNoUnit, reflect.TypeFor[T]())
	case h.ended.Load():
		return unit, fmt.Errorf("uow: %w of type %v: the run of this context has ended", ErrNoUnit, reflect.TypeFor[T]())
	}
	return h.unit, nil
}

func (f Funcs[T]) around(ctx context.Context, run *jetoutbox.Run, next func(context.Context) error) (err error) {
	s, ok := scope.From(ctx)
	if !ok {
		return errors.New("uow: the middleware belongs in Config.TxMiddleware, where a failed Commit can still fail the attempt")
	}
	h := &holder[T]{}
	if err := panics.Catch(func() (err error) { h.unit, err = f.Create(ctx, run); return err }); err != nil {
		return fmt.Errorf("creating the unit of work: %w", err)
	}
	ctx = context.WithValue(ctx, key[T]{}, h)
	windUp := func(what string, fn func(context.Context, *jetoutbox.Run, T) error) error {
		if fn == nil {
			return nil
		}
		ctx, cancel := context.WithTimeout(context.WithoutCancel(txctx.Detach(ctx)), windUpTimeout)
		defer cancel()
		err := panics.Catch(func() error { return fn(ctx, run, h.unit) })
		if err != nil {
			s.Logger.ErrorContext(ctx, "jetoutbox: the "+what+" of a unit of work failed", "name", run.Name, "id", run.Entries[0].ID, "error", err)
		}
		return err
	}

	committed := false
	defer func() { // deferred, for a handler that calls runtime.Goexit
		if !committed {
			if failure := windUp("rollback", f.Rollback); failure != nil && err != nil {
				// As text, so that it cannot steer the retry.
				err = fmt.Errorf("%w (rolling back the unit of work failed too: %s)", err, failure.Error())
			}
		}
		s.Defer(func() {
			_ = windUp("cleanup", f.Cleanup) // logged; finished work must not run again for it
			h.ended.Store(true)
		})
	}()
	if err = panics.Catch(func() error { return next(ctx) }); err == nil {
		if err = panics.Catch(func() error { return f.Commit(ctx, run, h.unit) }); err != nil {
			err = fmt.Errorf("committing the unit of work: %w", err)
		}
	}
	committed = err == nil
	return failWholeBatch(ctx, s.Manager, err)
}

// failWholeBatch keeps the records that a BatchError does not name from counting
// as delivered, as their part of the unit is rolled back too. A batch fails as
// one when its transaction has begun.
func failWholeBatch(ctx context.Context, m *txctx.Manager, err error) error {
	if _, partial := errors.AsType[jetoutbox.BatchError](err); !partial {
		return err
	}
	if tx, ok := m.From(ctx); ok {
		if _, failure := tx.SQL(); failure == nil {
			return err
		}
	}
	return errors.New(err.Error())
}
