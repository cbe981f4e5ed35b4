package testdb

import (
	"context"
	"crypto/rand"
	"database/sql"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/go-sql-driver/mysql"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/jetoutbox/outbox/dialects/mysqldialect"
	"github.com/jetoutbox/outbox/dialects/pgdialect"
)

const adminTimeout = time.Minute

// create makes a database on a server and drops it when the test ends.
func create(t testing.TB, target, adminDSN string, v variant) *Database {
	t.Helper()
	d, name := createKept(t, target, adminDSN, v)
	t.Cleanup(func() {
		err := asAdmin(target, adminDSN, func(ctx context.Context, admin *sql.DB) error {
			return drop(ctx, admin, target, name)
		})
		assert.NoError(t, err, "drop the %s database %s", target, name)
	})
	return d
}

func createKept(t testing.TB, target, adminDSN string, v variant) (d *Database, name string) {
	t.Helper()
	name = "jetoutbox_test_" + strings.ToLower(rand.Text()[:12])
	statement := "CREATE DATABASE " + name
	d = &Database{Name: target, plain: v.plain}
	if target == Postgres {
		statement += " TEMPLATE template0" // nobody can be connected to it, or have added to it
		d.Dialect = pgdialect.New()
		d.Addr, d.DSN = postgresDSN(t, adminDSN, name, v)
	} else {
		d.Dialect = mysqldialect.New()
		d.Addr, d.DSN = mysqlDSN(t, adminDSN, name, v)
	}
	err := asAdmin(target, adminDSN, func(ctx context.Context, admin *sql.DB) error {
		_, err := admin.ExecContext(ctx, statement)
		return err
	})
	require.NoError(t, err, "create a %s database at %s", target, d.Addr)
	return d, name
}

// asAdmin keeps no pool between calls, so that goroutine leak checks see none.
func asAdmin(target, adminDSN string, fn func(context.Context, *sql.DB) error) error {
	admin, _, err := open(target, adminDSN, true)
	if err != nil {
		return err
	}
	defer admin.Close()
	ctx, cancel := context.WithTimeout(context.Background(), adminTimeout)
	defer cancel()
	return fn(ctx, admin)
}

// drop first ends the database's sessions: one left in a transaction would block it.
func drop(ctx context.Context, admin *sql.DB, target, name string) error {
	if target == Postgres {
		_, err := admin.ExecContext(ctx, "DROP DATABASE "+name+" WITH (FORCE)")
		return err
	}
	var sessions sql.NullString
	err := admin.QueryRowContext(ctx,
		"SELECT GROUP_CONCAT(id) FROM information_schema.processlist WHERE db = ?", name).Scan(&sessions)
	if err != nil {
		return err
	}
	for _, id := range splitList(sessions.String) {
		_, _ = admin.ExecContext(ctx, "KILL "+id) // it may have ended meanwhile
	}
	_, err = admin.ExecContext(ctx, "DROP DATABASE "+name)
	return err
}

func postgresURL(t testing.TB, dsn string) *url.URL {
	t.Helper()
	u, err := url.Parse(dsn)
	// The parse error is left out because it repeats the password.
	require.True(t, err == nil && u.Port() != "", "a PostgreSQL test DSN must look like postgres://user@host:port/database")
	return u
}

func postgresDSN(t testing.TB, adminDSN, name string, v variant) (addr, dsn string) {
	t.Helper()
	u := postgresURL(t, adminDSN)
	u.Path = "/" + name
	if v.execMode != "" {
		params := u.Query()
		params.Set("default_query_exec_mode", v.execMode)
		u.RawQuery = params.Encode()
	}
	return u.Host, u.String()
}

func mysqlDSN(t testing.TB, adminDSN, name string, v variant) (addr, dsn string) {
	t.Helper()
	cfg, err := mysql.ParseDSN(adminDSN)
	require.NoError(t, err, "a MySQL test DSN must look like user@tcp(host:port)/")
	cfg.DBName = name
	// Params spells out a false value, which FormatDSN would omit from a typed field.
	if cfg.Params == nil {
		cfg.Params = map[string]string{}
	}
	for _, param := range v.mysqlParams {
		key, value, _ := strings.Cut(param, "=")
		cfg.Params[key] = value
	}
	return cfg.Addr, cfg.FormatDSN()
}
