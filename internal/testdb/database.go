package testdb

import (
	"database/sql"
	"fmt"
	"os"
	"strings"
	"testing"

	_ "github.com/jackc/pgx/v5/stdlib" // registers "pgx", for OpenPlain
	_ "github.com/mattn/go-sqlite3"    // registers "sqlite3", for OpenPlain
	"github.com/stretchr/testify/require"

	"github.com/jetoutbox/outbox/dialects"
	"github.com/jetoutbox/outbox/dialects/mysqldialect"
	"github.com/jetoutbox/outbox/dialects/pgdialect"
	"github.com/jetoutbox/outbox/dialects/sqlitedialect"
)

// Database is a database that belongs to one test.
type Database struct {
	// Name is the target: SQLite, Postgres, MySQL or MariaDB.
	Name string
	// DSN is accepted by the dialect's Open and by the driver.
	DSN string
	// Dialect is the target's dialect.
	Dialect dialects.Dialect
	// Addr is the server's host:port. It is empty on SQLite.
	Addr string

	plain bool
}

// Open returns a new pool from the dialect's Open, closed when the test ends.
func (d *Database) Open(t testing.TB) *sql.DB {
	t.Helper()
	return d.pool(t, d.plain)
}

// OpenPlain returns a new pool from sql.Open, with the driver's own defaults,
// closed when the test ends.
func (d *Database) OpenPlain(t testing.TB) *sql.DB {
	t.Helper()
	return d.pool(t, true)
}

func (d *Database) pool(t testing.TB, plain bool) *sql.DB {
	t.Helper()
	db, _, err := open(d.Name, d.DSN, plain)
	require.NoError(t, err)
	t.Cleanup(func() { _ = db.Close() })
	return db
}

// Via returns the same database, reached through the proxy at addr.
func (d *Database) Via(addr string) *Database {
	if d.Addr == "" {
		panic("testdb: SQLite has no server to put a proxy in front of; use testdb.Servers")
	}
	via := *d
	via.Addr = addr
	via.DSN = strings.Replace(d.DSN, d.Addr, addr, 1)
	return &via
}

// Open opens a database in a child process, given its parent's Database.DSN and
// either its Name or its dialect's name.
func Open(dialectName, dsn string) (*sql.DB, dialects.Dialect, error) {
	v, err := parseVariant(splitList(os.Getenv(variantEnv)))
	if err != nil {
		return nil, nil, err
	}
	return open(dialectName, dsn, v.plain)
}

func open(name, dsn string, plain bool) (db *sql.DB, d dialects.Dialect, err error) {
	var driver string
	var openTuned func(string) (*sql.DB, error)
	switch name {
	case SQLite:
		d, driver, openTuned = sqlitedialect.New(), "sqlite3", sqlitedialect.Open
	case Postgres:
		d, driver, openTuned = pgdialect.New(), "pgx", pgdialect.Open
	case MySQL, MariaDB:
		d, driver, openTuned = mysqldialect.New(), "mysql", mysqldialect.Open
	default:
		return nil, nil, fmt.Errorf("testdb: unknown dialect %q: use sqlite, postgres, mysql or mariadb", name)
	}
	if plain {
		db, err = sql.Open(driver, dsn)
	} else {
		db, err = openTuned(dsn)
	}
	return db, d, err
}
