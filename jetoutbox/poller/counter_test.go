package poller_test

import (
	"context"
	"errors"
	"runtime"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-jet/jet/v2/sqlite"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/jetoutbox/outbox/internal/fixture"
	"github.com/jetoutbox/outbox/internal/testdb"
	"github.com/jetoutbox/outbox/jetoutbox"
	"github.com/jetoutbox/outbox/jetoutbox/poller"
	"github.com/jetoutbox/outbox/txctx"
)

func TestAMessageLocksAtTwoErrorsAndItsSubscriberAtThree(t *testing.T) {
	each(t, func(t *testing.T, a *app) {
		var fixed atomic.Bool
		var heard atomic.Int64
		refused := errors.New("refused")
		cfg := a.config(func(_ context.Context, _ *txctx.Tx, m Messages) error {
			if *m.SubscriberID == 1 && !fixed.Load() {
				return refused
			}
			return nil
		})
		cfg.Workers, cfg.Counters = 1, a.counters()
		cfg.Joins = []poller.Join{{Table: a.subscribers.Table, On: a.subscribers.ID.EQ(a.messages.SubscriberID)}}
		cfg.Where = a.subscribers.Locked.IS_FALSE()
		cfg.OnError = func(_ context.Context, _ Messages, err error) {
			assert.ErrorIs(t, err, refused)
			heard.Add(1)
		}
		p := start(a, "counted", cfg)
		a.add(1, 1, 1)
		a.await("SELECT errors FROM messages WHERE locked AND state = 'new'", 2)
		assert.Equal(t, []int{2}, a.Ints("SELECT errors FROM subscribers WHERE id = 1 AND NOT locked"))

		// Fast rows first, so that the subscriber's are read ahead of its lock.
		a.Commit(func(ctx context.Context) error {
			_, err := a.Txm.DB(ctx).ExecContext(ctx, "INSERT INTO messages (id, subscriber_id) VALUES (2,2),(3,2),(4,2),(5,2),(6,2),(7,1),(8,1),(9,1),(10,1),(11,2)")
			return err
		})
		a.awaitDone(6)
		a.await("SELECT id FROM messages WHERE state = 'new' ORDER BY id", 1, 7, 8, 9, 10)
		a.AwaitCount(jetoutbox.Filter{}, 0)
		assert.Equal(t, []int{3}, a.Ints("SELECT errors FROM subscribers WHERE locked"))
		assert.EqualValues(t, 3, heard.Load())

		fixed.Store(true)
		for _, want := range []bool{true, false} {
			unlocked, err := p.Unlock(t.Context(), a.subscribers.Locked, int32(1))
			require.NoError(t, err)
			assert.Equal(t, want, unlocked)
		}
		a.awaitDone(10)
		a.Commit(func(ctx context.Context) error { _, err := p.Unlock(ctx, a.messages.Locked, "1"); return err })
		a.awaitDone(11)
		assert.Equal(t, []int{0, 0}, a.Ints("SELECT sum(errors) FROM messages UNION ALL SELECT sum(errors) FROM subscribers"))

		_, err := p.Unlock(t.Context(), a.archive.Locked, 1)
		require.ErrorContains(t, err, "no counter has archive.locked")
		_, err = p.Unlock(t.Context(), a.messages.Locked, "1 OR TRUE")
		require.ErrorContains(t, err, "not a value of the counter's ID")
	})
}

func TestASuccessResetsTheCountersAndASnoozeRaisesNone(t *testing.T) {
	each(t, func(t *testing.T, a *app) {
		a.add(1, 1, 1)
		a.Exec("INSERT INTO messages (id) VALUES (2)") // without a subscriber
		var snoozed atomic.Bool
		cfg := a.config(func(ctx context.Context, _ *txctx.Tx, m Messages) error {
			entry, _ := jetoutbox.EntryFrom(ctx)
			switch {
			case snoozed.CompareAndSwap(false, true):
				return jetoutbox.Snooze(time.Millisecond)
			case entry.Attempt == 1:
				panic("a failure like any other")
			}
			assert.EqualValues(t, 1, m.Errors)
			return nil
		})
		cfg.Counters = append(a.counters(), poller.Counter{Table: a.archive.Table, ID: a.archive.ID, Key: a.messages.ID, Errors: a.archive.Errors})
		a.Exec("INSERT INTO archive (id, errors) VALUES (1, 40), (3, 7)")
		start(a, "reset", cfg)
		a.awaitDone(2)
		assert.Equal(t, []int{0, 0}, a.Ints("SELECT sum(errors) FROM messages UNION ALL SELECT sum(errors) FROM subscribers"))
		assert.Equal(t, []int{7}, a.Ints("SELECT sum(errors) FROM archive"))
	})
}

