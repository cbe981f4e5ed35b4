package jetoutbox_test

import (
	"bytes"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"net/netip"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/go-jet/jet/v2/qrm"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/jetoutbox/outbox/internal/fixture"
	"github.com/jetoutbox/outbox/internal/testdb"
	"github.com/jetoutbox/outbox/jetoutbox"
	"github.com/jetoutbox/outbox/txctx"
)

func TestInjectedTransactionCommitsWithTheCompletion(t *testing.T) {
	everywhere(t, func(t *testing.T, d *testdb.Database) {
		app := withEffects(fixture.New(t, d, noPoll()))
		child, children := echo(app, "child")
		var original *txctx.Tx
		work := func(ctx context.Context, db qrm.Executable, n int) error {
			assert.NotSame(t, original, db)
			entry, _ := jetoutbox.EntryFrom(ctx)
			n += 100 * entry.Attempt
			_, err := db.ExecContext(ctx, fmt.Sprintf("INSERT INTO effects VALUES (%d)", n))
			if err = errors.Join(err, child.Schedule(ctx, n)); entry.Attempt == 1 {
				return errBoom
			}
			return err
		}
		first := jetoutbox.MustRegister(app.Outbox, "first", func(ctx context.Context, tx *txctx.Tx, n int) error {
			assert.Error(t, tx.Commit())
			assert.Error(t, tx.Rollback())
			return work(ctx, tx, n)
		})
		middle := jetoutbox.MustRegister(app.Outbox, "middle", func(ctx context.Context, a int, tx *sql.Tx, b int) error { return work(ctx, tx, a+b) })
		last := jetoutbox.MustRegister(app.Outbox, "last", func(ctx context.Context, n int, db qrm.DB) error { return work(ctx, db, n) })
		bound := jetoutbox.MustRegister(app.Outbox, "bound", func(ctx context.Context, n int) error { return work(ctx, app.Txm.DB(ctx), n) })
		require.NoError(t, app.Txm.RunTx(t.Context(), func(ctx context.Context, tx *txctx.Tx) error {
			original = tx
			raw, err := tx.SQL()
			plain := t.Context() // explicit mode needs nothing from the context
			return errors.Join(err, first.Schedule(plain, tx, 1), middle.Schedule(plain, 1, raw, 1), last.Schedule(plain, 3, tx), bound.Schedule(ctx, 4))
		}))
		assert.Equal(t, jetoutbox.Summary{Succeeded: 8, Failed: 4}, app.MustDrain())
		assert.Equal(t, []int{201, 202, 203, 204}, effects(app))
		assert.Equal(t, []int{201, 202, 203, 204}, sorted(pending(children)))
	})
}

func TestNoTransactionHandlerCommitsItsOwnSteps(t *testing.T) {
	everywhere(t, func(t *testing.T, d *testdb.Database) {
		app := withEffects(fixture.New(t, d, noPoll()))
		task := jetoutbox.MustRegister(app.Outbox, "steps", func(ctx context.Context, n int) error {
			_, inside := app.Txm.From(ctx)
			assert.False(t, inside)
			return errors.Join(effect(ctx, app.Txm.DB(ctx), n), errBoom)
		}, jetoutbox.NoTransaction(), jetoutbox.MaxAttempts(2))
		send(app, task, 7)
		assert.Equal(t, jetoutbox.Summary{Failed: 1, Dead: 1}, app.MustDrain())
		assert.Equal(t, []int{7, 7}, effects(app))
	})
}

func TestArgumentsArriveAsTheyWereAtTheCall(t *testing.T) {
	type bundle struct {
		Big   int64
		Huge  uint64
		Float float64
		When  time.Time
		Names map[string][]string
		Ptr   *int
		Bytes []byte
		Addr  netip.Addr
		Text  string
	}
	everywhere(t, func(t *testing.T, d *testdb.Database) {
		app := fixture.New(t, d, noPoll())
		got := make(chan []any, 10)
		task := jetoutbox.MustRegister(app.Outbox, "all", func(_ context.Context, b bundle, none *bundle, rest ...int) error {
			got <- []any{b, none, rest}
			return nil
		})
		app.Start()
		seven := 7
		want := bundle{
			math.MinInt64, math.MaxUint64, 0.1, time.Date(2031, 2, 3, 4, 5, 6, 7, time.UTC), map[string][]string{"é": {"", "x"}},
			&seven, []byte{0, 255, '\''}, netip.MustParseAddr("::1"), "nul\x00 '\"\\ ? $1 #i0# 🙂",
		}
		for range 2 { // through the table at first, perhaps, and then handed over
			rest := []int{1, 2}
			app.Commit(func(ctx context.Context) error {
				defer func() { rest[0] = 99 }()
				return task.Schedule(ctx, want, nil, rest...)
			})
			assert.Equal(t, []any{want, (*bundle)(nil), []int{1, 2}}, fixture.Receive(t, got))
		}
	})
}

