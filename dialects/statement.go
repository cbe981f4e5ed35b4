package dialects

import (
	"context"
	"database/sql"
)

// Statement is SQL whose sending is left to the dialect, so that several can
// share a round trip.
type Statement struct {
	SQL  string
	Args []any
	// Row, if set, makes the statement a query and is called for each row. It
	// may run after a COMMIT sent in the same round trip, so it cannot veto one.
	Row func(Scanner) error
	// Result, if set, sees the result before anything else is sent, and can
	// fail the transaction.
	Result func(sql.Result) error
}

// Scanner is one row of a result.
type Scanner interface {
	Scan(dest ...any) error
}

// Runner is a pool, a connection or a transaction.
type Runner interface {
	ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error)
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
}

// Run sends the statements one by one and stops at the first error.
func Run(ctx context.Context, r Runner, statements ...Statement) error {
	for _, s := range statements {
		if err := s.run(ctx, r); err != nil {
			return err
		}
	}
	return nil
}

func (s Statement) run(ctx context.Context, r Runner) error {
	if s.Row == nil {
		result, err := r.ExecContext(ctx, s.SQL, s.Args...)
		if err != nil || s.Result == nil {
			return err
		}
		return s.Result(result)
	}
	rows, err := r.QueryContext(ctx, s.SQL, s.Args...)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		if err := s.Row(rows); err != nil {
			return err
		}
	}
	return rows.Err()
}
