package jetoutbox

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/jetoutbox/outbox/internal/engine"
	"github.com/jetoutbox/outbox/internal/peek"
	"github.com/jetoutbox/outbox/internal/query"
	"github.com/jetoutbox/outbox/internal/scope"
	"github.com/jetoutbox/outbox/internal/store"
	"github.com/jetoutbox/outbox/txctx"
)

// Outbox records entries in transactions and works them. It is safe for concurrent use.
type Outbox struct {
	txm    *txctx.Manager
	config Config
	// main works Config.Table. Channels may add other tables.
	main   *engine.Engine
	health healthCache

	mu        sync.Mutex
	engines   map[string]*engine.Engine
	tasks     map[string]*definition // by name and alias
	channels  map[string]*Channel
	periodics []periodic
	running   bool
	// renameTable, which only the test kit sets, replaces a channel's own table.
	renameTable func(string) string

	outboxWindow
}

type outboxWindow = peek.Window[peek.Outbox[TaskOption]]

// New returns an outbox on the manager's database, having seen to its tables as
// cfg.SchemaMode says. It starts nothing: call [Outbox.Run] or [Outbox.Drain].
func New(ctx context.Context, txm *txctx.Manager, cfg Config) (*Outbox, error) {
	if txm == nil {
		return nil, errors.New("jetoutbox: the transaction manager is nil")
	}
	cfg, err := cfg.complete()
	if err != nil {
		return nil, fmt.Errorf("jetoutbox: config: %w", err)
	}
	if cfg.WakeUp == nil {
		cfg.WakeUp = engine.PoolOf(txm).WakeUp()
	}
	o := &Outbox{txm: txm, config: cfg, tasks: map[string]*definition{}, channels: map[string]*Channel{}}
	o.outboxWindow = peek.At(peek.Outbox[TaskOption]{
		Host: extensionHost{o}, Now: o.now, NextTick: o.nextTick, HeldByType: o.heldByType, Owns: o.owns, Tables: o.tables,
		RenameTables: func(rename func(string) string) { o.renameTable = rename },
	})
	if len(cfg.TxMiddleware) > 0 {
		o.config.Middleware = append(slices.Clip(cfg.Middleware), o.enclose)
	}
	if o.main, err = o.newEngine(ctx, cfg.Table); err != nil {
		// With another database's pool, the cause is only a syntax error.
		return nil, fmt.Errorf("jetoutbox: with the %s dialect: %w", txm.Dialect().Name(), err)
	}
	o.engines = map[string]*engine.Engine{cfg.Table: o.main}
	return o, nil
}

// enclose is the last Middleware, which lets a unit of work clean up after the commit.
func (o *Outbox) enclose(ctx context.Context, _ *Run, next func(context.Context) error) error {
	return scope.Enclose(ctx, o.txm, o.config.Logger, next)
}

// Manager returns the transaction manager that the outbox was made with.
func (o *Outbox) Manager() *txctx.Manager { return o.txm }

func (o *Outbox) newEngine(ctx context.Context, name string) (*engine.Engine, error) {
	c, table := o.config, query.Table{Schema: o.config.Schema, Name: name}
	mode, err := c.SchemaMode.storeMode()
	if err = errors.Join(err, store.CheckTable(o.txm.Dialect(), table), o.checkOutside(ctx)); err != nil {
		return nil, err
	}
	s := store.New(o.txm.Pool(), o.txm.Dialect(), store.Config{Table: table, Instance: c.Instance, Archive: c.Archive, ClockOffset: c.ClockOffset})
	if err := s.Prepare(ctx, mode); err != nil {
		return nil, fmt.Errorf("table %s: %w", name, err)
	}
	config := engine.Config{
		Store: s, Pool: engine.PoolOf(o.txm), WakeUp: c.WakeUp, Logger: c.Logger, Table: name,
		PollBatch: c.PollBatch, Poll: c.PollInterval, Grace: c.ShutdownGrace,
	}
	o.connectListeners(&config)
	return engine.New(config), nil
}

// checkOutside refuses a call that would wait for the lock that its own caller holds.
func (o *Outbox) checkOutside(ctx context.Context) error {
	if _, inside := o.txm.From(ctx); inside && o.txm.Dialect().SingleWriter() {
		return errors.New("this call writes in transactions of its own, and SQLite has one writer: make it outside the transaction")
	}
	return nil
}

func (o *Outbox) tables() []string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return slices.Sorted(maps.Keys(o.engines))
}

// allEngines returns the engines in the order of their tables' names.
func (o *Outbox) allEngines() []*engine.Engine {
	o.mu.Lock()
	defer o.mu.Unlock()
	var engines []*engine.Engine
	for _, name := range slices.Sorted(maps.Keys(o.engines)) {
		engines = append(engines, o.engines[name])
	}
	return engines
}
