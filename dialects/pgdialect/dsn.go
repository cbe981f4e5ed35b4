package pgdialect

import (
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"github.com/jackc/pgx/v5"
)

func parseDSN(dsn string) (*pgx.ConnConfig, error) {
	if dsn == "" { // as from an unset variable; pgx would pick a local server
		return nil, errors.New(`pgdialect: the DSN is empty: pass postgres://user:password@host:5432/database, or "postgres://" to use PGHOST and libpq's other environment variables`)
	}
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