func TestFailuresAreRetriedUntilDead(t *testing.T) {
	everywhere(t, func(t *testing.T, d *testdb.Database) {
		app := fixture.New(t, d, noPoll())
		attempts := make(chan jetoutbox.Entry, 10)
		var broken atomic.Bool
		broken.Store(true)
		flaky := jetoutbox.MustRegister(app.Outbox, "flaky", func(ctx context.Context, _ int) error {
			entry, _ := jetoutbox.EntryFrom(ctx)
			if attempts <- entry; entry.Attempt < 3 {
				return errBoom
			}
			return nil
		})
		panics := jetoutbox.MustRegister(app.Outbox, "panics", func(context.Context, int) error {
			if broken.Load() {
				panic("out of cheese")
			}
			return nil
		}, jetoutbox.MaxAttempts(2))
		app.Start()

		send(app, flaky, 1)
		runs := receiveN(t, attempts, 3)
		for i, entry := range runs {
			assert.Equal(t, []any{runs[0].ID, i + 1, runs[0].CreatedAt}, []any{entry.ID, entry.Attempt, entry.CreatedAt})
		}
		assert.Equal(t, "boom", runs[2].LastError)

		send(app, panics, 1)
		app.AwaitCount(jetoutbox.Filter{State: jetoutbox.Dead}, 1)
		dead := app.Entries(jetoutbox.Filter{State: jetoutbox.Dead})[0]
		assert.Equal(t, 2, dead.Attempt)
		assert.Len(t, dead.Errors, 2)
		assert.Contains(t, dead.LastError, "panic: out of cheese")
		assert.Contains(t, dead.LastError, "handler_test.go")

		broken.Store(false)
		n, err := app.Retry(t.Context(), jetoutbox.Filter{State: jetoutbox.Dead})
		require.NoError(t, err)
		assert.EqualValues(t, 1, n)
		app.AwaitCount(jetoutbox.Filter{}, 0)
	})
}

type nilError struct{ text string }

func (e *nilError) Error() string { return e.text }

func TestErrorsSteerTheRetry(t *testing.T) {
	everywhere(t, func(t *testing.T, d *testdb.Database) {
		offset, advance := movableClock()
		app := fixture.New(t, d, jetoutbox.Config{ClockOffset: offset, Backoff: func(int) time.Duration { return time.Hour }})
		for name, handler := range map[string]func(context.Context) error{
			"permanent": func(context.Context) error { return fmt.Errorf("wrapped: %w", jetoutbox.Permanent(errBoom)) },
			"after":     func(context.Context) error { return jetoutbox.RetryAfter(time.Minute, errBoom) },
			"snooze":    func(context.Context) error { return jetoutbox.Snooze(10 * time.Minute) },
			"timeout": func(ctx context.Context) error {
				ctx, cancel := context.WithCancel(ctx)
				defer cancel()
				<-ctx.Done()
				return ctx.Err()
			},
			"goexit": func(context.Context) error { runtime.Goexit(); return nil },
			"nil":    func(context.Context) error { return (*nilError)(nil) },
		} {
			app.Commit(jetoutbox.MustRegister(app.Outbox, name, handler, jetoutbox.Timeout(20*time.Millisecond)).Schedule)
		}
		assert.Equal(t, jetoutbox.Summary{Failed: 4, Dead: 1}, app.MustDrain())
		state := func(name string) []any {
			entry := app.Entries(jetoutbox.Filter{Name: name})[0]
			return []any{entry.State, entry.Attempt}
		}
		assert.Equal(t, []any{jetoutbox.Dead, 1}, state("permanent"))
		assert.Equal(t, []any{jetoutbox.Retrying, 1}, state("after"))
		assert.Equal(t, []any{jetoutbox.Delayed, 0}, state("snooze"))
		assert.Contains(t, app.Entries(jetoutbox.Filter{Name: "timeout"})[0].LastError, "timed out after 20ms: context deadline exceeded")
		assert.Contains(t, app.Entries(jetoutbox.Filter{Name: "goexit"})[0].LastError, "Goexit")

		advance(2 * time.Minute)
		assert.Equal(t, jetoutbox.Summary{Failed: 1}, app.MustDrain())
		assert.Equal(t, []any{jetoutbox.Retrying, 2}, state("after"))
		assert.Equal(t, []any{jetoutbox.Retrying, 1}, state("timeout"))
	})
}

func TestBadRowsDieAloneWithTheirReason(t *testing.T) {
	everywhere(t, func(t *testing.T, d *testdb.Database) {
		cfg := noPoll()
		cfg.MaxAttempts = 2
		app, old := fixture.New(t, d, cfg), fixture.New(t, d, cfg)
		task, ran := echo(app, "echo")
		send(app, task, upTo(10)...)
		app.Exec("UPDATE jetoutbox SET payload = '[4', errors = 'junk' WHERE id = 5")
		otherSignature, err := jetoutbox.Declare[func(context.Context, string) error](old.Outbox, "echo")
		require.NoError(t, err)
		old.Commit(func(ctx context.Context) error { return otherSignature.Schedule(ctx, "7") })

		assert.Equal(t, jetoutbox.Summary{Succeeded: 9, Failed: 2, Dead: 2}, app.MustDrain())
		assert.Equal(t, []int{0, 1, 2, 3, 5, 6, 7, 8, 9}, sorted(pending(ran)))
		for _, entry := range app.Entries(jetoutbox.Filter{}) {
			assert.Contains(t, entry.LastError, "do not fit the handler")
		}
	})
}

