package pgdialect

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/jetoutbox/outbox/dialects"
)

// sendBatch sends the statements in one round trip and returns the first error.
// A statement that has a Result, or picks its own exec mode, splits the batch
// and is sent by itself.
func sendBatch(ctx context.Context, conn *pgx.Conn, statements []dialects.Statement) error {
	for len(statements) > 0 {
		n := slices.IndexFunc(statements, travelsAlone)
		if n < 0 {
			n = len(statements)
		}
		var err error
		if n == 0 {
			n, err = 1, sendAlone(ctx, conn, statements[0])
		} else {
			err = errors.Join(pipeline(ctx, conn, statements[:n]))
		}
		if err != nil {
			return err
		}
		statements = statements[n:]
	}
	return nil
}

func travelsAlone(s dialects.Statement) bool {
	return s.Result != nil || len(s.Args) > 0 && isMode(s.Args[0])
}

// isMode spots the argument that pgx honours everywhere but in a batch.
func isMode(arg any) bool {
	_, ok := arg.(pgx.QueryExecMode)
	return ok
}

func sendAlone(ctx context.Context, conn *pgx.Conn, s dialects.Statement) error {
	if s.Row != nil {
		rows, err := conn.Query(ctx, s.SQL, s.Args...)
		if err != nil {
			return err
		}
		return errors.Join(feed(conn, rows, s.Row), rows.Err())
	}
	tag, err := conn.Exec(ctx, s.SQL, s.Args...)
	if err != nil || s.Result == nil {
		return err
	}
	return s.Result(driver.RowsAffected(tag.RowsAffected()))
}

// pipeline keeps the errors of Row functions apart from the server's, since
// they stop nothing that was sent.
func pipeline(ctx context.Context, conn *pgx.Conn, statements []dialects.Statement) (rowErr, err error) {
	queries := make([]pgx.QueuedQuery, len(statements))
	batch := pgx.Batch{QueuedQueries: make([]*pgx.QueuedQuery, len(statements))}
	for i, s := range statements {
		queries[i] = pgx.QueuedQuery{SQL: s.SQL, Arguments: s.Args}
		batch.QueuedQueries[i] = &queries[i]
	}
	results := conn.SendBatch(ctx, &batch)
	for _, s := range statements {
		var rows pgx.Rows
		if s.Row == nil {
			_, err = results.Exec()
		} else if rows, err = results.Query(); err == nil {
			rowErr = errors.Join(rowErr, feed(conn, rows, s.Row))
			err = rows.Err()
		}
		if err != nil {
			break
		}
	}
	if closeErr := results.Close(); err == nil {
		err = closeErr
	}
	return rowErr, err
}

func feed(conn *pgx.Conn, rows pgx.Rows, row func(dialects.Scanner) error) error {
	defer rows.Close()
	scanner := &rowScanner{conn: conn, rows: rows}
	for rows.Next() {
		if err := row(scanner); err != nil {
			return err
		}
	}
	return nil
}

// rowScanner avoids Rows.Scan, whose failure would hide the rest of the batch's
// results. Every row must be scanned into the same types.
type rowScanner struct {
	conn  *pgx.Conn
	rows  pgx.Rows
	plans []pgtype.ScanPlan
}

func (s *rowScanner) Scan(dest ...any) error {
	values := s.rows.RawValues()
	if len(dest) != len(values) {
		return fmt.Errorf("pgdialect: %d destinations for %d columns", len(dest), len(values))
	}
	if s.plans == nil {
		for i, field := range s.rows.FieldDescriptions() {
			s.plans = append(s.plans, s.conn.TypeMap().PlanScan(field.DataTypeOID, field.Format, dest[i]))
		}
	}
	for i, plan := range s.plans {
		if err := plan.Scan(values[i], dest[i]); err != nil {
			return pgx.ScanArgError{ColumnIndex: i, Err: err}
		}
	}
	return nil
}
