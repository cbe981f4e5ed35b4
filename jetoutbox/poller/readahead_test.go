package poller_test

import (
	"context"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/jetoutbox/outbox/internal/faultproxy"
	"github.com/jetoutbox/outbox/internal/fixture"
	"github.com/jetoutbox/outbox/internal/testdb"
	"github.com/jetoutbox/outbox/jetoutbox"
	"github.com/jetoutbox/outbox/jetoutbox/poller"
	"github.com/jetoutbox/outbox/txctx"
)

func TestWaitingForASharedReadSpendsNoTimeout(t *testing.T) {
	t.Parallel()
	a := newApp(t, testdb.New(t, testdb.SQLite), jetoutbox.Config{})
	const rows = 48
	a.add(1, rows, 1)
	cfg := a.config(func(ctx context.Context, tx *txctx.Tx, m Messages) error {
		err := effect(ctx, tx, m)
		time.Sleep(120 * time.Millisecond) // a read waits behind all the workers' transactions, for longer than the timeout
		return err
	})
	cfg.Workers, cfg.Timeout, cfg.MaxAttempts = 24, 1500*time.Millisecond, 1
	start(a, "queued", cfg)
	a.await("SELECT count(*) FROM messages WHERE state = 'new'", 0)
	a.await("SELECT count(*) FROM jetoutbox WHERE attempts = 0", 0)
	assert.Empty(t, a.Entries(jetoutbox.Filter{State: jetoutbox.Dead}))
	assert.Equal(t, []int{rows}, a.Ints("SELECT count(*) FROM effects"))
}

func TestARowThatAJoinRepeatsIsNotFinishedUnseen(t *testing.T) {
	each(t, func(t *testing.T, a *app) {
		a.add(1, 1, 1)
		a.add(3, 3, 2)
		var calls atomic.Int64
		cfg := a.config(func(context.Context, *txctx.Tx, Messages) error { calls.Add(1); return nil })
		cfg.Joins = []poller.Join{{Table: a.subscribers.Table, On: a.subscribers.ID.GT_EQ(a.messages.SubscriberID)}}
		cfg.MaxAttempts = 1
		start(a, "shared", cfg)
		a.await("SELECT id FROM messages WHERE state = 'done' ORDER BY id", 3)
		a.AwaitCount(jetoutbox.Filter{State: jetoutbox.Dead}, 1)
		assert.Contains(t, a.Entries(jetoutbox.Filter{State: jetoutbox.Dead})[0].LastError, "at most one row")
		assert.EqualValues(t, 1, calls.Load())
	})
}

func TestAnOutageCostsRowsThatHaveNotStartedNothing(t *testing.T) {
	t.Parallel()
	testdb.Servers(t, func(t *testing.T, d *testdb.Database) {
		proxy := faultproxy.New(t, d.Addr)
		a := newApp(t, d.Via(proxy.Addr()), jetoutbox.Config{})
		a.add(1, 300, 1)
		entered, proceed := make(chan struct{}), make(chan struct{})
		cfg := a.config(func(_ context.Context, _ *txctx.Tx, m Messages) error {
			if m.ID == 100 {
				close(entered)
				<-proceed
			}
			return nil
		})
		cfg.Workers, cfg.MaxAttempts, cfg.Lease = 1, 1, 10*time.Second
		start(a, "outage", cfg)
		fixture.Receive(t, entered)
		time.Sleep(300 * time.Millisecond) // until what was read ahead must be read again
		proxy.Refuse()
		proxy.CutAll()
		close(proceed)
		time.Sleep(200 * time.Millisecond) // the outage
		proxy.Resume()
		a.DB.SetMaxIdleConns(0) // the test's own queries must not meet a cut connection
		a.DB.SetMaxIdleConns(4)
		a.await("SELECT count(*) FROM messages WHERE state = 'new'", 0)
		a.await("SELECT count(*) FROM jetoutbox WHERE attempts = 0", 0)
		assert.Equal(t, []int{300}, a.Ints("SELECT count(*) FROM messages WHERE state = 'done'"))
	})
}
