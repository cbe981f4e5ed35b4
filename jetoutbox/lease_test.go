package jetoutbox_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/jetoutbox/outbox/internal/faultproxy"
	"github.com/jetoutbox/outbox/internal/fixture"
	"github.com/jetoutbox/outbox/internal/testdb"
	"github.com/jetoutbox/outbox/internal/testproc"
	"github.com/jetoutbox/outbox/jetoutbox"
)

func declareJob(app *fixture.App) *intTask {
	task, err := jetoutbox.Declare[func(context.Context, int) error](app.Outbox, "job")
	require.NoError(app.T, err)
	return task
}

func TestSlowHandlerKeepsItsLease(t *testing.T) {
	everywhere(t, func(t *testing.T, d *testdb.Database) {
		if d.Name == testdb.Postgres { // MySQL's default is this already
			d = testdb.New(t, d.Name, "exec") // a pooler would refuse the setting
			d.DSN += "&default_transaction_isolation=repeatable%20read"
		}
		app := withEffects(fixture.New(t, d, jetoutbox.Config{}))
		task, workers := declareJob(app), startWorkers(t, 2, d, 2*time.Second, "slow")
		send(app, task, 0)
		app.AwaitCount(jetoutbox.Filter{State: jetoutbox.Running}, 1)
		send(app, task, 1)
		app.AwaitCount(jetoutbox.Filter{}, 0)
		assert.ElementsMatch(t, []string{"0", "1"}, stopWorkers(t, workers))
		assert.Equal(t, []int{1}, effects(app))
	})
}

func TestKilledWorkersEntriesAreTakenOverAtNoCost(t *testing.T) {
	everywhere(t, func(t *testing.T, d *testdb.Database) {
		app := fixture.New(t, d, jetoutbox.Config{Lease: time.Second, MaxAttempts: 1})
		ran := make(chan jetoutbox.Entry, 10)
		task := jetoutbox.MustRegister(app.Outbox, "job", func(ctx context.Context, _ int) error {
			entry, _ := jetoutbox.EntryFrom(ctx)
			ran <- entry
			return nil
		})
		send(app, task.With(jetoutbox.Ordered("k")), 0, 1, 2)
		child := testproc.Start(t, "worker", d.Name, d.DSN, "1s", "hang")
		child.Await("started 0")
		assert.Equal(t, "child", app.Entries(jetoutbox.Filter{})[0].Holder)
		child.Kill()
		end := time.UnixMicro(int64(app.Ints("SELECT max(lease_until) FROM jetoutbox")[0]))
		assert.LessOrEqual(t, time.Until(end), time.Second, "they are out of reach for a lease at most")
		app.Start()
		for n, entry := range receiveN(t, ran, 3) {
			assert.Equal(t, []any{fmt.Sprintf("[%d]", n), 1}, []any{strings.TrimSpace(string(entry.Payload)), entry.Attempt})
			assert.True(t, entry.Recovered || n > 0)
		}
	})
}

// freeze stops a worker. Holding every row keeps it from being frozen halfway through a renewal.
func freeze(app *fixture.App, worker *testproc.Process) {
	app.Commit(func(ctx context.Context) error {
		_, err := app.Txm.DB(ctx).ExecContext(ctx, "UPDATE jetoutbox SET losses = 0")
		worker.Stop()
		return err
	})
}

func TestFrozenWorkerChangesNothingWhenItWakes(t *testing.T) {
	everywhere(t, func(t *testing.T, d *testdb.Database) {
		app := withEffects(fixture.New(t, d, jetoutbox.Config{Lease: 2 * time.Second, PollInterval: 50 * time.Millisecond, Instance: "parent"}))
		started, finish := make(chan int, 10), make(chan struct{})
		task := jetoutbox.MustRegister(app.Outbox, "job", func(ctx context.Context, n int) error {
			if started <- n; n < 3 {
				<-finish
			}
			return effect(ctx, app.Txm.DB(ctx), n)
		})
		send(app, task, upTo(4)...)
		child := testproc.Start(t, "worker", d.Name, d.DSN, "2s", "late")
		for range 4 {
			child.Await("started")
		}
		freeze(app, child)
		app.Start()
		receiveN(t, started, 4)
		app.AwaitCount(jetoutbox.Filter{}, 3)

		child.Continue()
		for range 4 {
			child.Await("ended")
		}
		assert.Zero(t, child.Terminate())
		entries := app.Entries(jetoutbox.Filter{})
		require.Len(t, entries, 3)
		for _, entry := range entries {
			assert.Equal(t, []any{jetoutbox.Running, "parent", 0}, []any{entry.State, entry.Holder, entry.Attempt})
		}
		close(finish)
		app.AwaitCount(jetoutbox.Filter{}, 0)
		assert.Equal(t, upTo(4), effects(app))
	})
}

func TestWorkerFrozenInItsTransactionNeitherKeepsItsEntryNorCommits(t *testing.T) {
	t.Parallel()
	testdb.Servers(t, func(t *testing.T, d *testdb.Database) {
		app := withEffects(fixture.New(t, d, jetoutbox.Config{Lease: time.Second, PollInterval: 50 * time.Millisecond}))
		send(app, jetoutbox.MustRegister(app.Outbox, "job", func(ctx context.Context, n int) error { return effect(ctx, app.Txm.DB(ctx), n) }), 1)
		child := testproc.Start(t, "worker", d.Name, d.DSN, "2s", "writing")
		require.Equal(t, "<nil>", child.Await("wrote"))
		freeze(app, child)
		app.Start()
		app.AwaitCount(jetoutbox.Filter{}, 0)
		child.Continue()
		assert.Zero(t, child.Terminate())
		assert.Equal(t, []int{1}, effects(app))
	})
}

