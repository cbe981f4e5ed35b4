// Package poller works the rows of a table that the application already has,
// described with its own jet-generated table and columns.
//
// [New] checks a [Config] against the database. [Poller.Start] then takes new
// rows in batches, marks them in progress and hands each to the handler, whose
// writes commit together with the row's done mark or its move to an archive.
// A failure backs off and raises each [Counter], which may lock; [Poller.Unlock]
// undoes that. Any number of processes may share a table.
//
// The table needs no lease column. A row in progress has an entry in the outbox,
// so crash recovery, retries, dead letters, middleware and listeners are the
// outbox's, under the name that [Poller.Name] returns.
package poller

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/jetoutbox/outbox/dialects"
	"github.com/jetoutbox/outbox/internal/engine"
	"github.com/jetoutbox/outbox/internal/extension"
	"github.com/jetoutbox/outbox/internal/peek"
	"github.com/jetoutbox/outbox/internal/store"
	"github.com/jetoutbox/outbox/jetoutbox"
	"github.com/jetoutbox/outbox/txctx"
)

// Poller works one table. It is safe for concurrent use.
type Poller[T any] struct {
	name      string
	txm       *txctx.Manager
	table     *table
	task      extension.Task
	engine    *engine.Linked
	batchSize int
	handler   func(context.Context, *txctx.Tx, T) error
	wrapped   func(context.Context, *engine.Run) error
	onError   func(context.Context, T, error)
	ahead     readAhead[T]
	wake      chan struct{}

	mu      sync.Mutex
	cancel  context.CancelFunc
	stopped <-chan struct{}
}

// New returns a poller, or says why cfg cannot work. It starts nothing, and the
// outbox need not run. The name is stored with the rows in progress: keep it
// stable, and the same in all processes that work the same rows.
func New[T any](ctx context.Context, outbox *jetoutbox.Outbox, name string, cfg Config[T]) (*Poller[T], error) {
	if outbox == nil || name == "" {
		return nil, errors.New("poller: New needs an outbox and a name")
	}
	p := &Poller[T]{
		name: "poller:" + name, txm: outbox.Manager(), batchSize: cmp.Or(cfg.BatchSize, 1000),
		handler: cfg.Handler, onError: cfg.OnError, wake: make(chan struct{}, 1),
	}
	if err := p.configure(ctx, outbox, &cfg); err != nil {
		return nil, p.error(err)
	}
	return p, nil
}

func (p *Poller[T]) configure(ctx context.Context, outbox *jetoutbox.Outbox, cfg *Config[T]) (err error) {
	if p.table, err = newTable(ctx, p.txm, cfg); err != nil {
		return err
	}
	p.ahead.waiting = map[string]*page[T]{}
	p.ahead.fetch = p.fetch
	p.task, p.engine, err = peek.Into(outbox).Host.AddApart(p.name, extension.Settings{
		Workers: cfg.Workers, MaxAttempts: cfg.MaxAttempts, Backoff: cfg.Backoff, Timeout: cfg.Timeout,
		Lease: cfg.Lease, PollInterval: cfg.PollInterval, ShutdownGrace: cfg.ShutdownGrace, Logger: cfg.Logger,
	}, &engine.Link{
		Lock:   p.lock,
		Finish: func(entries []*store.Row) []dialects.Statement { return p.table.finish(idsOf(entries)) },
		Room:   make(chan struct{}, 1),
	})
	if err != nil {
		return err
	}
	p.wrapped, p.engine.Queue.Lanes[0].Handle = p.task.Wrap(p.handle), p.work
	return p.engine.Store.NoteLink(ctx, p.table.identity(), p.name)
}

func (p *Poller[T]) error(err error) error { return fmt.Errorf("%s: %w", p.name, err) }

// Name is the task and the queue of the poller's entries, for a jetoutbox.Filter
// or Outbox.Pause. An entry's unique key is its row's id.
func (p *Poller[T]) Name() string { return p.name }

// Start begins to work rows and returns at once. The poller goes on, through
// database outages, until ctx ends or [Poller.Stop]. It may then be started again.
func (p *Poller[T]) Start(ctx context.Context) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.stopped != nil {
		select {
		case <-p.stopped:
		default:
			return p.error(errors.New("it is running already"))
		}
	}
	ctx, cancel := context.WithCancel(txctx.Detach(ctx))
	stopped, err := p.engine.Start(ctx, p.claimLoop, p.strayLoop)
	if err != nil {
		cancel()
		return p.error(err)
	}
	p.cancel, p.stopped = cancel, stopped
	return nil
}

// Stop waits, for ShutdownGrace at most, until running handlers have finished.
// Rows that have not started stay in progress, and any poller of this name goes
// on with them at once, at no cost in attempts.
func (p *Poller[T]) Stop() {
	p.mu.Lock()
	cancel, stopped := p.cancel, p.stopped
	p.mu.Unlock()
	if cancel != nil {
		cancel()
		<-stopped
	}
}

// Run starts the poller, and returns once ctx has ended and it has stopped.
func (p *Poller[T]) Run(ctx context.Context) error {
	if err := p.Start(ctx); err != nil {
		return err
	}
	p.mu.Lock()
	stopped := p.stopped
	p.mu.Unlock()
	<-stopped
	return nil
}

// Wake has this process look for new rows without waiting for the next poll:
// after the commit if ctx carries a transaction, and else now.
func (p *Poller[T]) Wake(ctx context.Context) {
	wake := func(context.Context) {
		select {
		case p.wake <- struct{}{}:
		default:
		}
	}
	if tx, ok := p.txm.From(ctx); ok {
		tx.AfterCommit(wake)
	} else {
		wake(ctx)
	}
}
