package jetoutbox_test

import (
	"context"
	"database/sql"
	"encoding/hex"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/go-jet/jet/v2/qrm"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/jetoutbox/outbox/internal/faultproxy"
	"github.com/jetoutbox/outbox/internal/fixture"
	"github.com/jetoutbox/outbox/internal/testdb"
	"github.com/jetoutbox/outbox/jetoutbox"
	"github.com/jetoutbox/outbox/txctx"
)

var errBoom = errors.New("boom")

func TestTaskRunsAfterTheCommitAndOnlyThen(t *testing.T) {
	everywhere(t, func(t *testing.T, d *testdb.Database) {
		app := fixture.New(t, d, noPoll())
		app.DB.SetMaxOpenConns(2) // one is reserved, so every transaction reuses the other
		task, ran := echo(app, "echo")
		app.Start()

		require.ErrorIs(t, app.Txm.Run(t.Context(), func(ctx context.Context) error {
			return errors.Join(task.Schedule(ctx, 1), errBoom)
		}), errBoom)
		require.Panics(t, func() {
			_ = app.Txm.Run(t.Context(), func(ctx context.Context) error { panic(task.Schedule(ctx, 2)) })
		})
		tx, err := app.Txm.Begin(t.Context())
		require.NoError(t, err)
		require.NoError(t, task.Schedule(txctx.With(t.Context(), tx), 3))
		require.NoError(t, tx.Rollback())

		app.Commit(func(ctx context.Context) error {
			tx, _ := app.Txm.From(ctx)
			tx.BeforeCommit(func(context.Context) error { assert.Empty(t, ran); return nil })
			return task.Schedule(ctx, 4)
		})
		assert.Equal(t, 4, fixture.Receive(t, ran))
		app.AwaitCount(jetoutbox.Filter{}, 0)
		assert.Empty(t, ran)
	})
}

func TestSavepointRollbackDropsItsTasks(t *testing.T) {
	everywhere(t, func(t *testing.T, d *testdb.Database) {
		app := fixture.New(t, d, noPoll())
		task, ran := echo(app, "echo")
		app.Start()
		app.Commit(func(ctx context.Context) error {
			require.NoError(t, task.Schedule(ctx, 1))
			require.ErrorIs(t, app.Txm.Run(ctx, func(ctx context.Context) error {
				return errors.Join(task.Schedule(ctx, 2), errBoom)
			}), errBoom)
			require.NoError(t, app.Txm.Run(ctx, func(ctx context.Context) error { return task.Schedule(ctx, 3) }))
			assert.Empty(t, ran)
			return nil
		})
		app.AwaitCount(jetoutbox.Filter{}, 0)
		assert.ElementsMatch(t, []int{1, 3}, pending(ran))
	})
}

func TestIndependentTransactionCommitsItsOwnTask(t *testing.T) {
	everywhere(t, func(t *testing.T, d *testdb.Database) {
		app := fixture.New(t, d, noPoll())
		task, ran := echo(app, "echo")
		app.Start()
		require.ErrorIs(t, app.Txm.Run(t.Context(), func(ctx context.Context) error {
			require.NoError(t, task.Schedule(ctx, 1))
			err := app.Txm.Run(ctx, func(ctx context.Context) error { return task.Schedule(ctx, 2) }, txctx.Independent())
			if d.Name == testdb.SQLite {
				assert.ErrorContains(t, err, "single writer")
			} else if assert.NoError(t, err) {
				assert.Equal(t, 2, fixture.Receive(t, ran))
			}
			return errBoom
		}), errBoom)
		app.AwaitCount(jetoutbox.Filter{}, 0)
		assert.Empty(t, ran)
	})
}