func TestEntryThatEndsTheProcessDiesAlone(t *testing.T) {
	everywhere(t, func(t *testing.T, d *testdb.Database) {
		app := withEffects(fixture.New(t, d, jetoutbox.Config{}))
		send(app, declareJob(app), 1, 2, 0, 3, 4)
		for range 5 { // two lost leases make it a suspect, and three marked starts convict it
			child := testproc.Start(t, "worker", d.Name, d.DSN, "700ms", "crash")
			require.Equal(t, 3, child.Wait())
		}
		testproc.Start(t, "worker", d.Name, d.DSN, "700ms", "crash")
		app.AwaitCount(jetoutbox.Filter{State: jetoutbox.Dead}, 1)
		app.AwaitCount(jetoutbox.Filter{}, 1)
		assert.Contains(t, app.Entries(jetoutbox.Filter{})[0].LastError, "the process ended 3 times")
		assert.Equal(t, []int{1, 2, 3, 4}, effects(app))
	})
}

// Another holder has a key's first entry, but we have run it and its successor already.
func TestKeyIsCompletedOnlyAsAPrefix(t *testing.T) {
	for _, writes := range []bool{false, true} {
		t.Run(fmt.Sprint("handler writes: ", writes), func(t *testing.T) {
			everywhere(t, func(t *testing.T, d *testdb.Database) {
				app := withEffects(fixture.New(t, d, noPoll()))
				task := jetoutbox.MustRegister(app.Outbox, "job", func(ctx context.Context, n int) error {
					if n == 0 {
						_, err := app.DB.ExecContext(ctx, "UPDATE jetoutbox SET token = 1 WHERE id = 1")
						return err
					}
					if writes {
						return effect(ctx, app.Txm.DB(ctx), n)
					}
					return nil
				})
				send(app, task.With(jetoutbox.Ordered("k")), 0, 1, 2)
				assert.Equal(t, jetoutbox.Summary{}, app.MustDrain())
				assert.Empty(t, effects(app))
				entries := app.Entries(jetoutbox.Filter{})
				require.Len(t, entries, 3)
				assert.Equal(t, []any{jetoutbox.Due, 0}, []any{entries[1].State, entries[1].Attempt})
			})
		})
	}
}

func TestNothingStartsAtTheEndOfALease(t *testing.T) {
	t.Parallel()
	testdb.Servers(t, func(t *testing.T, d *testdb.Database) {
		const lease = 2 * time.Second
		proxy := faultproxy.New(t, d.Addr)
		direct, app := fixture.New(t, d, jetoutbox.Config{}), fixture.New(t, d.Via(proxy.Addr()), jetoutbox.Config{Lease: lease})
		started, proceed := make(chan int, 10), make(chan struct{})
		task := jetoutbox.MustRegister(app.Outbox, "job", func(_ context.Context, n int) error { started <- n; <-proceed; return nil })
		send(app, task.With(jetoutbox.Ordered("k")), 0, 1)
		app.Start()
		fixture.Receive(t, started)

		proxy.Stall()
		defer proxy.Resume()
		end := time.UnixMicro(int64(direct.Ints("SELECT max(lease_until) FROM jetoutbox")[0]))
		time.Sleep(time.Until(end) - lease/5)
		close(proceed)
		time.Sleep(time.Until(end))
		assert.Empty(t, started)
		proxy.Resume()
		app.AwaitCount(jetoutbox.Filter{}, 0)
		assert.Contains(t, pending(started), 1)
	})
}

func TestCompletionsDoNotQueueBehindTheLockOfAnAgedLease(t *testing.T) {
	t.Parallel()
	testdb.Servers(t, func(t *testing.T, d *testdb.Database) {
		if d.Dialect.Name() != "mysql" {
			return // PostgreSQL waits only for rows that are still ours
		}
		app := fixture.New(t, d, jetoutbox.Config{Lease: 2 * time.Second})
		started, proceed := make(chan int, 10), make(chan struct{})
		task := jetoutbox.MustRegister(app.Outbox, "job", func(_ context.Context, n int) error { started <- n; <-proceed; return nil })
		send(app, task, 0, 1)
		app.Start()
		receiveN(t, started, 2)
		const leases = "SELECT min(lease_until) FROM jetoutbox"
		first := app.Ints(leases)[0]
		require.Eventually(t, func() bool { return app.Ints(leases)[0] > first }, fixture.Patience, 20*time.Millisecond)

		other, err := app.DB.BeginTx(t.Context(), nil)
		require.NoError(t, err)
		defer other.Rollback()
		_, err = other.ExecContext(t.Context(), "UPDATE jetoutbox SET crashes = 0 WHERE id = 1")
		require.NoError(t, err)
		close(proceed)
		app.AwaitCount(jetoutbox.Filter{}, 1)
		send(app, task, 2) // whichever of the two came first, this one comes after
		fixture.Receive(t, started)
		app.AwaitCount(jetoutbox.Filter{}, 1)
		require.NoError(t, other.Rollback())
		app.AwaitCount(jetoutbox.Filter{}, 0)
	})
}
