// Package guard holds the transaction logic that the dialects share: Tx on top
// of database/sql, and Session beneath it, on connections from a dialect's Open.
package guard

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"

	"github.com/jetoutbox/outbox/dialects"
	"github.com/jetoutbox/outbox/internal/bracket"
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
	return s.exec(ctx, query, func() (driver.Result, error) { return s.backend.ExecContext(ctx, query, args) })
}

// QueryContext implements driver.QueryerContext.
func (s *Session) QueryContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Rows, error) {
	return s.query(ctx, query, func() (driver.Rows, error) { return s.backend.QueryContext(ctx, query, args) })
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

func (s *Session) exec(ctx context.Context, query string, send func() (driver.Result, error)) (driver.Result, error) {
	opaque, err := s.enter(ctx, query)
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

func (s *Session) query(ctx context.Context, query string, send func() (driver.Rows, error)) (driver.Rows, error) {
	opaque, err := s.enter(ctx, query)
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

// enter admits a statement that is about to run, and opens the bracket of an opaque one.
func (s *Session) enter(ctx context.Context, query string) (opaque bool, err error) {
	if opaque, err = s.admit(query); opaque && err == nil {
		err = bracket.Connection.Open(func(query string) error { return s.control(ctx, query) })
		s.observe(err, false)
	}
	return opaque, err
}

func (s *Session) control(ctx context.Context, query string) error {
	_, err := s.backend.ExecContext(ctx, query, nil)
	return err
}

// observe checks on the transaction after a statement that failed or was opaque.
func (s *Session) observe(err error, opaque bool) {
	var ended error
	switch {
	case !s.open || s.ended != nil || errors.Is(err, driver.ErrSkip):
	case opaque:
		ctx, cancel := context.WithTimeout(context.Background(), Grace)
		defer cancel()
		ended = bracket.Connection.Close(func(query string) error { return s.control(ctx, query) }, err, s.owner.rules.Rejected)
	case err != nil && !s.backend.Alive(err):
		ended = dialects.Ended(err)
	}
	if ended != nil {
		s.end(ended)
	}
}

func (s *Session) end(ended error) {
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
