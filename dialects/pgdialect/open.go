package pgdialect

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5/stdlib"

	"github.com/jetoutbox/outbox/dialects/internal/guard"
)

// Open returns a pool of up to 32 connections. dsn is a postgres:// or
// postgresql:// URL, or key=value pairs, with any setting that pgx knows.
// It must not be empty: "postgres://" leaves all to libpq's environment
// variables. Like sql.Open, it does not connect.
//
// On these connections BEGIN travels with a transaction's first Exec, and the
// outbox's writes travel with COMMIT.
func Open(dsn string) (*sql.DB, error) {
	config, err := parseDSN(strings.TrimSpace(dsn))
	if err != nil {
		return nil, err
	}
	base := stdlib.GetConnector(*config)
	return guard.ServerPool(guard.Connector{
		Base: base.Driver(),
		Dial: func(ctx context.Context) (driver.Conn, error) {
			c, err := base.Connect(ctx)
			if err != nil {
				return nil, err
			}
			std, ok := c.(*stdConn)
			if !ok {
				return nil, errors.Join(fmt.Errorf("pgdialect: unexpected connection type %T", c), c.Close())
			}
			b := &backend{stdConn: std}
			return session{guard.NewSession(b, dialect{}.Classify), b}, nil
		},
	}), nil
}
