package store

import (
	"context"
	"database/sql"

	"github.com/jetoutbox/outbox/dialects"
	"github.com/jetoutbox/outbox/internal/query"
)

// pipeline is a dialect that can send several statements in one round trip.
type pipeline interface {
	Pipeline(ctx context.Context, conn *sql.Conn, write bool, statements []dialects.Statement) (sent bool, err error)
}

func (s *Store) withPreamble(statements []dialects.Statement) []dialects.Statement {
	if s.traits.Preamble == "" {
		return statements
	}
	return append([]dialects.Statement{{SQL: s.traits.Preamble}}, statements...)
}

// read runs queries. Here and below, a nil conn means any of the pool.
func (s *Store) read(ctx context.Context, conn *sql.Conn, statements ...dialects.Statement) error {
	return s.send(ctx, conn, false, statements)
}

// write runs statements in one transaction.
func (s *Store) write(ctx context.Context, conn *sql.Conn, statements ...dialects.Statement) error {
	return s.send(ctx, conn, true, statements)
}

func (s *Store) send(ctx context.Context, conn *sql.Conn, write bool, statements []dialects.Statement) error {
	statements = s.withPreamble(statements)
	if p, ok := s.sql.(pipeline); ok {
		if conn == nil {
			var err error
			if conn, err = s.db.Conn(ctx); err != nil {
				return err
			}
			defer conn.Close()
		}
		if sent, err := p.Pipeline(ctx, conn, write, statements); sent || err != nil {
			return err
		}
	}
	switch {
	case write || s.traits.Preamble != "":
		return s.transact(ctx, conn, func(r dialects.Runner) error { return dialects.Run(s.begun(ctx), r, statements...) })
	case conn != nil:
		return dialects.Run(ctx, conn, statements...)
	default:
		return dialects.Run(ctx, s.db, statements...)
	}
}

// transact runs fn at READ COMMITTED: under a snapshot a renewal would make a
// completion fail, and MySQL would lock the gaps that the application inserts into.
func (s *Store) transact(ctx context.Context, conn *sql.Conn, fn func(dialects.Runner) error) error {
	options := sql.TxOptions{Isolation: sql.LevelReadCommitted}
	if conn != nil {
		tx, err := conn.BeginTx(ctx, &options)
		if err != nil {
			return err
		}
		defer tx.Rollback()
		if err := fn(tx); err != nil {
			return err
		}
		return tx.Commit()
	}
	tx, err := s.dialect.Begin(ctx, s.db, options)
	if err != nil {
		return err
	}
	defer tx.Rollback()
	if err := fn(tx.SQL()); err != nil {
		return err
	}
	return tx.Commit(ctx)
}

// begun is the context for statements in our own transaction. On SQLite they
// cannot wait, and the driver's watch on a context costs time for each row.
func (s *Store) begun(ctx context.Context) context.Context {
	if s.dialect.SingleWriter() {
		return context.WithoutCancel(ctx)
	}
	return ctx
}

// taker is a rendered query.Take. It never waits for a row's lock, so whatever
// is built on it cannot deadlock, or stall behind another transaction.
type taker struct {
	pick   *query.Template
	change *query.Template // nil where pick does both
}

// renderTaker renders t, whose parameters are the first args arguments.
func (s *Store) renderTaker(t query.Take, args int) taker {
	t.Select.SkipLocked = true
	if s.traits.Compound {
		return taker{pick: s.compile(t)}
	}
	return taker{s.compile(t.Select), s.compile(t.Change(query.In(t.Key, query.Arg(args))))}
}

// taking is one use of a taker. row scans a row and returns its key.
type taking struct {
	taker
	args []any
	row  func(dialects.Scanner) (int64, error)
}

// keysInto returns a row callback for a taker that selects only its key.
func keysInto(list *[]int64) func(dialects.Scanner) (int64, error) {
	var key int64
	return func(row dialects.Scanner) (int64, error) {
		err := row.Scan(&key)
		*list = append(*list, key)
		return key, err
	}
}

// take runs the takings in one transaction. After an error, their rows mean nothing.
func (s *Store) take(ctx context.Context, conn *sql.Conn, takings ...taking) error {
	var keys []int64
	pick := func(t taking) dialects.Statement {
		return s.query(t.pick, func(row dialects.Scanner) error {
			key, err := t.row(row)
			keys = append(keys, key)
			return err
		}, t.args...)
	}
	if s.traits.Compound {
		statements := make([]dialects.Statement, len(takings))
		for i, t := range takings {
			statements[i] = pick(t)
		}
		return s.write(ctx, conn, statements...)
	}
	return s.transact(ctx, conn, func(r dialects.Runner) error {
		ctx := s.begun(ctx)
		for _, t := range takings {
			keys = keys[:0]
			if err := dialects.Run(ctx, r, pick(t)); err != nil {
				return err
			}
			for _, chunk := range s.chunks(keys) {
				if err := dialects.Run(ctx, r, s.bind(t.change, append(t.args, chunk)...)); err != nil {
					return err
				}
			}
		}
		return nil
	})
}
