package jetoutbox_test

import (
	"bytes"
	"context"
	"database/sql"
	"database/sql/driver"
	"runtime/debug"
	"sync/atomic"
	"testing"
	"time"

	"github.com/mattn/go-sqlite3"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/jetoutbox/outbox/internal/fixture"
	"github.com/jetoutbox/outbox/internal/testdb"
	"github.com/jetoutbox/outbox/jetoutbox"
	"github.com/jetoutbox/outbox/txctx"
)

// inTicker reports whether its caller runs on the ticker's goroutine.
func inTicker() bool { return bytes.Contains(debug.Stack(), []byte(").tickLoop(")) }

// tickerCounter opens a SQLite database, and counts what the ticker sends to it.
type tickerCounter struct {
	path       string
	statements atomic.Int64
}

func (*tickerCounter) Driver() driver.Driver { return &sqlite3.SQLiteDriver{} }

func (c *tickerCounter) Connect(context.Context) (driver.Conn, error) {
	conn, err := c.Driver().Open(c.path)
	return countedConn{conn, c}, err
}

// countedConn has no QueryContext, so queries come to Prepare.
type countedConn struct {
	driver.Conn
	counter *tickerCounter
}

func (c countedConn) count() {
	if inTicker() {
		c.counter.statements.Add(1)
	}
}

func (c countedConn) Prepare(query string) (driver.Stmt, error) {
	c.count()
	return c.Conn.Prepare(query)
}

func (c countedConn) ExecContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Result, error) {
	c.count()
	return c.Conn.(*sqlite3.SQLiteConn).ExecContext(ctx, query, args)
}

func (c countedConn) BeginTx(ctx context.Context, opts driver.TxOptions) (driver.Tx, error) {
	return c.Conn.(*sqlite3.SQLiteConn).BeginTx(ctx, opts)
}

func TestTickerSendsNoStatementBetweenTicks(t *testing.T) {
	t.Parallel()
	d := testdb.New(t, testdb.SQLite)
	w, counter, looks := newTickWorld(t, d), &tickerCounter{path: d.DSN}, make(chan struct{})
	db := sql.OpenDB(counter)
	t.Cleanup(func() { assert.NoError(t, db.Close()) })
	app := w.withTask(fixture.On(t, txctx.NewManager(db, d.Dialect), jetoutbox.Config{Lease: 24 * time.Hour, ClockOffset: func() time.Duration {
		if inTicker() {
			select {
			case looks <- struct{}{}:
			default:
			}
		}
		return time.Duration(w.offset.Load())
	}}))
	w.goTo(1)
	app.Start()
	require.Equal(t, 1, fixture.Receive(t, w.hours))
	forATick := counter.statements.Load()
	require.Positive(t, forATick)
	receiveN(t, looks, 3) // it reads the host's clock twice in each round
	assert.Equal(t, forATick, counter.statements.Load())
}
