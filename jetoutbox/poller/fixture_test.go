package poller_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/go-jet/jet/v2/mysql"
	jet "github.com/go-jet/jet/v2/postgres"
	"github.com/go-jet/jet/v2/sqlite"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/jetoutbox/outbox/internal/fixture"
	"github.com/jetoutbox/outbox/internal/testdb"
	"github.com/jetoutbox/outbox/jetoutbox"
	"github.com/jetoutbox/outbox/jetoutbox/poller"
	"github.com/jetoutbox/outbox/txctx"
)

// newTable makes a table of the shape that jet generates.
func newTable(dialect, name, alias string, columns ...jet.Column) poller.Table {
	var all jet.ColumnList
	for _, column := range columns {
		all = append(all, column.(interface {
			jet.Column
			jet.Expression
		}))
	}
	switch dialect {
	case "postgres":
		return &struct {
			jet.Table
			AllColumns jet.ColumnList
		}{jet.NewTable("", name, alias, all...), all}
	case "mysql":
		return &struct {
			mysql.Table
			AllColumns jet.ColumnList
		}{mysql.NewTable("", name, alias, all...), all}
	}
	return &struct {
		sqlite.Table
		AllColumns jet.ColumnList
	}{sqlite.NewTable("", name, alias, all...), all}
}

// Messages and Subscribers are the models.
type Messages struct {
	ID           int64 `sql:"primary_key"`
	SubscriberID *int64
	State, Body  string
	Errors       int32
	Locked       bool
}

type Subscribers struct {
	ID     int64 `sql:"primary_key"`
	Errors int32
	Locked bool
}

type columns struct {
	poller.Table
	ID, SubscriberID, Errors jet.ColumnInteger
	State, Body              jet.ColumnString
	Locked                   jet.ColumnBool
}

func newColumns(dialect, name, alias string) columns {
	c := columns{
		ID: jet.IntegerColumn("id"), SubscriberID: jet.IntegerColumn("subscriber_id"), Errors: jet.IntegerColumn("errors"),
		State: jet.StringColumn("state"), Body: jet.StringColumn("body"), Locked: jet.BoolColumn("locked"),
	}
	if name == "subscribers" {
		c.Table = newTable(dialect, name, alias, c.ID, c.Errors, c.Locked)
	} else {
		c.Table = newTable(dialect, name, alias, c.ID, c.SubscriberID, c.State, c.Body, c.Errors, c.Locked)
	}
	return c
}

type schema struct{ messages, archive, subscribers columns }

func newSchema(dialect string) schema {
	return schema{newColumns(dialect, "messages", ""), newColumns(dialect, "archive", ""), newColumns(dialect, "subscribers", "")}
}

type handler = func(context.Context, *txctx.Tx, Messages) error

func (s schema) config(h handler) poller.Config[Messages] {
	return poller.Config[Messages]{
		Table: s.messages.Table, ID: s.messages.ID, State: poller.TextState(s.messages.State, "new", "busy", "done"),
		Handler: h, PollInterval: 50 * time.Millisecond, Backoff: fixture.NoBackoff,
	}
}

// counters lock a message at 2 errors, and its subscriber at 3.
func (s schema) counters() []poller.Counter {
	m, sub := s.messages, s.subscribers
	return []poller.Counter{
		{Table: m.Table, ID: m.ID, Errors: m.Errors, Locked: m.Locked, Limit: 2},
		{Table: sub.Table, ID: sub.ID, Key: m.SubscriberID, Errors: sub.Errors, Locked: sub.Locked, Limit: 3},
	}
}

type app struct {
	*fixture.App
	schema
}

func newApp(t testing.TB, d *testdb.Database, cfg jetoutbox.Config) *app {
	a := &app{fixture.New(t, d, cfg), newSchema(d.Dialect.Name())}
	const counter = "errors integer NOT NULL DEFAULT 0, locked boolean NOT NULL DEFAULT FALSE)"
	for _, name := range []string{"messages", "archive"} {
		a.Exec("CREATE TABLE " + name + " (id bigint PRIMARY KEY, subscriber_id bigint, state varchar(10) NOT NULL DEFAULT 'new', body varchar(50) NOT NULL DEFAULT '', " + counter)
	}
	a.Exec("CREATE INDEX messages_state ON messages (state, id)")
	a.Exec("CREATE TABLE subscribers (id bigint PRIMARY KEY, " + counter)
	a.Exec("CREATE TABLE effects (id bigint)")
	a.Exec("INSERT INTO subscribers (id) VALUES (1), (2)")
	return a
}

// add inserts the messages from first to last.
func (a *app) add(first, last, subscriber int) {
	for ; first <= last; first += 1000 {
		var rows []string
		for id := first; id <= min(last, first+999); id++ {
			rows = append(rows, fmt.Sprintf("(%d, %d, '%d')", id, subscriber, id))
		}
		a.Exec("INSERT INTO messages (id, subscriber_id, body) VALUES " + strings.Join(rows, ","))
	}
}

func start[T any](a *app, name string, cfg poller.Config[T]) *poller.Poller[T] {
	a.T.Helper()
	p, err := poller.New(a.T.Context(), a.Outbox, name, cfg)
	require.NoError(a.T, err)
	require.NoError(a.T, p.Start(context.Background()))
	a.T.Cleanup(p.Stop)
	return p
}

// await waits for a query's only column. The database gives no signal, so it asks.
func (a *app) await(query string, want ...int) {
	a.T.Helper()
	deadline := time.Now().Add(fixture.Patience)
	for !assert.ObjectsAreEqual(want, a.Ints(query)) && time.Now().Before(deadline) {
		time.Sleep(10 * time.Millisecond)
	}
	require.Equal(a.T, want, a.Ints(query), query)
}

func (a *app) awaitDone(n int) {
	a.T.Helper()
	a.await("SELECT count(*) FROM messages WHERE state = 'done'", n)
}

func effect(ctx context.Context, tx *txctx.Tx, m Messages) error {
	_, err := tx.ExecContext(ctx, fmt.Sprintf("INSERT INTO effects VALUES (%d)", m.ID))
	return err
}

func nothing(context.Context, *txctx.Tx, Messages) error { return nil }

func each(t *testing.T, fn func(t *testing.T, a *app)) {
	t.Parallel()
	testdb.Each(t, func(t *testing.T, d *testdb.Database) { fn(t, newApp(t, d, jetoutbox.Config{})) })
}
