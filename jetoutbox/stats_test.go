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

	"github.com/jetoutbox/outbox/internal/fixture"
	"github.com/jetoutbox/outbox/internal/testdb"
	"github.com/jetoutbox/outbox/jetoutbox"
)

// adminTask ends as its argument says.
type adminTask = jetoutbox.Task[func(context.Context, string) error]

func registerAdminTask(app *fixture.App, name string, opts ...jetoutbox.TaskOption) *adminTask {
	return jetoutbox.MustRegister(app.Outbox, name, func(_ context.Context, outcome string) error {
		switch outcome {
		case "ok":
			return nil
		case "retry":
			return jetoutbox.RetryAfter(24*time.Hour, errors.New("try later"))
		case "panic":
			panic("boom")
		}
		return jetoutbox.Permanent(errors.New(outcome))
	}, opts...)
}

func declareAdminTask(app *fixture.App, name string, opts ...jetoutbox.TaskOption) *adminTask {
	task, err := jetoutbox.Declare[func(context.Context, string) error](app.Outbox, name, opts...)
	require.NoError(app.T, err)
	return task
}

func scheduleOutcomes(app *fixture.App, task *adminTask, outcomes ...string) {
	app.Commit(func(ctx context.Context) (err error) {
		for _, outcome := range outcomes {
			err = errors.Join(err, task.Schedule(ctx, outcome))
		}
		return err
	})
}

func adminStats(app *fixture.App) jetoutbox.Stats {
	stats, err := app.Stats(app.T.Context())
	require.NoError(app.T, err)
	return stats
}

// adminClock moves the database's clock for the outboxes that share it.
type adminClock struct{ atomic.Int64 }

func (c *adminClock) offset() time.Duration   { return time.Duration(c.Load()) }
func (c *adminClock) advance(d time.Duration) { c.Add(int64(d)) }

func TestStatsCountEveryStateOfEveryQueueAndChannel(t *testing.T) {
	t.Parallel()
	testdb.Each(t, func(t *testing.T, d *testdb.Database) {
		var clock adminClock
		app := fixture.New(t, d, jetoutbox.Config{Queues: map[string]jetoutbox.QueueConfig{"empty": {}}, ClockOffset: clock.offset, Lease: 24 * time.Hour})
		mail, old := registerAdminTask(app, "mail"), declareAdminTask(app, "old", jetoutbox.InQueue("legacy"))
		started, release := make(chan struct{}), make(chan struct{})
		defer close(release)
		slow := jetoutbox.MustRegister(app.Outbox, "slow", func(context.Context) error {
			close(started)
			<-release
			return nil
		})
		events, err := jetoutbox.NewChannel(t.Context(), app.Outbox, "events", jetoutbox.ChannelConfig{AppendOnly: true, Table: "events"})
		require.NoError(t, err)
		scheduleOutcomes(app, mail, "retry", "retry", "dead", "dead", "ok")
		scheduleOutcomes(app, mail.With(jetoutbox.Ordered("k")), "dead", "ok")
		scheduleOutcomes(app, mail.With(jetoutbox.Delay(24*time.Hour)), "ok", "ok", "ok", "ok")
		scheduleOutcomes(app, old, "ok", "ok")
		scheduleOutcomes(app, old.With(jetoutbox.Delay(24*time.Hour)), "ok")
		app.Commit(func(ctx context.Context) error { return events.Append(ctx, jetoutbox.Event{Payload: 1}) })
		app.MustDrain()
		require.NoError(t, app.Pause(t.Context(), "unheard-of"))
		app.Commit(slow.Schedule)
		app.Start()
		fixture.Receive(t, started)
		app.AwaitCount(jetoutbox.Filter{State: jetoutbox.Running}, 1)
		clock.advance(time.Hour)

		stats := adminStats(app)
		for i := range stats.Queues {
			stats.Queues[i].OldestDue = stats.Queues[i].OldestDue.Truncate(time.Hour)
		}
		assert.Equal(t, []jetoutbox.QueueStats{
			{Name: "@events", Due: 1, OldestDue: time.Hour},
			{Name: "default", Due: 1, Delayed: 4, Running: 1, Retrying: 2, Dead: 3, BlockedKeys: 1, OldestDue: time.Hour},
			{Name: "empty"},
			{Name: "legacy", Due: 2, Delayed: 1, OldestDue: time.Hour},
			{Name: "unheard-of", Paused: true},
		}, stats.Queues)
		assert.Equal(t, []jetoutbox.NameStats{{Name: "@events", Queue: "@events", Waiting: 1}, {Name: "old", Queue: "legacy", Waiting: 3}}, stats.Unhandled)
	})
}

