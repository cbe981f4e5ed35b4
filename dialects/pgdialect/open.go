package pgdialect

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"

	"github.com/jetoutbox/outbox/dialects/internal/guard"
)

// Open returns a pool of up to 32 connections. dsn is a postgres:// or
// postgresql:// URL, or key=value pairs, with any setting that pgx knows.
// Like sql.Open, it does not connect.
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

func parseDSN(dsn string) (*pgx.ConnConfig, error) {
	if scheme, rest, ok := strings.Cut(dsn, "://"); ok && !strings.Contains(scheme, "=") {
		// SQLAlchemy's URLs name a driver after a plus sign.
		scheme, _, _ = strings.Cut(strings.ToLower(scheme), "+")
		if scheme != "postgres" && scheme != "postgresql" {
			return nil, errors.New("pgdialect: the URL must start with postgres:// or postgresql://")
		}
		dsn = "postgres://" + rest
	}
	config, err := pgx.ParseConfig(dsn)
	if err != nil {
		// pgx quotes the DSN, and can only guess where a malformed one has its password.
		if file, ok := errors.AsType[*fs.PathError](err); ok {
			return nil, fmt.Errorf("pgdialect: a file named in the DSN: %w", file)
		}
		return nil, errors.New("pgdialect: invalid DSN: want postgres://user:password@host:5432/database?sslmode=require " +
			"with special characters percent-encoded, or key=value pairs; check the port and the settings' values")
	}
	for name := range config.RuntimeParams {
		// pgxpool's settings would reach the server, which refuses them.
		if strings.HasPrefix(name, "pool_") {
			delete(config.RuntimeParams, name)
		}
	}
	return config, nil
}
