package jetoutbox_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/jetoutbox/outbox/internal/fixture"
	"github.com/jetoutbox/outbox/internal/testdb"
	"github.com/jetoutbox/outbox/jetoutbox"
	"github.com/jetoutbox/outbox/txctx"
)

// tryKey schedules a call with a unique key, and commits whatever Schedule says.
func tryKey(app *fixture.App, task *intTask, key string, opts ...txctx.Option) (err error) {
	app.T.Helper()
	require.NoError(app.T, app.Txm.Run(app.T.Context(), func(ctx context.Context) error {
		err = task.With(jetoutbox.UniqueKey(key)).Schedule(ctx, 0)
		return nil
	}, opts...))
	return err
}

func TestUniqueKeyIsHeldUntilTheRetentionAfterCompletion(t *testing.T) {
	everywhere(t, func(t *testing.T, d *testdb.Database) {
		const day = 24 * time.Hour
		offset, advance := movableClock()
		app := withEffects(fixture.New(t, d, jetoutbox.Config{ClockOffset: offset}))
		task, _ := echo(app, "echo")
		other, _ := echo(app, "other")
		keyed := task.With(jetoutbox.UniqueKey("k"))
		app.Commit(func(ctx context.Context) error {
			require.NoError(t, keyed.Schedule(ctx, 1))
			require.ErrorIs(t, keyed.Schedule(ctx, 2), jetoutbox.ErrDuplicate)
			require.NoError(t, keyed.With(jetoutbox.SkipDuplicate()).Schedule(ctx, 3))
			return effect(ctx, app.Txm.DB(ctx), 1)
		})
		assert.Equal(t, []int{1}, effects(app))
		assert.NoError(t, tryKey(app, other, "k"), "keys are per task")
		for _, key := range []string{"K", "k ", "ķ"} {
			assert.NoError(t, tryKey(app, task, key))
		}

		advance(30 * day)
		assert.ErrorIs(t, tryKey(app, task, "k"), jetoutbox.ErrDuplicate, "unfinished")
		assert.Equal(t, jetoutbox.Summary{Succeeded: 5}, app.MustDrain())
		advance(7*day - time.Minute)
		assert.ErrorIs(t, tryKey(app, task, "k"), jetoutbox.ErrDuplicate, "retained")
		advance(2 * time.Minute)
		assert.NoError(t, tryKey(app, task, "k"), "expired, though not purged")
		assert.ErrorIs(t, tryKey(app, task, "k"), jetoutbox.ErrDuplicate)
		app.MustDrain()
		assert.Equal(t, []int{1}, app.Ints("SELECT count(*) FROM jetoutbox_unique"))
	})
}

func TestUniqueKeyPassesToTheSecondIfTheFirstRollsBack(t *testing.T) {
	everywhere(t, func(t *testing.T, d *testdb.Database) {
		app := fixture.New(t, d, noPoll())
		task, _ := echo(app, "echo")
		for _, level := range []sql.IsolationLevel{sql.LevelReadCommitted, sql.LevelRepeatableRead} {
			for _, commit := range []bool{false, true} {
				key := fmt.Sprint(level, commit)
				first, err := app.Txm.Begin(t.Context())
				require.NoError(t, err)
				require.NoError(t, task.With(jetoutbox.UniqueKey(key)).Schedule(txctx.With(t.Context(), first), 1))
				second, begun := make(chan error, 1), make(chan struct{})
				go func() {
					var scheduled error
					err := app.Txm.RunTx(t.Context(), func(ctx context.Context, tx *txctx.Tx) error {
						var n int
						err := tx.QueryRowContext(ctx, "SELECT count(*) FROM jetoutbox_unique").Scan(&n) // takes the snapshot
						close(begun)
						scheduled = task.With(jetoutbox.UniqueKey(key)).Schedule(ctx, 2)
						return errors.Join(err, task.Schedule(ctx, 3))
					}, txctx.Isolation(level))
					assert.NoError(t, err)
					second <- scheduled
				}()
				if d.Name != testdb.SQLite {
					fixture.Receive(t, begun)
				}
				if commit {
					require.NoError(t, first.Commit())
					assert.ErrorIs(t, fixture.Receive(t, second), jetoutbox.ErrDuplicate, key)
				} else {
					require.NoError(t, first.Rollback())
					assert.NoError(t, fixture.Receive(t, second), key)
				}
			}
		}
		assert.Equal(t, jetoutbox.Summary{Succeeded: 8}, app.MustDrain())
	})
}

func TestOpenDuplicateDoesNotHoldUpTheCompletion(t *testing.T) {
	t.Parallel()
	testdb.Servers(t, func(t *testing.T, d *testdb.Database) {
		offset, advance := movableClock()
		app := fixture.New(t, d, jetoutbox.Config{ClockOffset: offset})
		task, _ := echo(app, "echo", jetoutbox.UniqueRetention(time.Hour))
		require.NoError(t, tryKey(app, task, "k"))
		app.Commit(func(ctx context.Context) error {
			require.ErrorIs(t, task.With(jetoutbox.UniqueKey("k")).Schedule(ctx, 2), jetoutbox.ErrDuplicate)
			assert.Equal(t, jetoutbox.Summary{Succeeded: 1}, app.MustDrain())
			return nil
		})
		app.MustDrain() // its sweep starts a retention that the lock had kept from starting
		advance(61 * time.Minute)
		assert.NoError(t, tryKey(app, task, "k"))
	})
}

