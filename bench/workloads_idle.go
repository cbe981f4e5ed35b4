package main

import (
	"bytes"
	"cmp"
	"context"
	"database/sql"
	"database/sql/driver"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/mattn/go-sqlite3"

	"github.com/jetoutbox/outbox/jetoutbox"
)

// idle counts the statements of an outbox with ten queues and ten channels, all empty.
func idle(ctx context.Context, t *trial) error {
	var sent statementCount
	count := func() (int, error) { return int(sent.Load()), nil }
	if t.db.name != mysql {
		t.pool = sent.pool
	} else {
		asked := 0
		count = func() (n int, err error) {
			asked++
			err = t.check.QueryRowContext(ctx, "SHOW GLOBAL STATUS LIKE 'Questions'").Scan(new(string), &n)
			return n - asked, err
		}
	}
	s, err := t.openOurs(ctx)
	if err != nil {
		return err
	}
	for i := range 10 {
		name := fmt.Sprint("idle", i)
		if i > 0 { // the default queue is the tenth
			_, err = jetoutbox.Register(s.outbox, name, s.handle, jetoutbox.InQueue(name))
		}
		_, channelErr := jetoutbox.NewChannel(ctx, s.outbox, name, jetoutbox.ChannelConfig{Sink: s})
		if err := cmp.Or(err, channelErr); err != nil {
			return err
		}
	}
	t.background(ctx, s.work)
	if err := t.warm(ctx); err != nil {
		return err
	}
	time.Sleep(t.scaledDuration() / 4) // past the statements of starting
	return t.timed(func(start time.Time) error {
		before, err1 := count()
		time.Sleep(t.scaledDuration())
		after, err2 := count()
		if before == 0 {
			return cmp.Or(err1, fmt.Errorf("the counter has missed the statements so far"))
		}
		t.figures[statements] = float64(after-before) / time.Since(start).Seconds()
		return cmp.Or(err1, err2)
	})
}

// statementCount counts beneath database/sql, so BEGIN, COMMIT and pings are in it.
type statementCount struct{ atomic.Int64 }

func (c *statementCount) pool(t *trial) (*sql.DB, error) {
	var connector driver.Connector = countedSQLite{t.plainDSN(""), c}
	if t.db.name == postgres {
		cfg, err := pgx.ParseConfig(t.dsn)
		if err != nil {
			return nil, err
		}
		connector = stdlib.GetConnector(*cfg, stdlib.OptionAfterConnect(func(_ context.Context, conn *pgx.Conn) error {
			conn.PgConn().Frontend().Trace(c, pgproto3.TracerOptions{SuppressTimestamps: true})
			return nil
		}))
	}
	db := sql.OpenDB(connector)
	t.atEnd(db.Close)
	return db, nil
}

// Write takes a line of pgx's protocol trace. The server ends each statement with one of these messages.
func (c *statementCount) Write(line []byte) (int, error) {
	if bytes.HasPrefix(line, []byte("B\tCommandComplete")) || bytes.HasPrefix(line, []byte("B\tEmptyQueryResponse")) {
		c.Add(1)
	}
	return len(line), nil
}

type countedSQLite struct {
	dsn   string
	count *statementCount
}

func (countedSQLite) Driver() driver.Driver { return &sqlite3.SQLiteDriver{} }

func (c countedSQLite) Connect(context.Context) (driver.Conn, error) {
	conn, err := c.Driver().Open(c.dsn)
	if err != nil {
		return nil, err
	}
	return countedConn{conn.(*sqlite3.SQLiteConn), c.count}, nil
}

type countedConn struct {
	*sqlite3.SQLiteConn
	count *statementCount
}

func (c countedConn) ExecContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Result, error) {
	c.count.Add(int64(1 + strings.Count(strings.TrimRight(query, "; \n"), ";")))
	return c.SQLiteConn.ExecContext(ctx, query, args)
}

func (c countedConn) QueryContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Rows, error) {
	c.count.Add(1)
	return c.SQLiteConn.QueryContext(ctx, query, args)
}

func (c countedConn) BeginTx(ctx context.Context, opts driver.TxOptions) (driver.Tx, error) {
	c.count.Add(2) // with the statement that will end it
	return c.SQLiteConn.BeginTx(ctx, opts)
}
