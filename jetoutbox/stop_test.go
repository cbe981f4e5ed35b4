package jetoutbox_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/jetoutbox/outbox/internal/fixture"
	"github.com/jetoutbox/outbox/internal/testdb"
	"github.com/jetoutbox/outbox/jetoutbox"
)

func TestStopGivesEntriesBackAtNoCost(t *testing.T) {
	everywhere(t, func(t *testing.T, d *testdb.Database) {
		cfg := noPoll()
		cfg.MaxAttempts, cfg.Workers, cfg.ShutdownGrace = 1, 2, 2*time.Second
		app := withEffects(fixture.New(t, d, cfg))
		started := make(chan int, 10)
		task := jetoutbox.MustRegister(app.Outbox, "job", func(ctx context.Context, n int) error {
			started <- n
			<-ctx.Done()
			return ctx.Err()
		})
		send(app, task.With(jetoutbox.Ordered("k")), 0, 1, 2)
		send(app, task, 3, 4, 5)
		stop := app.Start()
		receiveN(t, started, 2)
		stop()

		next := fixture.New(t, d, cfg)
		_, ran := echo(next, "job")
		next.Start()
		assert.Equal(t, upTo(6), sorted(receiveN(t, ran, 6)))
	})
}

func TestStopLetsARunningHandlerFinish(t *testing.T) {
	everywhere(t, func(t *testing.T, d *testdb.Database) {
		cfg := noPoll()
		cfg.ShutdownGrace = time.Hour
		app := withEffects(fixture.New(t, d, cfg))
		running, stop := context.WithCancel(t.Context())
		task := jetoutbox.MustRegister(app.Outbox, "job", func(ctx context.Context, n int) error {
			stop()
			return effect(ctx, app.Txm.DB(ctx), n)
		})
		send(app, task, 1)
		require.NoError(t, app.Run(running))
		assert.Equal(t, []int{1}, effects(app))
		assert.Empty(t, app.Entries(jetoutbox.Filter{}))
	})
}

func TestStubbornHandlerDoesNotHoldRun(t *testing.T) {
	everywhere(t, func(t *testing.T, d *testdb.Database) {
		cfg := noPoll()
		cfg.ShutdownGrace = 100 * time.Millisecond
		app := withEffects(fixture.New(t, d, cfg))
		started, unblock := make(chan error), make(chan struct{})
		defer close(unblock)
		task := jetoutbox.MustRegister(app.Outbox, "job", func(ctx context.Context, n int) error {
			started <- effect(ctx, app.Txm.DB(ctx), n)
			<-unblock
			return nil
		})
		stop := app.Start()
		send(app, task, 1)
		require.NoError(t, fixture.Receive(t, started))
		stop()
		app.Exec("INSERT INTO effects VALUES (2)") // its transaction is gone, lock and all
		assert.Equal(t, []int{2}, effects(app))
		assert.Len(t, app.Entries(jetoutbox.Filter{State: jetoutbox.Running}), 1, "it is left to its lease")
	})
}

func TestCommitThatOutlivesRunFreesItsEntries(t *testing.T) {
	everywhere(t, func(t *testing.T, d *testdb.Database) {
		var stop func()
		cfg := noPoll()
		cfg.Listeners = scheduledListener(func(entry jetoutbox.Entry) {
			if entry.Name == "last" {
				stop() // between the commit and the hand-over
			}
		})
		app := fixture.New(t, d, cfg)
		first, ran := echo(app, "first")
		last, _ := echo(app, "last")
		stop = app.Start()
		for n := range 3 {
			send(app, first, n)
			fixture.Receive(t, ran)
			app.AwaitCount(jetoutbox.Filter{}, 0)
		}
		send(app, last, 1)
		assert.Equal(t, jetoutbox.Summary{Succeeded: 1}, app.MustDrain())
	})
}

// Not parallel, as it counts the goroutines of the whole process.
func TestStopLeavesNoGoroutineAndNoConnection(t *testing.T) {
	for _, target := range []string{testdb.SQLite, testdb.Postgres, testdb.MySQL, testdb.MariaDB} {
		t.Run(target, func(t *testing.T) {
			d := testdb.New(t, target)
			others := goleak.IgnoreCurrent()
			app := fixture.New(t, d, noPoll())
			task, ran := echo(app, "echo")
			arrived := make(chan int, 1)
			channel := newChannel(app, "c", jetoutbox.ChannelConfig{Table: "events"}, deliverTo(arrived))
			stop := app.Start()
			send(app, task.With(jetoutbox.Ordered("k")), upTo(100)...)
			appendNumbers(app, channel, 0, 1)
			receiveN(t, ran, 100)
			fixture.Receive(t, arrived)
			stop()
			require.NoError(t, app.DB.Close())
			goleak.VerifyNone(t, others)
			assert.Zero(t, app.DB.Stats().InUse)
		})
	}
}
