package testserver

import (
	"context"
	"database/sql"
	"fmt"
	"io"
	"net"

	_ "github.com/go-sql-driver/mysql" // registers "mysql"
	_ "github.com/jackc/pgx/v5/stdlib" // registers "pgx"
)

func probeSQL(driver string) func(context.Context, *Server) error {
	return func(ctx context.Context, s *Server) error {
		db, err := sql.Open(driver, s.DSN)
		if err != nil {
			return err
		}
		defer db.Close()
		return db.PingContext(ctx)
	}
}

func probeReply(request, want string) func(context.Context, *Server) error {
	return func(ctx context.Context, s *Server) error {
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", s.Addr)
		if err != nil {
			return err
		}
		defer conn.Close()
		defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
		if _, err := io.WriteString(conn, request); err != nil {
			return err
		}
		got := make([]byte, len(want))
		if _, err := io.ReadFull(conn, got); err != nil {
			return err
		}
		if string(got) != want {
			return fmt.Errorf("the reply began with %q, not %q", got, want)
		}
		return nil
	}
}
