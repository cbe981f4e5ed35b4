package jetoutbox_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/jetoutbox/outbox/internal/fixture"
	"github.com/jetoutbox/outbox/internal/testdb"
	"github.com/jetoutbox/outbox/jetoutbox"
)

// tickWorld is a database whose clock starts just after a full hour, and whose processes have one hourly task.
type tickWorld struct {
	t      *testing.T
	d      *testdb.Database
	start  time.Time
	offset atomic.Int64
	hours  chan int
}

func newTickWorld(t *testing.T, d *testdb.Database) *tickWorld {
	w := &tickWorld{t: t, d: d, start: time.Now().Truncate(time.Hour).Add(time.Hour), hours: make(chan int, 100)}
	w.goTo(0)
	return w
}

func (w *tickWorld) goTo(hour int) {
	w.offset.Store(int64(time.Until(w.start.Add(time.Duration(hour)*time.Hour + time.Minute))))
}

func (w *tickWorld) process(cfg jetoutbox.Config) *fixture.App {
	cfg.ClockOffset = func() time.Duration { return time.Duration(w.offset.Load()) }
	cfg.Lease = 24 * time.Hour // moving the clock must not end one
	return w.withTask(fixture.New(w.t, w.d, cfg))
}

func (w *tickWorld) withTask(app *fixture.App) *fixture.App {
	_, err := jetoutbox.Periodic(app.Outbox, "hourly", jetoutbox.Every(time.Hour), func(_ context.Context, tick time.Time) error {
		w.hours <- int(tick.Sub(w.start) / time.Hour)
		return nil
	})
	require.NoError(w.t, err)
	return app
}

func (w *tickWorld) ran() (hours []int) {
	for len(w.hours) > 0 {
		hours = append(hours, <-w.hours)
	}
	return hours
}

func TestPeriodicTaskRunsOnceATickAcrossProcessesAndRestarts(t *testing.T) {
	t.Parallel()
	testdb.Each(t, func(t *testing.T, d *testdb.Database) {
		w := newTickWorld(t, d)
		apps := []*fixture.App{w.process(jetoutbox.Config{}), w.process(jetoutbox.Config{}), w.process(jetoutbox.Config{})}
		for hour := range 5 {
			w.goTo(hour)
			var group sync.WaitGroup
			for _, app := range apps {
				group.Go(func() {
					_, err := app.Drain(t.Context())
					assert.NoError(t, err)
				})
			}
			group.Wait()
		}
		assert.Equal(t, []int{1, 2, 3, 4}, w.ran())

		assert.Zero(t, w.process(jetoutbox.Config{}).MustDrain(), "a restart repeats nothing")
		w.goTo(100)
		idle := w.process(jetoutbox.Config{Work: []string{}})
		idle.MustDrain()
		assert.Empty(t, idle.Entries(jetoutbox.Filter{}), "a process that does not work the queue fires nothing")
		w.process(jetoutbox.Config{}).MustDrain()
		assert.Equal(t, []int{100}, w.ran(), "one run makes up for the downtime")
		w.goTo(99)
		assert.Zero(t, apps[0].MustDrain(), "a clock that is set back repeats nothing")
	})
}

// tickRefuser fails the scheduling of as many ticks as it is told to.
type tickRefuser struct{ left atomic.Int64 }

func (r *tickRefuser) Capture(context.Context, map[string]string) error {
	if r.left.Add(-1) >= 0 {
		return errors.New("refused")
	}
	return nil
}

func (*tickRefuser) Restore(ctx context.Context, _ map[string]string) (context.Context, error) {
	return ctx, nil
}

func TestTickThatCouldNotBeScheduledIsNotLost(t *testing.T) {
	t.Parallel()
	testdb.Each(t, func(t *testing.T, d *testdb.Database) {
		w, refuser := newTickWorld(t, d), &tickRefuser{}
		refuser.left.Store(2)
		app := w.process(jetoutbox.Config{Propagators: []jetoutbox.Propagator{refuser}})
		w.goTo(1)
		_, err := app.Drain(t.Context())
		require.ErrorContains(t, err, "periodic task hourly")
		app.Start()
		assert.Equal(t, 1, fixture.Receive(t, w.hours))
		w.goTo(2)
		assert.Equal(t, 2, fixture.Receive(t, w.hours), "Run follows the clock's offset")
	})
}

func TestRunFiresEachTickOnceAndNeverEarly(t *testing.T) {
	t.Parallel()
	testdb.Each(t, func(t *testing.T, d *testdb.Database) {
		const interval = 50 * time.Millisecond
		ran := make(chan time.Time, 10_000)
		for range 2 {
			app := fixture.New(t, d, jetoutbox.Config{PollInterval: time.Hour, Lease: time.Hour})
			_, err := jetoutbox.Periodic(app.Outbox, "fast", jetoutbox.Every(interval), func(_ context.Context, tick time.Time) error {
				assert.False(t, time.Now().Before(tick))
				ran <- tick
				return nil
			})
			require.NoError(t, err)
			app.Start()
		}
		var seen []time.Time
		for range 10 {
			tick := fixture.Receive(t, ran)
			assert.False(t, slices.ContainsFunc(seen, tick.Equal), "%v ran twice", tick)
			assert.Zero(t, tick.UnixNano()%int64(interval))
			seen = append(seen, tick)
		}
	})
}

func TestBadScheduleIsRefused(t *testing.T) {
	t.Parallel()
	app := fixture.New(t, testdb.New(t, testdb.SQLite), jetoutbox.Config{})
	nothing := func(context.Context, time.Time) error { return nil }
	for want, schedule := range map[string]jetoutbox.Schedule{
		"Schedule is empty":       {},
		"must be at least":        jetoutbox.Every(0),
		"whole number":            jetoutbox.Every(1500 * time.Microsecond),
		"expression is empty":     jetoutbox.Cron("", time.UTC),
		"may have 512":            jetoutbox.Cron(strings.Repeat("1,", 300)+"1 * * * *", time.UTC),
		"5 fields":                jetoutbox.Cron("* * * * * *", time.UTC),
		"above maximum":           jetoutbox.Cron("0 24 * * *", time.UTC),
		"no date or time matches": jetoutbox.Cron("0 0 30 2 *", time.UTC),
		"zone is nil":             jetoutbox.Cron("@daily", nil),
		"as an argument":          jetoutbox.Cron("TZ=UTC", time.UTC),
		"use Every":               jetoutbox.Cron("@every 1h", time.UTC),
	} {
		_, err := jetoutbox.Periodic(app.Outbox, "task", schedule, nothing)
		require.ErrorContains(t, err, want)
	}
	_, err := jetoutbox.Periodic(app.Outbox, "task", jetoutbox.Every(time.Hour), nil)
	require.ErrorContains(t, err, "handler is nil")
	_, err = jetoutbox.Periodic(app.Outbox, "task", jetoutbox.Every(time.Hour), nothing)
	assert.NoError(t, err, "a refusal leaves the name free")
}