func TestAProcessWithoutTasksLearnsWhichNamesHaveALiveHandler(t *testing.T) {
	t.Parallel()
	testdb.Each(t, func(t *testing.T, d *testdb.Database) {
		var clock adminClock
		config := jetoutbox.Config{ClockOffset: clock.offset}
		operator, producer := fixture.New(t, d, config), fixture.New(t, d, config)
		for _, name := range []string{"mail", "former", "other"} {
			scheduleOutcomes(producer, declareAdminTask(producer, name).With(jetoutbox.Delay(24*time.Hour)), "ok")
		}
		unhandled := func() (names []string) {
			for _, n := range adminStats(operator).Unhandled {
				names = append(names, n.Name)
			}
			return names
		}
		// work runs a process until every handler's row has at least 2.5 minutes left.
		work := func(rows int, name string, opts ...jetoutbox.TaskOption) {
			worker := fixture.New(t, d, config)
			registerAdminTask(worker, name, opts...)
			defer worker.Start()()
			fresh := fmt.Sprintf("SELECT count(*) FROM jetoutbox_control WHERE kind = 'handler' AND amount > %d",
				time.Now().Add(clock.offset()+150*time.Second).UnixMicro())
			require.Eventually(t, func() bool { return operator.Ints(fresh)[0] == rows }, fixture.Patience, 10*time.Millisecond)
		}
		assert.Equal(t, []string{"former", "mail", "other"}, unhandled())

		work(2, "mail", jetoutbox.Alias("former"), jetoutbox.InQueue("idle"))
		assert.Equal(t, []string{"other"}, unhandled())
		assert.Contains(t, adminStats(operator).Queues, jetoutbox.QueueStats{Name: "idle", Delayed: 2})

		clock.advance(2 * time.Minute)
		work(1, "mail")
		clock.advance(2 * time.Minute)
		assert.Equal(t, []string{"former", "other"}, unhandled(), "only the row of mail was refreshed")

		clock.advance(2 * time.Minute)
		work(1, "other")
		assert.Equal(t, []string{"former", "mail"}, unhandled())
		assert.Contains(t, adminStats(operator).Unhandled, jetoutbox.NameStats{Name: "former", Queue: "idle", Waiting: 1}, "it stays where it was last worked")

		clock.advance(30 * 24 * time.Hour)
		assert.Contains(t, adminStats(operator).Unhandled, jetoutbox.NameStats{Name: "former", Queue: "default", Waiting: 1})
		work(1, "new")
		assert.Equal(t, []int{2}, operator.Ints("SELECT count(*) FROM jetoutbox_control WHERE kind = 'handler'"), "the two oldest rows are removed")
	})
}

func TestDeadLettersGroupByFirstLineAndAGroupIsRepairedAlone(t *testing.T) {
	t.Parallel()
	testdb.Each(t, func(t *testing.T, d *testdb.Database) {
		ctx := t.Context()
		app := fixture.New(t, d, jetoutbox.Config{MaxAttempts: 1})
		a, b := registerAdminTask(app, "a"), registerAdminTask(app, "b", jetoutbox.InQueue("other"))
		const odd = `détail 100% 'x' \ _`
		scheduleOutcomes(app, a, "refused\nby x", "refused", "refused\nby y", "Refused", "refused ", "refused twice", odd+"\nmore", "\nblank", "")
		scheduleOutcomes(app, b, "panic", "panic", "refused")
		app.MustDrain()

		groups, err := app.DeadLetters(ctx, jetoutbox.Filter{})
		require.NoError(t, err)
		sizes := map[string]int64{}
		for _, g := range groups {
			sizes[g.Queue+"/"+g.Name+"/"+g.Error] = g.Count
			assert.WithinRange(t, g.First, time.Now().Add(-time.Hour), g.Last)
			assert.Len(t, app.Entries(g.Filter()), int(g.Count), g.Error)
		}
		assert.Equal(t, map[string]int64{
			"default/a/refused": 3, "default/a/Refused": 1, "default/a/refused ": 1, "default/a/refused twice": 1,
			"default/a/" + odd: 1, "default/a/(no message)": 2, "other/b/panic: boom": 2, "other/b/refused": 1,
		}, sizes)

		top, err := app.DeadLetters(ctx, jetoutbox.Filter{Queue: "other", Limit: 1})
		require.NoError(t, err)
		require.Len(t, top, 1)
		n, err := app.Discard(ctx, top[0].Filter())
		require.NoError(t, err)
		assert.EqualValues(t, 2, n)
		n, err = app.Retry(ctx, groups[0].Filter())
		require.NoError(t, err)
		assert.EqualValues(t, 3, n)
		assert.Len(t, app.Entries(jetoutbox.Filter{State: jetoutbox.Dead}), 7)

		_, err = app.DeadLetters(ctx, jetoutbox.Filter{State: jetoutbox.Due})
		assert.ErrorContains(t, err, "leave State unset")
	})
}

