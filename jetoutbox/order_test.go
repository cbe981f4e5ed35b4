package jetoutbox_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/jetoutbox/outbox/internal/fixture"
	"github.com/jetoutbox/outbox/internal/testdb"
	"github.com/jetoutbox/outbox/jetoutbox"
	"github.com/jetoutbox/outbox/txctx"
)

func TestWritersOfTheSameKeysAllCommit(t *testing.T) {
	everywhere(t, func(t *testing.T, d *testdb.Database) {
		app := fixture.New(t, d, noPoll())
		task, ran := echo(app, "echo")
		app.Start()
		for _, level := range []sql.IsolationLevel{sql.LevelReadCommitted, sql.LevelRepeatableRead} {
			keys := []string{fmt.Sprint("a", level), fmt.Sprint("b", level)}
			inParallel(20, func(i int) {
				assert.NoError(t, app.Txm.RunTx(t.Context(), func(ctx context.Context, tx *txctx.Tx) error {
					var n int
					return errors.Join(tx.QueryRowContext(ctx, "SELECT count(*) FROM jetoutbox").Scan(&n),
						task.With(jetoutbox.Ordered(keys[i%2])).Schedule(ctx, i),
						task.With(jetoutbox.Ordered(keys[1-i%2])).Schedule(ctx, i))
				}, txctx.Isolation(level)))
			})
		}
		app.AwaitCount(jetoutbox.Filter{}, 0)
		assert.Len(t, ran, 80)
	})
}

func TestOrderIsCommitOrderNotCallOrder(t *testing.T) {
	t.Parallel()
	testdb.Servers(t, func(t *testing.T, d *testdb.Database) {
		app := fixture.New(t, d, noPoll())
		task, ran := echo(app, "echo")
		ordered := task.With(jetoutbox.Ordered("k"))
		app.Commit(func(ctx context.Context) error {
			err := ordered.Schedule(ctx, 1)
			send(app, ordered, 2)
			return err
		})
		app.MustDrain()
		assert.Equal(t, []int{2, 1}, pending(ran))
	})
}

func TestConcurrentWritersAndWorkersKeepCommitOrder(t *testing.T) {
	everywhere(t, func(t *testing.T, d *testdb.Database) {
		const keys, writers, each = 3, 6, 25
		var mu sync.Mutex
		seen := map[int][]int{}
		var tasks []*jetoutbox.Task[func(context.Context, int, int) error]
		apps := []*fixture.App{fixture.New(t, d, jetoutbox.Config{}), fixture.New(t, d, jetoutbox.Config{})}
		for _, app := range apps {
			tasks = append(tasks, jetoutbox.MustRegister(app.Outbox, "step", func(_ context.Context, key, n int) error {
				mu.Lock()
				defer mu.Unlock()
				seen[key] = append(seen[key], n)
				return nil
			}))
			app.Start()
		}
		apps[0].Exec("CREATE TABLE counters (id integer PRIMARY KEY, n integer)")
		apps[0].Exec("INSERT INTO counters VALUES (0, -1), (1, -1), (2, -1)")
		inParallel(writers, func(w int) {
			for i := range each {
				key := (w + i) % keys
				assert.NoError(t, apps[w%2].Txm.RunTx(t.Context(), func(ctx context.Context, tx *txctx.Tx) error {
					var n int
					_, err := tx.ExecContext(ctx, fmt.Sprintf("UPDATE counters SET n = n + 1 WHERE id = %d", key))
					err = errors.Join(err, tx.QueryRowContext(ctx, fmt.Sprintf("SELECT n FROM counters WHERE id = %d", key)).Scan(&n))
					return errors.Join(err, tasks[w%2].With(jetoutbox.Ordered(fmt.Sprint(key))).Schedule(ctx, key, n))
				}))
			}
		})
		apps[0].AwaitCount(jetoutbox.Filter{}, 0)
		mu.Lock()
		defer mu.Unlock()
		for key := range keys {
			assert.Equal(t, upTo(writers*each/keys), seen[key])
		}
	})
}

