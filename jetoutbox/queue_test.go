package jetoutbox_test

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/jetoutbox/outbox/internal/faultproxy"
	"github.com/jetoutbox/outbox/internal/fixture"
	"github.com/jetoutbox/outbox/internal/testdb"
	"github.com/jetoutbox/outbox/jetoutbox"
	"github.com/jetoutbox/outbox/listener"
)

func TestSlowQueueStarvesNeitherUrgentWorkNorTheApplication(t *testing.T) {
	everywhere(t, func(t *testing.T, d *testdb.Database) {
		cfg := noPoll()
		cfg.Queues = map[string]jetoutbox.QueueConfig{"slow": {Workers: 40}}
		app := withEffects(fixture.New(t, d, cfg))
		started, unblock := make(chan int, 100), make(chan struct{})
		slow := jetoutbox.MustRegister(app.Outbox, "slow", func(ctx context.Context, n int) (err error) {
			started <- n
			if d.Name != testdb.SQLite { // there an open transaction does hold up all writers
				err = effect(ctx, app.Txm.DB(ctx), n)
			}
			<-unblock
			return err
		}, jetoutbox.InQueue("slow"))
		urgent := jetoutbox.MustRegister(app.Outbox, "urgent", func(ctx context.Context, n int) error { return effect(ctx, app.Txm.DB(ctx), n) })
		app.Start()
		send(app, slow, upTo(100)...)
		receiveN(t, started, 40)

		send(app, urgent, -1)
		app.AwaitCount(jetoutbox.Filter{Name: "urgent"}, 0)
		assert.Empty(t, started, "no more than its workers")
		assert.LessOrEqual(t, app.DB.Stats().InUse, 16)
		close(unblock)
		app.AwaitCount(jetoutbox.Filter{}, 0)
	})
}

func TestProcessWorksOnlyItsQueues(t *testing.T) {
	everywhere(t, func(t *testing.T, d *testdb.Database) {
		drain := func(work []string) (jetoutbox.Summary, error) {
			app := fixture.New(t, d, jetoutbox.Config{Work: work})
			mail, _ := echo(app, "mail", jetoutbox.InQueue("mail"))
			other, _ := echo(app, "other")
			send(app, mail, 1)
			send(app, other, 1)
			return app.Drain(t.Context())
		}
		_, err := drain([]string{"mial"})
		assert.ErrorContains(t, err, `"mial"`)
		for want, work := range [][]string{0: {}, 3: {"mail"}, 5: nil} {
			if work != nil || want == 5 {
				summary, err := drain(work)
				require.NoError(t, err)
				assert.Equal(t, want, summary.Succeeded)
			}
		}
	})
}

func TestWorkFetchedAheadIsGivenBackWhenHandlersSlowDown(t *testing.T) {
	everywhere(t, func(t *testing.T, d *testdb.Database) {
		stuck := fixture.New(t, d, jetoutbox.Config{Workers: 1, Instance: "stuck"})
		var count atomic.Int64
		blocked, unblock := make(chan struct{}), make(chan struct{})
		task := jetoutbox.MustRegister(stuck.Outbox, "echo", func(context.Context, int) error {
			if count.Add(1) == 50 {
				close(blocked)
				<-unblock
			}
			return nil
		})
		send(stuck, task, upTo(500)...)
		stuck.Start()
		fixture.Receive(t, blocked)
		assert.Equal(t, "stuck", stuck.Entries(jetoutbox.Filter{State: jetoutbox.Running})[0].Holder)

		helper := fixture.New(t, d, jetoutbox.Config{})
		_, ran := echo(helper, "echo")
		helper.Start()
		receiveN(t, ran, 445)
		close(unblock)
		stuck.AwaitCount(jetoutbox.Filter{}, 0)
		assert.EqualValues(t, 500, int(count.Load())+445+len(ran))
	})
}

