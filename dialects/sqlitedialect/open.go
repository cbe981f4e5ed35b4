package sqlitedialect

import (
	"cmp"
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"net/url"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/mattn/go-sqlite3"

	"github.com/jetoutbox/outbox/dialects/internal/guard"
)

// Open returns a pool for the database at dsn: a path, or a sqlite:// or file:
// URL, with any of go-sqlite3's settings after a question mark. Unless dsn says
// otherwise it uses WAL, synchronous=FULL, foreign keys and a statement cache.
// Like sql.Open, it does not connect. It refuses what looks like another
// database's DSN: start such a path with "./".
//
// Writers take turns in order of arrival, and readers do not wait for them. A
// transaction waits for its turn until its context ends. A write outside one
// also gives up on a lock that is held for a minute, or for _busy_timeout.
//
// ":memory:" is an empty database that is private to the pool. So that it can
// be read while a transaction is open, it is an unsynced temporary file, which
// closing the pool removes. On Linux, macOS and the BSDs, a later Open of
// ":memory:" removes those of processes that ended without closing theirs.
func Open(dsn string) (*sql.DB, error) {
	path, params, err := parseDSN(strings.TrimSpace(dsn))
	if err != nil {
		return nil, err
	}
	timeout, err := strconv.ParseUint(cmp.Or(params.Get("_timeout"), params.Get("_busy_timeout"), "60000"), 10, 31)
	if err != nil {
		return nil, errors.New("sqlitedialect: _busy_timeout must be a number of milliseconds")
	}
	patience := time.Duration(max(timeout, 1)) * time.Millisecond
	params.Del("_timeout")
	params.Set("_busy_timeout", "0")

	base := &sqlite3.SQLiteDriver{}
	connector := guard.Connector{Base: base}
	writers := &gate{turn: make(chan struct{}, 1), shared: true}
	if path == ":memory:" || params.Get("mode") == "memory" {
		dir, remove, err := newScratch()
		if err != nil {
			return nil, fmt.Errorf("sqlitedialect: making a temporary database: %w", err)
		}
		connector.Cleanup = remove
		path, writers.shared = filepath.Join(dir, "memory.db"), false
		params.Del("mode")
		setDefault(params, "OFF", "_synchronous", "_sync")
	}
	// Connections opened later must find the same file, wherever the process is by then.
	if path, err = filepath.Abs(path); err != nil {
		return nil, fmt.Errorf("sqlitedialect: %w", err)
	}
	params.Del("cache") // a shared cache makes readers fail on the writer's tables
	if params.Get("mode") != "ro" {
		setDefault(params, "WAL", "_journal_mode", "_journal")
	}
	setDefault(params, "FULL", "_synchronous", "_sync")
	setDefault(params, "1", "_foreign_keys", "_fk")
	setDefault(params, "64", "_stmt_cache_size")
	uri := "file:" + (&url.URL{Path: filepath.ToSlash(path)}).EscapedPath() + "?" + params.Encode()

	connector.Dial = func(ctx context.Context) (driver.Conn, error) {
		var c driver.Conn
		err := whileBusy(ctx, patience, func() (err error) {
			c, err = base.Open(uri)
			return err
		})
		if err != nil {
			return nil, fmt.Errorf("sqlitedialect: opening %s: %w", path, err)
		}
		conn, ok := c.(*sqlite3.SQLiteConn)
		if !ok {
			return nil, errors.Join(fmt.Errorf("sqlitedialect: unexpected connection type %T", c), c.Close())
		}
		return guard.NewSession(&backend{SQLiteConn: conn, gate: writers, patience: patience}, dialect{}.Classify), nil
	}
	// Open connections have no limit: waiting writers could use one up and lock readers out.
	db := sql.OpenDB(connector)
	db.SetMaxIdleConns(32)
	return db, nil
}

// setDefault sets the first of a setting's names unless one of them is set.
func setDefault(params url.Values, value string, names ...string) {
	if !slices.ContainsFunc(names, params.Has) {
		params.Set(names[0], value)
	}
}
