package engine

import (
	"context"
	"database/sql"
	"errors"
	"sync"
	"sync/atomic"
)

// WakeUp carries hints between processes; see jetoutbox.WakeUp.
type WakeUp interface {
	Notify(ctx context.Context, message string) error
	Listen(ctx context.Context, receive func(message string)) error
}

// hub is the wake-up within one process.
type hub struct {
	mu        sync.Mutex
	receivers map[*func(string)]struct{}
	// fed is set while the database's notifications flow in.
	fed atomic.Bool
}

// NewHub returns a wake-up that stays within the process.
func NewHub() WakeUp { return &hub{} }

func (h *hub) Notify(_ context.Context, message string) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	for receive := range h.receivers {
		(*receive)(message)
	}
	return nil
}

func (h *hub) subscribe(receive func(string)) (cancel func()) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.receivers == nil {
		h.receivers = map[*func(string)]struct{}{}
	}
	h.receivers[&receive] = struct{}{}
	return func() {
		h.mu.Lock()
		defer h.mu.Unlock()
		delete(h.receivers, &receive)
	}
}

func (h *hub) Listen(ctx context.Context, receive func(string)) error {
	defer h.subscribe(receive)()
	receive("")
	<-ctx.Done()
	return ctx.Err()
}

// notifier is a dialect whose server carries wake-ups.
type notifier interface {
	Notify(ctx context.Context, db *sql.DB, message string) error
	Subscribe(ctx context.Context, conn *sql.Conn) error
	Receive(ctx context.Context, conn *sql.Conn) (string, error)
}

// WakeUp returns the database's own wake-up, or else one within the manager.
func (p *Pool) WakeUp() WakeUp {
	if n, ok := p.txm.Dialect().Storage().(notifier); ok {
		return serverWakeUp{p, n}
	}
	return &p.hub
}

// serverWakeUp listens on the reserved connection, between renewals.
type serverWakeUp struct {
	pool   *Pool
	server notifier
}

func (w serverWakeUp) Notify(ctx context.Context, message string) error {
	if !w.pool.hub.fed.Load() {
		_ = w.pool.hub.Notify(ctx, message) // it will not come back from the server
	}
	return w.server.Notify(ctx, w.pool.txm.Pool(), message)
}

func (w serverWakeUp) Listen(ctx context.Context, receive func(string)) error {
	p := w.pool
	defer p.hub.subscribe(receive)()
	if p.hub.fed.Load() {
		receive("")
	}
	select {
	case p.leader <- struct{}{}:
		defer func() { p.hub.fed.Store(false); <-p.leader }()
	case <-ctx.Done():
		return ctx.Err()
	}
	var subscribed *sql.Conn
	var unsupported error
	for ctx.Err() == nil && unsupported == nil {
		err := p.Reserved(ctx, func(conn *sql.Conn) error {
			if conn != subscribed {
				// Not under ctx alone: a stalled server must not keep the turn from renewals.
				bounded, cancel := context.WithTimeout(ctx, connectTimeout)
				defer cancel()
				if err := w.server.Subscribe(bounded, conn); errors.Is(err, errors.ErrUnsupported) {
					unsupported = err
					return nil
				} else if err != nil {
					return err
				}
				subscribed = conn
				p.hub.fed.Store(true)
				_ = p.hub.Notify(ctx, "")
			}
			return w.pump(ctx, conn)
		})
		if err != nil {
			return err
		}
	}
	return errors.Join(unsupported, ctx.Err())
}

// pump passes notifications on until another wants the connection.
func (w serverWakeUp) pump(ctx context.Context, conn *sql.Conn) error {
	ctx, cancel := w.pool.yielding(ctx)
	defer cancel()
	for ctx.Err() == nil {
		message, err := w.server.Receive(ctx, conn)
		if err == nil {
			_ = w.pool.hub.Notify(ctx, message)
		} else if ctx.Err() == nil {
			return err
		}
	}
	return nil
}
