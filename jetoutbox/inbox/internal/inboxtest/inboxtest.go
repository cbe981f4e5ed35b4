// Package inboxtest sets up inboxes for this module's tests.
package inboxtest

import (
	"context"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/jetoutbox/outbox/internal/fixture"
	"github.com/jetoutbox/outbox/internal/testdb"
	"github.com/jetoutbox/outbox/jetoutbox"
	"github.com/jetoutbox/outbox/jetoutbox/inbox"
	"github.com/jetoutbox/outbox/txctx"
)

// App is an application whose inbox hands its messages to the test.
type App struct {
	*fixture.App
	Inbox   *inbox.Inbox
	Handled chan inbox.Message
}

// New returns an App that is not yet running.
func New(t testing.TB, d *testdb.Database, opts ...jetoutbox.TaskOption) *App {
	t.Helper()
	a := &App{App: fixture.New(t, d, jetoutbox.Config{}), Handled: make(chan inbox.Message, 10_000)}
	var err error
	a.Inbox, err = inbox.New(a.Outbox, "test", func(_ context.Context, _ *txctx.Tx, m inbox.Message) error {
		a.Handled <- m
		return nil
	}, opts...)
	require.NoError(t, err)
	return a
}

// Next returns the next message that is handled.
func (a *App) Next() inbox.Message {
	a.T.Helper()
	return fixture.Receive(a.T, a.Handled)
}

// Refuse makes storing fail until allow is called.
func (a *App) Refuse() (allow func()) {
	a.Exec("ALTER TABLE jetoutbox_unique RENAME TO away")
	return func() { a.Exec("ALTER TABLE away RENAME TO jetoutbox_unique") }
}

// Go runs a consumer until stop is called, or the test ends.
func Go(t testing.TB, consume func(context.Context) error) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan error, 1)
	go func() { done <- consume(ctx) }()
	stop = sync.OnceFunc(func() {
		cancel()
		require.NoError(t, fixture.Receive(t, done))
	})
	t.Cleanup(stop)
	return stop
}

// Benchmark times consume, on each database, until b.N messages that fill put
// on the broker have been stored.
func Benchmark(b *testing.B, fill func(b *testing.B) (consume func(context.Context, *inbox.Inbox) error)) {
	for _, target := range []string{testdb.SQLite, testdb.Postgres, testdb.MySQL, testdb.MariaDB} {
		b.Run(target, func(b *testing.B) {
			a, consume := New(b, testdb.New(b, target)), fill(b)
			b.ResetTimer()
			Go(b, func(ctx context.Context) error { return consume(ctx, a.Inbox) })
			for a.Ints("SELECT COALESCE(max(id), 0) FROM jetoutbox")[0] < b.N {
				time.Sleep(5 * time.Millisecond)
			}
			b.StopTimer()
			a.AwaitCount(jetoutbox.Filter{}, int64(b.N))
		})
	}
}