func TestBlockedKeysNameTheEntryInTheWay(t *testing.T) {
	t.Parallel()
	testdb.Each(t, func(t *testing.T, d *testdb.Database) {
		ctx := t.Context()
		app := fixture.New(t, d, jetoutbox.Config{})
		task := registerAdminTask(app, "step")
		on := func(key string, opts ...jetoutbox.CallOption) *adminTask {
			return task.With(jetoutbox.Ordered(key)).With(opts...)
		}
		scheduleOutcomes(app, on("dead"), "ok", "refused", "ok", "ok", "ok")
		scheduleOutcomes(app, on("retrying"), "retry", "ok")
		scheduleOutcomes(app, on("alone"), "refused")
		app.MustDrain()
		scheduleOutcomes(app, on("delayed", jetoutbox.Delay(time.Hour)), "ok", "ok", "ok")
		scheduleOutcomes(app, on("flowing"), "ok")
		scheduleOutcomes(app, on("flowing", jetoutbox.Delay(time.Hour)), "ok")

		keys, err := app.BlockedKeys(ctx, 0)
		require.NoError(t, err)
		require.Len(t, keys, 3)
		for i, waiting := range []int64{3, 1, 2} {
			assert.Equal(t, keys[i].Key, string(keys[i].Entry.State))
			assert.Equal(t, waiting, keys[i].Waiting)
		}
		assert.Equal(t, "refused", keys[0].Entry.LastError)
		assert.EqualValues(t, 3, adminStats(app).Queues[0].BlockedKeys)

		_, err = app.Discard(ctx, jetoutbox.Filter{IDs: []string{keys[0].Entry.ID}})
		require.NoError(t, err)
		assert.Equal(t, 4, app.MustDrain().Succeeded, "three that were freed, and the first of flowing")
		rest, err := app.BlockedKeys(ctx, 1)
		require.NoError(t, err)
		assert.Equal(t, keys[1:2], rest)

		_, err = app.BlockedKeys(ctx, -1)
		assert.ErrorContains(t, err, "limit")
	})
}

func TestAMovedTaskTakesItsEntriesToTheNewQueue(t *testing.T) {
	t.Parallel()
	testdb.Each(t, func(t *testing.T, d *testdb.Database) {
		before, after, operator := fixture.New(t, d, jetoutbox.Config{}), fixture.New(t, d, jetoutbox.Config{}), fixture.New(t, d, jetoutbox.Config{})
		mail := registerAdminTask(before, "mail", jetoutbox.InQueue("old"))
		scheduleOutcomes(before, mail, "refused", "retry")
		stop := before.Start()
		operator.AwaitCount(jetoutbox.Filter{State: jetoutbox.Dead, Queue: "old"}, 1)
		operator.AwaitCount(jetoutbox.Filter{State: jetoutbox.Retrying, Queue: "old"}, 1)
		stop()

		registerAdminTask(after, "mail", jetoutbox.InQueue("new"))
		after.Start()
		operator.AwaitCount(jetoutbox.Filter{Queue: "new"}, 2)
		assert.Equal(t, []jetoutbox.QueueStats{{Name: "new", Retrying: 1, Dead: 1}}, adminStats(operator).Queues)
		assert.Equal(t, "new", operator.Entries(jetoutbox.Filter{})[0].Queue)
		groups, err := operator.DeadLetters(t.Context(), jetoutbox.Filter{})
		require.NoError(t, err)
		assert.Equal(t, "new", groups[0].Queue)
		n, err := operator.Discard(t.Context(), jetoutbox.Filter{Queue: "old"})
		require.NoError(t, err)
		assert.Zero(t, n)
	})
}