func TestHugeErrorIsCleanedAndCutAndArgumentsAreNotLogged(t *testing.T) {
	everywhere(t, func(t *testing.T, d *testdb.Database) {
		var log bytes.Buffer
		app := fixture.New(t, d, jetoutbox.Config{MaxAttempts: 8, Backoff: fixture.NoBackoff, Logger: slog.New(slog.NewTextHandler(&log, nil))})
		task := jetoutbox.MustRegister(app.Outbox, "noisy", func(context.Context, string) error {
			return errors.New("start\x00\xff" + strings.Repeat("é\x00", 1<<20/3))
		})
		app.Commit(func(ctx context.Context) error { return task.Schedule(ctx, "secret") })
		assert.Equal(t, jetoutbox.Summary{Failed: 7, Dead: 1}, app.MustDrain())
		entry := app.Entries(jetoutbox.Filter{})[0]
		assert.True(t, strings.HasPrefix(entry.LastError, "start\uFFFD\uFFFDé"))
		assert.True(t, strings.HasSuffix(entry.LastError, "[cut]"))
		assert.True(t, utf8.ValidString(entry.LastError))
		assert.LessOrEqual(t, len(entry.LastError), 8<<10)
		var attempts []int
		for _, failure := range entry.Errors {
			attempts = append(attempts, failure.Attempt)
		}
		assert.Equal(t, []int{1, 5, 6, 7, 8}, attempts)
		assert.Contains(t, log.String(), entry.ID)
		assert.NotContains(t, log.String(), "secret")
	})
}

func TestUnknownNameWaitsUntouchedForTheUpgrade(t *testing.T) {
	everywhere(t, func(t *testing.T, d *testdb.Database) {
		old, upgraded := fixture.New(t, d, noPoll()), fixture.New(t, d, noPoll())
		known, ranKnown := echo(old, "known")
		novel, err := jetoutbox.Declare[func(context.Context, int) error](upgraded.Outbox, "novel")
		require.NoError(t, err)
		send(upgraded, novel, upTo(300)...)
		send(old, known, 1)
		assert.Equal(t, jetoutbox.Summary{Succeeded: 1}, old.MustDrain())
		assert.Equal(t, jetoutbox.Summary{}, upgraded.MustDrain(), "declared is not handled")
		assert.Equal(t, []int{1}, pending(ranKnown))

		waiting := old.Entries(jetoutbox.Filter{State: jetoutbox.Due})
		require.Len(t, waiting, 300)
		assert.False(t, slices.ContainsFunc(waiting, func(e jetoutbox.Entry) bool { return e.Attempt > 0 }))
		old.AwaitCount(jetoutbox.Filter{Name: "novel"}, 300)
		require.NoError(t, novel.Handle(func(context.Context, int) error { return nil }))
		assert.Equal(t, jetoutbox.Summary{Succeeded: 300}, upgraded.MustDrain())
	})
}

func TestBackoffSeparatesAttempts(t *testing.T) {
	everywhere(t, func(t *testing.T, d *testdb.Database) {
		backoff := testdb.Scaled(300*time.Millisecond, time.Second)
		cfg := noPoll()
		cfg.Workers, cfg.MaxAttempts, cfg.Backoff = 12, 3, func(int) time.Duration { return backoff }
		app := fixture.New(t, d, cfg)
		starts := make(chan time.Time, 10)
		task := jetoutbox.MustRegister(app.Outbox, "fails", func(context.Context, int) error { starts <- time.Now(); return errBoom })
		app.Start()
		send(app, task, 1)
		times := receiveN(t, starts, 3)
		assert.GreaterOrEqual(t, times[1].Sub(times[0]), backoff)
		assert.GreaterOrEqual(t, times[2].Sub(times[1]), backoff)
	})
}

func TestDefaultBackoffGrowsFromASecondToAnHour(t *testing.T) {
	backoff := jetoutbox.ExponentialBackoff(time.Second, time.Hour)
	var total time.Duration
	for attempt := 1; attempt < 25; attempt++ {
		wait := backoff(attempt)
		assert.GreaterOrEqual(t, wait, min(time.Second<<(attempt-1), 48*time.Minute))
		assert.LessOrEqual(t, wait, min(time.Second<<(attempt-1)*5/4, time.Hour))
		total += wait
	}
	assert.Greater(t, total, 10*time.Hour)
	assert.LessOrEqual(t, backoff(math.MaxInt32), time.Hour)
}

func TestBackoffStaysBetweenItsFirstWaitAndItsLimit(t *testing.T) {
	for _, limit := range []time.Duration{time.Second, 1100 * time.Millisecond, time.Minute} {
		backoff := jetoutbox.ExponentialBackoff(time.Second, limit)
		for attempt := range 200 {
			wait := backoff(attempt%10 + 1)
			assert.GreaterOrEqual(t, wait, time.Second)
			assert.LessOrEqual(t, wait, limit)
		}
	}
}
