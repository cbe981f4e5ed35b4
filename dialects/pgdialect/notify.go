package pgdialect

import (
	"context"
	"database/sql"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"
)

const channel = "jetoutbox"

// Notify sends a wake-up to every process that listens.
func (storage) Notify(ctx context.Context, db *sql.DB, message string) error {
	_, err := db.ExecContext(ctx, "SELECT pg_notify('"+channel+"', $1)", message)
	return err
}

// Subscribe makes conn receive wake-ups. It fails with errors.ErrUnsupported
// where the connection never can.
func (storage) Subscribe(ctx context.Context, conn *sql.Conn) error {
	ok, err := withPgx(conn, func(c *pgx.Conn) error {
		// A pooler makes up the process id that it announces. A LISTEN would stay
		// behind on its server connection, and notifications pile up in other clients.
		var pid int64
		if err := c.QueryRow(ctx, "SELECT pg_backend_pid()").Scan(&pid); err != nil {
			return err
		}
		if pid != int64(c.PgConn().PID()) {
			return fmt.Errorf("LISTEN through a connection pooler: %w", errors.ErrUnsupported)
		}
		_, err := c.Exec(ctx, "LISTEN "+channel)
		return err
	})
	if !ok && err == nil {
		return fmt.Errorf("LISTEN on a driver that hides its pgx connection: %w", errors.ErrUnsupported)
	}
	return err
}

// Receive waits for a wake-up. When ctx ends, conn stays usable.
func (storage) Receive(ctx context.Context, conn *sql.Conn) (message string, err error) {
	_, err = withPgx(conn, func(c *pgx.Conn) error {
		n, err := c.WaitForNotification(ctx)
		if n == nil {
			return err
		}
		message = n.Payload
		return nil
	})
	return message, err
}
