package engine

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"strconv"
	"sync"
	"sync/atomic"

	"github.com/jetoutbox/outbox/txctx"
)

// Pool shares one manager's connections among all that works on it, so that
// leases are renewed and the application is served however busy handlers are.
type Pool struct {
	txm     *txctx.Manager
	engines atomic.Int64
	// solo is held while a suspect runs.
	solo atomic.Bool
	hub  hub
	// leader is held by the one listener that reads the reserved connection.
	leader chan struct{}

	// turn is held while conn is in use.
	turn chan struct{}
	conn *sql.Conn

	mu    sync.Mutex
	users int
	// A handler needs one of all, and one of shared unless it is its queue's first.
	all, shared chan struct{}
	waiting     int
	interrupt   context.CancelFunc
}

type poolKey struct{}

// PoolOf returns the manager's Pool.
func PoolOf(txm *txctx.Manager) *Pool {
	return txm.Shared(poolKey{}, func() any {
		return &Pool{txm: txm, turn: make(chan struct{}, 1), leader: make(chan struct{}, 1)}
	}).(*Pool)
}

func (p *Pool) nextName() string { return strconv.FormatInt(p.engines.Add(1), 10) }

func (p *Pool) singleWriter() bool { return p.txm.Dialect().SingleWriter() }

// Join sizes the budget for a worker that is starting. Call Leave when it stops.
func (p *Pool) Join() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.users == 0 {
		size := p.txm.Pool().Stats().MaxOpenConnections
		switch {
		case p.singleWriter():
			size = 0 // more would only queue ahead of the application
		case size == 1:
			return errors.New("the pool allows one connection, and working needs two: one is kept for renewing leases")
		case size == 0:
			size = 32
		}
		// One is reserved, half of the rest is the application's, and two claim and complete.
		handlers := max(1, (size-1)/2-2)
		p.all, p.shared = make(chan struct{}, handlers), make(chan struct{}, handlers-(handlers+2)/4)
	}
	p.users++
	return nil
}

// Leave gives the reserved connection up once the last worker has stopped.
func (p *Pool) Leave() {
	p.mu.Lock()
	p.users--
	last := p.users == 0
	p.mu.Unlock()
	if last {
		_ = p.withTurn(context.Background(), func() error { p.drop(); return nil })
	}
}

// Gate admits one queue's handlers to the pool.
type Gate struct{ first, shared, all chan struct{} }

// NewGate is for a worker that has joined.
func (p *Pool) NewGate() Gate {
	p.mu.Lock()
	defer p.mu.Unlock()
	return Gate{make(chan struct{}, 1), p.shared, p.all}
}

// Acquire waits until a handler may take a connection. Part of the budget is
// only for queues that hold none, so a slow queue cannot shut out an urgent one.
func (g Gate) Acquire(ctx context.Context) (release func(), err error) {
	held := g.first
	select {
	case g.first <- struct{}{}:
	case g.shared <- struct{}{}:
		held = g.shared
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	select {
	case g.all <- struct{}{}:
		return func() { <-g.all; <-held }, nil
	case <-ctx.Done():
		<-held
		return nil, ctx.Err()
	}
}

// Reserved runs fn on the connection kept for renewals. SQLite has none, and
// fn gets nil: there the lock is what is scarce.
func (p *Pool) Reserved(ctx context.Context, fn func(*sql.Conn) error) error {
	if p.singleWriter() {
		return fn(nil)
	}
	return p.withTurn(ctx, func() (err error) {
		if p.conn == nil {
			// A dead idle connection must not keep the turn from renewals.
			ctx, cancel := context.WithTimeout(ctx, connectTimeout)
			defer cancel()
			if p.conn, err = p.txm.Pool().Conn(ctx); err != nil {
				return err
			}
		}
		if err = fn(p.conn); err != nil {
			p.drop()
		}
		return err
	})
}

func (p *Pool) withTurn(ctx context.Context, fn func() error) error {
	p.mu.Lock()
	p.waiting++
	if p.interrupt != nil {
		p.interrupt()
	}
	p.mu.Unlock()
	var err error
	select {
	case p.turn <- struct{}{}:
		defer func() { <-p.turn }()
	case <-ctx.Done():
		err = ctx.Err()
	}
	p.mu.Lock()
	p.waiting--
	p.mu.Unlock()
	if err != nil {
		return err
	}
	return fn()
}

// yielding returns a context that ends as soon as another wants the turn.
func (p *Pool) yielding(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.interrupt = cancel; p.waiting > 0 {
		cancel()
	}
	return ctx, cancel
}

// drop closes the connection for good if it may be listening.
func (p *Pool) drop() {
	if p.conn == nil {
		return
	}
	if _, listens := p.txm.Dialect().Storage().(notifier); listens {
		_ = p.conn.Raw(func(any) error { return driver.ErrBadConn })
	}
	_ = p.conn.Close()
	p.conn = nil
}