func TestCancelRemovesAWaitingCallWithItsTransaction(t *testing.T) {
	everywhere(t, func(t *testing.T, d *testdb.Database) {
		app := fixture.New(t, d, noPoll())
		task, ran := echo(app, "echo")
		cancel := func(ctx context.Context, key string) bool {
			cancelled, err := task.Cancel(ctx, key)
			require.NoError(t, err)
			return cancelled
		}
		app.Start()
		send(app, task.With(jetoutbox.UniqueKey("reminder"), jetoutbox.Ordered("order"), jetoutbox.Delay(time.Hour)), 1)
		send(app, task.With(jetoutbox.Ordered("order")), 2)
		require.ErrorIs(t, app.Txm.Run(t.Context(), func(ctx context.Context) error {
			assert.True(t, cancel(ctx, "reminder"))
			return errBoom
		}), errBoom)
		assert.Len(t, app.Entries(jetoutbox.Filter{}), 2)

		app.Commit(func(ctx context.Context) error {
			assert.True(t, cancel(ctx, "reminder"))
			assert.False(t, cancel(ctx, "reminder"))
			assert.False(t, cancel(ctx, "unheard of"))
			return nil
		})
		assert.Equal(t, 2, fixture.Receive(t, ran), "the successor starts")

		app.Commit(func(ctx context.Context) error {
			again := task.With(jetoutbox.UniqueKey("reminder"))
			require.NoError(t, again.Schedule(ctx, 3))
			assert.True(t, cancel(ctx, "reminder"), "a call of the same transaction")
			require.NoError(t, again.Schedule(ctx, 4))
			require.ErrorIs(t, app.Txm.Run(ctx, func(ctx context.Context) error {
				assert.True(t, cancel(ctx, "reminder"))
				return errBoom
			}), errBoom)
			return nil
		})
		app.AwaitCount(jetoutbox.Filter{}, 0)
		assert.Equal(t, []int{4}, pending(ran))
		app.Commit(func(ctx context.Context) error { assert.False(t, cancel(ctx, "reminder"), "finished"); return nil })
		assert.ErrorIs(t, tryKey(app, task, "reminder"), jetoutbox.ErrDuplicate)
		_, err := task.Cancel(t.Context(), "reminder")
		assert.ErrorIs(t, err, txctx.ErrNoTransaction)
	})
}

func TestAliasCarriesCallsAndKeysOverARename(t *testing.T) {
	everywhere(t, func(t *testing.T, d *testdb.Database) {
		old, renamed := fixture.New(t, d, noPoll()), fixture.New(t, d, noPoll())
		before, _ := echo(old, "before")
		after, ran := echo(renamed, "after", jetoutbox.Alias("before"))
		send(old, before.With(jetoutbox.UniqueKey("a")), 1)
		send(old, before.With(jetoutbox.UniqueKey("b")), 2)
		assert.ErrorIs(t, tryKey(renamed, after, "a"), jetoutbox.ErrDuplicate)
		renamed.Commit(func(ctx context.Context) error {
			cancelled, err := after.Cancel(ctx, "b")
			assert.True(t, cancelled)
			return err
		})
		renamed.MustDrain()
		assert.Equal(t, []int{1}, pending(ran))
	})
}

func TestPurgeFindsExpiredKeysBehindLiveOnes(t *testing.T) {
	everywhere(t, func(t *testing.T, d *testdb.Database) {
		offset, advance := movableClock()
		app := fixture.New(t, d, jetoutbox.Config{ClockOffset: offset, Archive: time.Hour, PollInterval: 20 * time.Millisecond, Lease: 24 * time.Hour})
		lasting, _ := echo(app, "lasting")
		brief, _ := echo(app, "brief", jetoutbox.UniqueRetention(time.Minute))
		live := testdb.Scaled(600, 5000)
		app.Commit(func(ctx context.Context) (err error) {
			for n := range live + 100 {
				task := lasting
				if n >= live {
					task = brief
				}
				err = errors.Join(err, task.With(jetoutbox.UniqueKey(fmt.Sprint(n))).Schedule(ctx, n))
			}
			return err
		})
		app.MustDrain()
		archived := app.Entries(jetoutbox.Filter{State: jetoutbox.Archived, UniqueKey: "7"})
		require.Len(t, archived, 1)
		assert.Equal(t, []any{"lasting", 1}, []any{archived[0].Name, archived[0].Attempt})

		advance(2 * time.Hour)
		stop := app.Start()
		app.AwaitCount(jetoutbox.Filter{State: jetoutbox.Archived}, 0)
		stop()
		assert.Equal(t, []int{live}, app.Ints("SELECT count(*) FROM jetoutbox_unique"))
	})
}

func TestCancelThatComesTooLateHoldsUpNothingElse(t *testing.T) {
	t.Parallel()
	for _, target := range []string{testdb.MySQL, testdb.MariaDB} { // they keep the lock of a row that did not match
		t.Run(target, func(t *testing.T) {
			t.Parallel()
			app := fixture.New(t, testdb.New(t, target), noPoll())
			started, finish := make(chan int, 2), make(chan struct{})
			task := jetoutbox.MustRegister(app.Outbox, "job", func(_ context.Context, n int) error { started <- n; <-finish; return nil })
			send(app, task.With(jetoutbox.UniqueKey("k")), 1)
			send(app, task, 2)
			require.NoError(t, app.Txm.RunTx(t.Context(), func(ctx context.Context, tx *txctx.Tx) error {
				var n int
				require.NoError(t, tx.QueryRowContext(ctx, "SELECT count(*) FROM jetoutbox").Scan(&n)) // takes the snapshot
				app.Start()
				receiveN(t, started, 2)
				cancelled, err := task.Cancel(ctx, "k")
				assert.False(t, cancelled)
				close(finish)
				app.AwaitCount(jetoutbox.Filter{}, 1)
				return err
			}))
			app.AwaitCount(jetoutbox.Filter{}, 0)
			assert.Empty(t, started)
		})
	}
}