func TestALockFromElsewherePausesRowsThatWereReadAhead(t *testing.T) {
	each(t, func(t *testing.T, a *app) {
		a.add(1, 300, 1)
		entered, proceed := make(chan struct{}), make(chan struct{})
		cfg := a.config(func(_ context.Context, _ *txctx.Tx, m Messages) error {
			if m.ID == 100 {
				close(entered)
				<-proceed
			}
			return nil
		})
		cfg.Workers, cfg.Counters = 1, a.counters()
		start(a, "paused", cfg)
		fixture.Receive(t, entered)
		a.Exec("UPDATE subscribers SET locked = TRUE")
		time.Sleep(300 * time.Millisecond) // the promise is about time: a read is trusted for 250 ms
		close(proceed)
		a.await("SELECT count(*) FROM messages WHERE state = 'busy'", 0)
		assert.Equal(t, []int{100}, a.Ints("SELECT max(id) FROM messages WHERE state = 'done'"))
	})
}

func TestATimeoutIsCounted(t *testing.T) {
	each(t, func(t *testing.T, a *app) {
		a.add(1, 1, 1)
		heard := make(chan error, 1)
		cfg := a.config(func(ctx context.Context, _ *txctx.Tx, _ Messages) error { <-ctx.Done(); return ctx.Err() })
		cfg.Timeout, cfg.Counters = time.Second, a.counters()
		cfg.Counters[0].Limit = 1
		cfg.OnError = func(ctx context.Context, _ Messages, _ error) { heard <- ctx.Err() }
		start(a, "slow", cfg)
		require.NoError(t, fixture.Receive(t, heard), "OnError's context must be usable")
		assert.Equal(t, []int{1}, a.Ints("SELECT errors FROM messages WHERE locked"))
	})
}

func TestTheArchivesFirstRefusalIsCountedAndHeard(t *testing.T) {
	each(t, func(t *testing.T, a *app) {
		a.add(1, 1, 1)
		a.Exec("INSERT INTO archive (id) VALUES (1)")
		var calls atomic.Int64
		heard := make(chan Messages, 2)
		cfg := a.config(func(context.Context, *txctx.Tx, Messages) error { calls.Add(1); return nil })
		cfg.Archive, cfg.MaxAttempts, cfg.Counters = a.archive.Table, 1, a.counters()
		cfg.OnError = func(_ context.Context, m Messages, err error) {
			assert.Regexp(t, "(?i)unique|duplicate", err.Error())
			heard <- m
		}
		start(a, "refused", cfg)
		a.AwaitCount(jetoutbox.Filter{State: jetoutbox.Dead}, 1)
		require.Len(t, heard, 1)
		assert.Equal(t, "1", (<-heard).Body)
		assert.Equal(t, []int{1, 1}, a.Ints("SELECT errors FROM messages UNION ALL SELECT sum(errors) FROM subscribers"))
		assert.EqualValues(t, 1, calls.Load())
	})
}

func TestAMiddlewaresPanicAndAnExitAreCountedAndHeard(t *testing.T) {
	t.Parallel()
	a := newApp(t, testdb.New(t, testdb.SQLite), jetoutbox.Config{Middleware: []jetoutbox.Middleware{
		func(ctx context.Context, run *jetoutbox.Run, next func(context.Context) error) error {
			if run.Entries[0].Attempt == 1 {
				panic("in a middleware")
			}
			return next(ctx)
		},
	}})
	a.add(1, 1, 1)
	heard := make(chan error, 2)
	cfg := a.config(func(context.Context, *txctx.Tx, Messages) error { runtime.Goexit(); return nil })
	cfg.Counters, cfg.OnError = a.counters(), func(_ context.Context, _ Messages, err error) { heard <- err }
	start(a, "abrupt", cfg)
	require.ErrorContains(t, fixture.Receive(t, heard), "in a middleware")
	require.ErrorContains(t, fixture.Receive(t, heard), "Goexit")
	assert.Equal(t, []int{2}, a.Ints("SELECT errors FROM messages WHERE locked"))
}

func TestARowThatTheDatabaseCannotReadIsHeardOf(t *testing.T) {
	t.Parallel()
	a := newApp(t, testdb.New(t, testdb.SQLite), jetoutbox.Config{})
	a.add(1, 3, 1)
	a.Exec("UPDATE messages SET body = '{' WHERE id = 2")
	heard := make(chan error, 1)
	cfg := a.config(nothing)
	cfg.Columns, cfg.MaxAttempts = sqlite.ProjectionList{sqlite.Func("json", a.messages.Body).AS("messages.body")}, 1
	cfg.OnError = func(_ context.Context, _ Messages, err error) { heard <- err }
	start(a, "unreadable", cfg)
	require.ErrorContains(t, fixture.Receive(t, heard), "reading the row")
	a.awaitDone(2)
}