func TestSchedulingNeedsALiveTransactionOfThisDatabase(t *testing.T) {
	everywhere(t, func(t *testing.T, d *testdb.Database) {
		app, other := fixture.New(t, d, noPoll()), fixture.New(t, testdb.New(t, d.Name), noPoll())
		bound, _ := echo(app, "bound")
		explicit := jetoutbox.MustRegister(app.Outbox, "explicit", func(context.Context, *txctx.Tx) error { return nil })
		raw := jetoutbox.MustRegister(app.Outbox, "raw", func(context.Context, *sql.Tx) error { return nil })
		executor := jetoutbox.MustRegister(app.Outbox, "executor", func(context.Context, qrm.DB) error { return nil })

		ctx := t.Context()
		for _, err := range []error{
			bound.Schedule(ctx, 1), explicit.Schedule(ctx, nil), raw.Schedule(ctx, nil),
			executor.Schedule(ctx, nil), executor.Schedule(ctx, app.DB), executor.Schedule(ctx, app.Txm.DB(ctx)),
		} {
			assert.ErrorIs(t, err, txctx.ErrNoTransaction)
		}
		var finished context.Context
		app.Commit(func(ctx context.Context) error { finished = context.WithoutCancel(ctx); return nil })
		assert.ErrorIs(t, bound.Schedule(finished, 1), txctx.ErrFinished)

		require.NoError(t, other.Txm.RunTx(ctx, func(ctx context.Context, tx *txctx.Tx) error {
			sqlTx, err := tx.SQL()
			for _, err := range []error{bound.Schedule(ctx, 1), explicit.Schedule(ctx, tx), raw.Schedule(ctx, sqlTx)} {
				assert.ErrorContains(t, err, "another manager's database")
			}
			return err
		}))
		assert.ErrorIs(t, app.Txm.Run(ctx, func(ctx context.Context) error { return bound.Schedule(ctx, 1) }, txctx.ReadOnly()), txctx.ErrReadOnly)
		assert.Empty(t, app.Entries(jetoutbox.Filter{}))
		assert.Empty(t, other.Entries(jetoutbox.Filter{}))
	})
}

func TestAdoptedTransactionIsDelivered(t *testing.T) {
	for name, reported := range map[string]bool{"at once if reported": true, "by the poll if not": false} {
		t.Run(name, func(t *testing.T) {
			everywhere(t, func(t *testing.T, d *testdb.Database) {
				cfg := noPoll()
				if !reported {
					cfg.PollInterval = 50 * time.Millisecond
				}
				app := fixture.New(t, d, cfg)
				ran := make(chan int, 10)
				task := jetoutbox.MustRegister(app.Outbox, "raw", func(_ context.Context, _ *sql.Tx, n int) error { ran <- n; return nil })
				app.Start()
				for n, commit := range []bool{true, false, true} {
					raw, err := app.DB.BeginTx(t.Context(), nil)
					require.NoError(t, err)
					ctx, tx := t.Context(), app.Txm.Adopt(t.Context(), raw)
					if reported {
						ctx = txctx.With(ctx, tx)
					}
					require.NoError(t, task.Schedule(ctx, raw, n))
					if !commit {
						require.NoError(t, raw.Rollback())
						continue
					}
					if n > 0 {
						time.Sleep(300 * time.Millisecond) // a slow transaction is further back than a wake-up looks
					}
					require.NoError(t, raw.Commit())
					if reported {
						tx.Committed()
					}
					assert.Equal(t, n, fixture.Receive(t, ran))
				}
			})
		})
	}
}

func TestUnknownCommitRunsTheTaskOnlyWithItsRow(t *testing.T) {
	t.Parallel()
	testdb.Servers(t, func(t *testing.T, d *testdb.Database) {
		proxy := faultproxy.New(t, d.Addr)
		direct := withEffects(fixture.New(t, d, jetoutbox.Config{}))
		app := fixture.New(t, d.Via(proxy.Addr()), jetoutbox.Config{Lease: time.Second})
		ran := make(chan string, 10)
		task := jetoutbox.MustRegister(app.Outbox, "note", func(_ context.Context, s string) error { ran <- s; return nil })
		app.Start()
		for n, cut := range []func(string) <-chan struct{}{proxy.CutBefore, proxy.CutAfter} {
			marker := []string{"never-sent", "sent-unanswered"}[n]
			app.Commit(func(ctx context.Context) error { return task.Schedule(ctx, "warm") })
			assert.Equal(t, "warm", fixture.Receive(t, ran))
			app.AwaitCount(jetoutbox.Filter{}, 0)
			err := app.Txm.Run(t.Context(), func(ctx context.Context) error {
				err := errors.Join(effect(ctx, app.Txm.DB(ctx), n), task.Schedule(ctx, marker))
				switch {
				case d.Name != testdb.Postgres:
					proxy.Follow(marker) // the worker commits too
					cut("\x03COMMIT")
				case strings.Contains(d.DSN, "exec_mode"): // these modes send bytes as text
					cut(hex.EncodeToString([]byte(marker)))
				default:
					cut(marker) // it travels with the COMMIT
				}
				return err
			})
			require.ErrorIs(t, err, txctx.ErrCommitUnknown)
		}
		assert.Equal(t, "sent-unanswered", fixture.Receive(t, ran))
		app.AwaitCount(jetoutbox.Filter{}, 0)
		assert.Equal(t, []int{1}, effects(direct))
		assert.Empty(t, ran)
	})
}

