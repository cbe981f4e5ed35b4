// Package guard holds the transaction logic that the dialects share: Tx on top
// of database/sql, and Session beneath it, on connections from a dialect's Open.
package guard

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"

	"github.com/jetoutbox/outbox/dialects"
)

// Conn is the part of a driver's connection that a Session passes on.
type Conn interface {
	driver.Conn
	driver.ConnPrepareContext
	driver.ExecerContext
	driver.QueryerContext
	driver.Pinger
	driver.NamedValueChecker
	driver.SessionResetter
	driver.Validator
}

// Backend is a connection with a dialect's way of running transactions.
type Backend interface {
	Conn
	Start(ctx context.Context, opts driver.TxOptions) error
	// Commit ends the transaction either way. last is empty unless Rules.Pipelines
	// is set. An error means a rollback, unless it wraps dialects.ErrCommitUnknown.
	Commit(ctx context.Context, last []dialects.Statement) error
	Rollback() error
	// Alive reports whether the transaction is still open, after cause if there is one.
	Alive(cause error) bool
}

// Session refuses statements once the server has ended their transaction, and
// keeps a managed transaction from being ended by anything but its Tx.
// database/sql serialises all calls.
type Session struct {
	Conn
	backend  Backend
	classify func(string) dialects.Effect

	open  bool
	owner *Tx   // nil for a transaction begun directly on the *sql.DB
	ended error // why the open transaction cannot go on
}

// NewSession guards b.
func NewSession(b Backend, classify func(string) dialects.Effect) *Session {
	return &Session{Conn: b, backend: b, classify: classify}
}

// BeginTx implements driver.ConnBeginTx.
func (s *Session) BeginTx(ctx context.Context, opts driver.TxOptions) (driver.Tx, error) {
	if err := s.backend.Start(ctx, opts); err != nil {
		return nil, err
	}
	s.open, s.owner, s.ended = true, nil, nil
	if c, ok := ctx.(*beginContext); ok {
		s.owner = c.tx
		c.tx.guarded = true
	}
	return sessionTx{s}, nil
}

// ExecContext implements driver.ExecerContext.
func (s *Session) ExecContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Result, error) {
	return s.exec(query, func() (driver.Result, error) { return s.backend.ExecContext(ctx, query, args) })
}

// QueryContext implements driver.QueryerContext.
func (s *Session) QueryContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Rows, error) {
	return s.query(query, func() (driver.Rows, error) { return s.backend.QueryContext(ctx, query, args) })
}

// PrepareContext implements driver.ConnPrepareContext.
func (s *Session) PrepareContext(ctx context.Context, query string) (driver.Stmt, error) {
	if _, err := s.admit(query); err != nil {
		return nil, err
	}
	prepared, err := s.backend.PrepareContext(ctx, query)
	if err != nil {
		s.observe(err, false)
		return nil, err
	}
	return &stmt{Stmt: prepared, session: s, query: query}, nil
}

func (s *Session) exec(query string, send func() (driver.Result, error)) (driver.Result, error) {
	opaque, err := s.admit(query)
	if err != nil {
		return nil, err
	}
	result, err := send()
	s.observe(err, opaque)
	if err == nil && s.ended != nil {
		return nil, s.ended
	}
	return result, err
}

func (s *Session) query(query string, send func() (driver.Rows, error)) (driver.Rows, error) {
	opaque, err := s.admit(query)
	if err != nil {
		return nil, err
	}
	rows, err := send()
	if err != nil || !s.open {
		s.observe(err, opaque)
		return rows, err
	}
	return &Rows{Rows: rows, session: s, opaque: opaque}, nil
}

func (s *Session) admit(query string) (opaque bool, err error) {
	if s.ended != nil || s.owner == nil {
		return false, s.ended
	}
	effect := s.classify(query)
	// The manager's own savepoints pass through here.
	return effect&dialects.Opaque != 0, (effect &^ dialects.Savepoint).Refusal()
}

// observe checks on the transaction after a statement that failed or was opaque.
func (s *Session) observe(err error, opaque bool) {
	if !s.open || s.ended != nil || err == nil && !opaque || errors.Is(err, driver.ErrSkip) || s.backend.Alive(err) {
		return
	}
	ended := dialects.Ended(err)
	s.ended = ended
	if s.owner != nil {
		s.owner.ended.Store(&ended)
	}
}

// sessionTx is the driver.Tx of a Session.
type sessionTx struct{ *Session }

func (t sessionTx) leave() (owner *Tx, refusal error) {
	owner, refusal = t.owner, t.ended
	t.open, t.owner, t.ended = false, nil, nil
	if owner != nil && owner.phase.Load() == active && owner.begin.Err() == nil {
		direct := fmt.Errorf("%w: Commit or Rollback was called on its *sql.Tx, so it was rolled back", dialects.ErrTxControl)
		owner.ended.CompareAndSwap(nil, &direct)
		return owner, direct
	}
	return owner, refusal
}

func (t sessionTx) Commit() error {
	owner, refusal := t.leave()
	if refusal == nil && owner != nil && owner.phase.Load() != committing {
		refusal = dialects.ErrTxControl
	}
	switch {
	case refusal != nil:
		return errors.Join(refusal, t.backend.Rollback())
	case owner == nil:
		return t.backend.Commit(context.Background(), nil)
	}
	return t.backend.Commit(owner.commitCtx, owner.last)
}

func (t sessionTx) Rollback() error {
	_, refusal := t.leave()
	err := t.backend.Rollback()
	if errors.Is(refusal, dialects.ErrTxControl) {
		return refusal
	}
	return err
}

// Connector opens a dialect's connections.
type Connector struct {
	Base driver.Driver
	Dial func(context.Context) (driver.Conn, error)
	// Cleanup, if set, runs when the *sql.DB is closed.
	Cleanup func() error
}

var _ io.Closer = Connector{}

type ownDriver struct{ driver.Driver }

// Connect implements driver.Connector.
func (c Connector) Connect(ctx context.Context) (driver.Conn, error) { return c.Dial(ctx) }

// Driver implements driver.Connector.
func (c Connector) Driver() driver.Driver { return ownDriver{c.Base} }

// Close implements io.Closer.
func (c Connector) Close() error {
	if c.Cleanup == nil {
		return nil
	}
	return c.Cleanup()
}