func TestDeclaringATaskDoesNotMoveItsEntries(t *testing.T) {
	t.Parallel()
	d := testdb.New(t, testdb.SQLite)
	worker, producer := fixture.New(t, d, jetoutbox.Config{}), fixture.New(t, d, jetoutbox.Config{})
	scheduleOutcomes(worker, registerAdminTask(worker, "mail", jetoutbox.InQueue("billing")), "ok")
	declareAdminTask(producer, "mail")
	assert.Empty(t, producer.Entries(jetoutbox.Filter{Queue: "default"}))
	assert.Len(t, producer.Entries(jetoutbox.Filter{Queue: "billing"}), 1)
}

func TestATransactionCanCountWhileANewTableWaitsForIt(t *testing.T) {
	t.Parallel()
	d := testdb.New(t, testdb.SQLite)
	app := fixture.New(t, d, jetoutbox.Config{})
	attached := make(chan error, 1)
	app.Commit(func(ctx context.Context) error {
		if _, err := app.Txm.DB(ctx).ExecContext(ctx, "CREATE TABLE things (n INT)"); err != nil {
			return err
		}
		go func() { attached <- app.AttachTable(t.Context(), "events") }()
		for range 200 { // the other is waiting for the write lock long before the last
			if _, err := app.Count(ctx, jetoutbox.Filter{}); err != nil {
				return err
			}
		}
		return nil
	})
	require.NoError(t, fixture.Receive(t, attached))
}

func TestAnEntryHandedOverAtItsCommitStaysVisibleBehindABacklog(t *testing.T) {
	t.Parallel()
	testdb.Each(t, func(t *testing.T, d *testdb.Database) {
		// No renewal comes within the test.
		app, operator := fixture.New(t, d, jetoutbox.Config{Lease: time.Hour}), fixture.New(t, d, jetoutbox.Config{})
		release := make(chan struct{})
		defer close(release)
		slow := jetoutbox.MustRegister(app.Outbox, "slow", func(context.Context) error {
			<-release
			return nil
		})
		scheduleOutcomes(app, registerAdminTask(app, "first"), "ok")
		app.Start()
		app.AwaitCount(jetoutbox.Filter{}, 0) // it has polled, so it takes entries over
		insertFiller(operator, 20, 0, time.Now().Add(time.Hour))
		app.Commit(slow.Schedule)
		insertFiller(operator, 120, 0, time.Now().Add(time.Hour))
		require.Eventually(t, func() bool { return len(operator.Entries(jetoutbox.Filter{State: jetoutbox.Running})) == 1 }, fixture.Patience, 10*time.Millisecond)
		assert.Contains(t, adminStats(operator).Queues, jetoutbox.QueueStats{Name: "default", Running: 1})
	})
}

func TestWorkGoesOnWhileNothingCanBeRecordedForOperators(t *testing.T) {
	t.Parallel()
	d := testdb.New(t, testdb.Postgres)
	app, operator := fixture.New(t, d, jetoutbox.Config{Lease: time.Second}), fixture.New(t, d, jetoutbox.Config{})
	started, release := make(chan int, 10), make(chan struct{})
	slow := jetoutbox.MustRegister(app.Outbox, "slow", func(ctx context.Context, n int) error {
		started <- n
		<-release
		return ctx.Err()
	})
	scheduleOutcomes(app, registerAdminTask(app, "first"), "ok")
	app.Start()
	app.AwaitCount(jetoutbox.Filter{}, 0)
	lock, err := operator.DB.BeginTx(t.Context(), nil)
	require.NoError(t, err)
	defer lock.Rollback()
	_, err = lock.ExecContext(t.Context(), "LOCK jetoutbox_control IN SHARE MODE")
	require.NoError(t, err)

	insertFiller(operator, 20, 0, time.Now().Add(time.Hour)) // the next entry needs a new note
	app.Commit(func(ctx context.Context) error { return slow.With(jetoutbox.Delay(time.Millisecond)).Schedule(ctx, 1) })
	fixture.Receive(t, started)
	const lease = "SELECT max(lease_until) FROM jetoutbox"
	first := app.Ints(lease)[0]
	require.Eventually(t, func() bool { return app.Ints(lease)[0] > first+2e6 }, fixture.Patience, 20*time.Millisecond)
	close(release)
	app.AwaitCount(jetoutbox.Filter{Name: "slow"}, 0)
	assert.Empty(t, started, "it ran once")
}
