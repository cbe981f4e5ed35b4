package guard

import (
	"context"
	"database/sql/driver"
)

// stmt runs a prepared statement under its session's guard. If the backend's
// statement is a Forwarded, it runs as text on the backend.
type stmt struct {
	driver.Stmt
	session *Session
	query   string
}

// Forwarded marks a prepared statement that runs through its connection's
// ExecContext and QueryContext, which find it again by its text.
type Forwarded struct{ driver.Stmt }

func (s *stmt) ExecContext(ctx context.Context, args []driver.NamedValue) (driver.Result, error) {
	prepared, ok := s.Stmt.(driver.StmtExecContext)
	if !ok {
		return s.session.ExecContext(ctx, s.query, args)
	}
	return s.session.exec(ctx, s.query, func() (driver.Result, error) { return prepared.ExecContext(ctx, args) })
}

func (s *stmt) QueryContext(ctx context.Context, args []driver.NamedValue) (driver.Rows, error) {
	prepared, ok := s.Stmt.(driver.StmtQueryContext)
	if !ok {
		return s.session.QueryContext(ctx, s.query, args)
	}
	return s.session.query(ctx, s.query, func() (driver.Rows, error) { return prepared.QueryContext(ctx, args) })
}