func TestListenersHearOfCommittedChangesInOrder(t *testing.T) {
	everywhere(t, func(t *testing.T, d *testdb.Database) {
		heard := make(chan string, 100)
		hear := func(what string) func(context.Context, jetoutbox.Entry) {
			return func(_ context.Context, e jetoutbox.Entry) { heard <- fmt.Sprint(what, " ", e.Name, " ", e.Attempt) }
		}
		hearError := func(what string) func(context.Context, jetoutbox.Entry, error) {
			return func(ctx context.Context, e jetoutbox.Entry, err error) {
				assert.ErrorIs(t, err, errBoom)
				hear(what)(ctx, e)
			}
		}
		cfg := noPoll()
		cfg.MaxAttempts = 2
		cfg.Listeners = []listener.EntryListener{
			{Scheduled: func(context.Context, jetoutbox.Entry) { panic("listener") }},
			{Scheduled: hear("scheduled"), Succeeded: hear("succeeded"), Failed: hearError("failed"), Dead: hearError("dead")},
		}
		app := withEffects(fixture.New(t, d, cfg))
		plain, _ := echo(app, "plain")
		writes := jetoutbox.MustRegister(app.Outbox, "writes", func(ctx context.Context, n int) error { return effect(ctx, app.Txm.DB(ctx), n) })
		fails := jetoutbox.MustRegister(app.Outbox, "fails", func(context.Context, int) error { return errBoom })
		app.Start()
		require.Error(t, app.Txm.Run(t.Context(), func(ctx context.Context) error { return errors.Join(plain.Schedule(ctx, 1), errBoom) }))
		for _, task := range []*intTask{plain, writes} {
			send(app, task, 1)
			assert.Equal(t, []string{"scheduled " + task.Name() + " 0", "succeeded " + task.Name() + " 1"}, receiveN(t, heard, 2))
		}
		send(app, fails, 1)
		assert.Equal(t, []string{"scheduled fails 0", "failed fails 1", "dead fails 2"}, receiveN(t, heard, 3))
	})
}

func TestMiddlewareWrapsTheRunOutsideAndInsideItsTransaction(t *testing.T) {
	everywhere(t, func(t *testing.T, d *testdb.Database) {
		var app *fixture.App
		var trace []string
		note := func(name string) jetoutbox.Middleware {
			return func(ctx context.Context, run *jetoutbox.Run, next func(context.Context) error) error {
				_, inside := app.Txm.From(ctx)
				trace = append(trace, fmt.Sprint(name, " ", run.Name, " in tx: ", inside))
				err := next(ctx)
				trace = append(trace, fmt.Sprint(name, " sees ", effects(app)))
				if name == "outer" {
					return errBoom // too late to undo the commit
				}
				return err
			}
		}
		app = withEffects(fixture.New(t, d, jetoutbox.Config{
			Middleware: []jetoutbox.Middleware{note("outer")}, TxMiddleware: []jetoutbox.Middleware{note("inner")},
		}))
		send(app, jetoutbox.MustRegister(app.Outbox, "writes", func(ctx context.Context, n int) error { return effect(ctx, app.Txm.DB(ctx), n) }), 1)
		assert.Equal(t, jetoutbox.Summary{Succeeded: 1}, app.MustDrain())
		assert.Equal(t, []string{"outer writes in tx: false", "inner writes in tx: true", "inner sees []", "outer sees [1]"}, trace)
	})
}

func TestMemoryWakeUpReachesAnotherOutbox(t *testing.T) {
	everywhere(t, func(t *testing.T, d *testdb.Database) {
		cfg := noPoll()
		cfg.WakeUp = jetoutbox.MemoryWakeUp()
		producer, worker := fixture.New(t, d, cfg), fixture.New(t, d, cfg)
		task, _ := echo(producer, "echo")
		_, ran := echo(worker, "echo")
		worker.Start()
		for n := range 3 {
			send(producer, task, n)
			assert.Equal(t, n, fixture.Receive(t, ran))
		}
	})
}

func TestPostgresWakesOtherProcessesAndReconnects(t *testing.T) {
	t.Parallel()
	d := testdb.New(t, testdb.Postgres, "exec") // never through a pooler
	proxy := faultproxy.New(t, d.Addr)
	producer, worker := fixture.New(t, d, noPoll()), fixture.New(t, d.Via(proxy.Addr()), noPoll())
	task, _ := echo(producer, "echo")
	_, ran := echo(worker, "echo")
	worker.Start()
	for n := range 6 {
		send(producer, task.With(jetoutbox.Delay(time.Duration(n%2)*50*time.Millisecond)), n)
		assert.Equal(t, n, fixture.Receive(t, ran))
		producer.AwaitCount(jetoutbox.Filter{}, 0)
		if n == 2 {
			proxy.CutAll()
		}
	}
}

func scheduledListener(fn func(jetoutbox.Entry)) []listener.EntryListener {
	return []listener.EntryListener{{Scheduled: func(_ context.Context, e jetoutbox.Entry) { fn(e) }}}
}