func TestPanickingHookStopsNeitherHooksNorTask(t *testing.T) {
	everywhere(t, func(t *testing.T, d *testdb.Database) {
		app := fixture.New(t, d, noPoll())
		task, ran := echo(app, "echo")
		app.Start()
		later := false
		require.NoError(t, app.Txm.RunTx(t.Context(), func(ctx context.Context, tx *txctx.Tx) error {
			tx.AfterCommit(func(context.Context) { panic("hook") })
			tx.AfterCommit(func(context.Context) { later = true })
			tx.BeforeCommit(func(ctx context.Context) error { return task.Schedule(ctx, 2) })
			return task.Schedule(ctx, 1)
		}))
		assert.True(t, later)
		assert.ElementsMatch(t, []int{1, 2}, receiveN(t, ran, 2))
	})
}

func TestRefusedCallLeavesTheTransactionUsable(t *testing.T) {
	everywhere(t, func(t *testing.T, d *testdb.Database) {
		app := withEffects(fixture.New(t, d, noPoll()))
		got := make(chan int, 10)
		task := jetoutbox.MustRegister(app.Outbox, "text", func(_ context.Context, s string) error { got <- len(s); return nil })
		app.Commit(func(ctx context.Context) error {
			assert.ErrorContains(t, task.Schedule(ctx, "\xff"), "argument 2")
			assert.ErrorContains(t, task.Schedule(ctx, strings.Repeat("x", jetoutbox.MaxPayload)), "over the limit")
			for want, option := range map[string]jetoutbox.CallOption{
				"ordering key is empty": jetoutbox.Ordered(""),
				"unique key is empty":   jetoutbox.UniqueKey(""),
				"513 bytes":             jetoutbox.Ordered(strings.Repeat("k", jetoutbox.MaxKey+1)),
				"UTF-8":                 jetoutbox.UniqueKey("\xff"),
				"NUL":                   jetoutbox.Ordered("a\x00"),
				"needs a UniqueKey":     jetoutbox.SkipDuplicate(),
				"unset":                 jetoutbox.At(time.Time{}),
				"at most":               jetoutbox.Delay(1<<63 - 1),
				"CallOption is empty":   {},
			} {
				assert.ErrorContains(t, task.With(option).Schedule(ctx, "x"), want)
			}
			// A backslash is the worst case for every encoding on the way.
			return errors.Join(task.Schedule(ctx, strings.Repeat(`\`, jetoutbox.MaxPayload/2-2)), effect(ctx, app.Txm.DB(ctx), 1))
		})
		assert.Equal(t, jetoutbox.Summary{Succeeded: 1}, app.MustDrain())
		assert.Equal(t, []int{jetoutbox.MaxPayload/2 - 2}, pending(got))
		assert.Equal(t, []int{1}, effects(app))
	})
}

func TestOneTransactionCarriesManyTasks(t *testing.T) {
	everywhere(t, func(t *testing.T, d *testdb.Database) {
		app := fixture.New(t, d, noPoll())
		task, ran := echo(app, "echo")
		app.Start()
		send(app, task, -1)
		fixture.Receive(t, ran)
		send(app, task, upTo(2500)...)
		app.AwaitCount(jetoutbox.Filter{}, 0)
		got := pending(ran)
		assert.Equal(t, upTo(2500), sorted(got))
	})
}
