package main

import (
	"context"
	"crypto/rand"
	"database/sql"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	mysqldriver "github.com/go-sql-driver/mysql"
	"github.com/jackc/pgx/v5/pgxpool"
	_ "github.com/jackc/pgx/v5/stdlib"
	_ "github.com/mattn/go-sqlite3"

	"github.com/jetoutbox/outbox/dialects"
	"github.com/jetoutbox/outbox/dialects/mysqldialect"
	"github.com/jetoutbox/outbox/dialects/pgdialect"
	"github.com/jetoutbox/outbox/dialects/sqlitedialect"
	"github.com/jetoutbox/outbox/internal/testserver"
)

const (
	postgres = "postgres"
	mysql    = "mysql"
	sqlite   = "sqlite"

	poolSize = 32
)

// database is a kind of database.
type database struct {
	name, title, driver string
	open                func(dsn string) (*sql.DB, error)
	dialect             dialects.Dialect
	// id is a generated primary key, and insert the business INSERT.
	id, insert string
	// describe selects the version, and whether commits are synced.
	describe string
}

func databases() []database {
	return []database{{
		name: postgres, title: "PostgreSQL", driver: "pgx", open: pgdialect.Open, dialect: pgdialect.New(),
		id: "bigserial PRIMARY KEY", insert: "INSERT INTO business (seq) VALUES ($1)",
		describe: "SELECT split_part(current_setting('server_version'), ' ', 1), " +
			"current_setting('fsync') = 'on' AND current_setting('synchronous_commit') = 'on'",
	}, {
		name: mysql, title: "MySQL", driver: "mysql", open: mysqldialect.Open, dialect: mysqldialect.New(),
		id: "bigint AUTO_INCREMENT PRIMARY KEY", insert: "INSERT INTO business (seq) VALUES (?)",
		describe: "SELECT version(), @@innodb_flush_log_at_trx_commit = 1",
	}, {
		name: sqlite, title: "SQLite", driver: "sqlite3", open: sqlitedialect.Open, dialect: sqlitedialect.New(),
		id: "integer PRIMARY KEY", insert: "INSERT INTO business (seq) VALUES (?)",
		describe: "SELECT sqlite_version(), synchronous = 2 FROM pragma_synchronous",
	}}
}

func serverDSN(name string) (string, error) {
	variable := testserver.Kind(name).EnvVar()
	if dsn := os.Getenv(variable); dsn != "" {
		return dsn, nil
	}
	return "", fmt.Errorf("no %s server: run make bench, or set %s", name, variable)
}

// createDatabase gives the trial an empty database, with the business table.
func (t *trial) createDatabase(ctx context.Context) (err error) {
	if t.db.name == sqlite {
		dir, err := os.MkdirTemp("", "jetoutbox-bench-")
		if err != nil {
			return err
		}
		t.atEnd(func() error { return os.RemoveAll(dir) })
		t.dsn = filepath.Join(dir, "bench.db")
	} else if err := t.createOnServer(ctx); err != nil {
		return err
	}
	if t.check, err = t.plainPool(""); err != nil {
		return err
	}
	_, err = t.check.ExecContext(ctx, "CREATE TABLE business (id "+t.db.id+", seq bigint NOT NULL)")
	return err
}

func (t *trial) createOnServer(ctx context.Context) error {
	dsn, err := serverDSN(t.db.name)
	if err != nil {
		return err
	}
	admin, err := sql.Open(t.db.driver, dsn)
	if err != nil {
		return err
	}
	t.atEnd(admin.Close)
	name := "jetoutbox_bench_" + strings.ToLower(rand.Text()[:12])
	create, drop := "CREATE DATABASE "+name, "DROP DATABASE "+name
	if t.db.name == postgres {
		u, err := url.Parse(dsn)
		if err != nil {
			return fmt.Errorf("the %s DSN must be a URL", t.db.name)
		}
		u.Path = "/" + name
		t.dsn, t.addr = u.String(), u.Host
		create, drop = create+" TEMPLATE template0", drop+" WITH (FORCE)"
	} else {
		cfg, err := mysqldriver.ParseDSN(dsn)
		if err != nil {
			return err
		}
		cfg.DBName = name
		t.dsn, t.addr = cfg.FormatDSN(), cfg.Addr
	}
	if _, err := admin.ExecContext(ctx, create); err != nil {
		return err
	}
	t.atEnd(func() error {
		_, err := admin.Exec(drop)
		return err
	})
	return nil
}

// plainDSN adds params to the trial's DSN and, on SQLite, what makes it durable and concurrent.
func (t *trial) plainDSN(params string) string {
	if t.db.name == sqlite {
		params = strings.TrimSuffix("_journal_mode=WAL&_synchronous=FULL&_busy_timeout=60000&"+params, "&")
	}
	switch {
	case params == "":
		return t.dsn
	case strings.Contains(t.dsn, "?"):
		return t.dsn + "&" + params
	}
	return t.dsn + "?" + params
}

// plainPool is a pool from sql.Open.
func (t *trial) plainPool(params string) (*sql.DB, error) {
	db, err := sql.Open(t.db.driver, t.plainDSN(params))
	if err != nil {
		return nil, err
	}
	db.SetMaxOpenConns(poolSize)
	db.SetMaxIdleConns(poolSize)
	t.atEnd(db.Close)
	return db, nil
}

// bestPlainPool is plainPool with the driver's fastest settings.
func (t *trial) bestPlainPool() (*sql.DB, error) {
	db, err := t.plainPool(map[string]string{mysql: "interpolateParams=true", sqlite: "_stmt_cache_size=64"}[t.db.name])
	if err == nil && t.db.name == sqlite {
		db.SetMaxOpenConns(1) // writers queue here instead of polling for the lock
	}
	return db, err
}

// dialectPool is a pool from the dialect's Open.
func (t *trial) dialectPool() (*sql.DB, error) {
	db, err := t.db.open(t.dsn)
	if err == nil {
		t.atEnd(db.Close)
	}
	return db, err
}

func (t *trial) pgxPool(ctx context.Context) (*pgxpool.Pool, error) {
	pool, err := pgxpool.New(ctx, t.plainDSN(fmt.Sprintf("pool_max_conns=%d", poolSize)))
	if err == nil {
		t.atEnd(func() error { pool.Close(); return nil })
	}
	return pool, err
}

// count runs a query for one number on the benchmark's own connection.
func (t *trial) count(ctx context.Context, query string) (n int, err error) {
	err = t.check.QueryRowContext(ctx, query).Scan(&n)
	return n, err
}

// expect fails unless query counts want.
func (t *trial) expect(ctx context.Context, want int, query string) error {
	got, err := t.count(ctx, query)
	if err == nil && got != want {
		err = fmt.Errorf("%s: got %d, want %d", query, got, want)
	}
	return err
}

// analyze gives PostgreSQL the statistics that autovacuum would soon have gathered.
func (t *trial) analyze(ctx context.Context, tables string) (err error) {
	if t.db.name == postgres {
		_, err = t.check.ExecContext(ctx, "ANALYZE "+tables)
	}
	return err
}

// describeServer returns the version, with a warning if commits are not synced.
func (t *trial) describeServer(ctx context.Context) (string, error) {
	var version string
	var durable bool
	err := t.check.QueryRowContext(ctx, t.db.describe).Scan(&version, &durable)
	if !durable {
		version += " (NOT DURABLE)"
	}
	return t.db.title + " " + version, err
}