func TestStuckEntryHoldsOnlyItsKey(t *testing.T) {
	for _, stuck := range []string{"hangs", "retries", "dead then retried", "dead then discarded"} {
		t.Run(stuck, func(t *testing.T) {
			everywhere(t, func(t *testing.T, d *testdb.Database) {
				cfg := noPoll()
				cfg.Workers = 2
				app := fixture.New(t, d, cfg)
				follower, ran := echo(app, "follower")
				started, unblock := make(chan int, 10), make(chan struct{})
				var fixed atomic.Bool
				head := jetoutbox.MustRegister(app.Outbox, "head", func(_ context.Context, n int) error {
					broken := !fixed.Load()
					started <- n
					switch {
					case stuck == "hangs":
						<-unblock
					case broken && stuck == "retries":
						return jetoutbox.RetryAfter(time.Hour, errBoom)
					case broken:
						return jetoutbox.Permanent(errBoom)
					}
					return nil
				})
				app.Start()
				send(app, head.With(jetoutbox.Ordered("a")), 0)
				send(app, follower.With(jetoutbox.Ordered("a")), upTo(200)...)
				fixture.Receive(t, started)
				send(app, follower.With(jetoutbox.Ordered("b")), -1, -2)
				assert.Equal(t, []int{-1, -2}, receiveN(t, ran, 2))
				app.AwaitCount(jetoutbox.Filter{}, 201)
				assert.Empty(t, ran)

				fixed.Store(true)
				close(unblock)
				filter, free := jetoutbox.Filter{State: jetoutbox.Dead}, app.Retry
				switch stuck {
				case "retries":
					filter.State = jetoutbox.Retrying
				case "dead then discarded":
					free = app.Discard
				}
				if stuck != "hangs" {
					app.AwaitCount(filter, 1)
					_, err := free(t.Context(), filter)
					require.NoError(t, err)
				}
				assert.Equal(t, upTo(200), receiveN(t, ran, 200))
			})
		})
	}
}

func TestOldBinaryDoesNotPassAnEntryItDoesNotKnow(t *testing.T) {
	everywhere(t, func(t *testing.T, d *testdb.Database) {
		old, upgraded := fixture.New(t, d, noPoll()), fixture.New(t, d, noPoll())
		known, ran := echo(old, "known")
		novel, ranNovel := echo(upgraded, "novel")
		send(upgraded, novel.With(jetoutbox.Ordered("k")), 1)
		send(old, known.With(jetoutbox.Ordered("k")), 2)
		assert.Equal(t, jetoutbox.Summary{}, old.MustDrain())
		assert.Equal(t, jetoutbox.Summary{Succeeded: 1}, upgraded.MustDrain())
		assert.Equal(t, jetoutbox.Summary{Succeeded: 1}, old.MustDrain())
		assert.Equal(t, []int{1, 2}, append(pending(ranNovel), pending(ran)...))
	})
}

func TestKeysKeepTheirOrderThroughFailuresWithoutAPoll(t *testing.T) {
	everywhere(t, func(t *testing.T, d *testdb.Database) {
		app := fixture.New(t, d, noPoll())
		var mu sync.Mutex
		random, seen := rand.New(rand.NewPCG(1, 2)), map[string][]int{}
		task := jetoutbox.MustRegister(app.Outbox, "step", func(ctx context.Context, n int) error {
			entry, _ := jetoutbox.EntryFrom(ctx)
			mu.Lock()
			defer mu.Unlock()
			if entry.OrderKey != "long" && random.IntN(10) == 0 {
				return errBoom
			}
			seen[entry.OrderKey] = append(seen[entry.OrderKey], n)
			return nil
		})
		app.Start()
		want := map[string][]int{"long": upTo(100)}
		for n := range 100 {
			key := fmt.Sprint(n % 5)
			want[key] = append(want[key], n)
			send(app, task.With(jetoutbox.Ordered("long")), n)
			send(app, task.With(jetoutbox.Ordered(key)), n)
		}
		app.AwaitCount(jetoutbox.Filter{}, 0)
		mu.Lock()
		defer mu.Unlock()
		assert.Equal(t, want, seen)
	})
}

func TestSweepFreesAKeyWhoseHeadWasDeletedBehindOurBack(t *testing.T) {
	everywhere(t, func(t *testing.T, d *testdb.Database) {
		app := fixture.New(t, d, jetoutbox.Config{Lease: time.Second})
		task, ran := echo(app, "echo")
		send(app, task.With(jetoutbox.Ordered("k"), jetoutbox.Delay(time.Hour)), 0)
		send(app, task.With(jetoutbox.Ordered("k")), 1, 2)
		app.MustDrain()
		require.Equal(t, []int{2}, app.Ints("SELECT count(*) FROM jetoutbox WHERE state > 0"), "followers are out of the claim's way")
		app.Start()
		app.Exec("DELETE FROM jetoutbox WHERE id = 1") // as a process that dies right after completing it
		assert.Equal(t, []int{1, 2}, receiveN(t, ran, 2))
	})
}
