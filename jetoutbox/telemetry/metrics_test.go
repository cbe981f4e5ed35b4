package telemetry_test

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	otelprom "go.opentelemetry.io/otel/exporters/prometheus"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"

	"github.com/jetoutbox/outbox/internal/fixture"
	"github.com/jetoutbox/outbox/internal/testdb"
	"github.com/jetoutbox/outbox/jetoutbox"
	"github.com/jetoutbox/outbox/jetoutbox/telemetry"
)

// metered returns telemetry, and a scrape of its Prometheus exporter by name and labels.
func metered(t testing.TB) (*telemetry.Telemetry, func() map[string]float64) {
	t.Helper()
	registry := prometheus.NewRegistry()
	exporter, err := otelprom.New(otelprom.WithRegisterer(registry), otelprom.WithoutScopeInfo(), otelprom.WithoutTargetInfo())
	require.NoError(t, err)
	tel, err := telemetry.New(telemetry.Config{MeterProvider: sdkmetric.NewMeterProvider(sdkmetric.WithReader(exporter))})
	require.NoError(t, err)
	return tel, func() map[string]float64 {
		families, err := registry.Gather()
		assert.NoError(t, err)
		values := map[string]float64{}
		for _, family := range families {
			for _, m := range family.GetMetric() {
				var labels []string
				for _, l := range m.GetLabel() {
					labels = append(labels, l.GetName()+"="+l.GetValue())
				}
				values[family.GetName()+"{"+strings.Join(labels, ",")+"}"] =
					m.GetCounter().GetValue() + m.GetGauge().GetValue() + float64(m.GetHistogram().GetSampleCount())
			}
		}
		return values
	}
}

func without(values map[string]float64, prefix string) map[string]float64 {
	maps.DeleteFunc(values, func(name string, _ float64) bool { return strings.HasPrefix(name, prefix) })
	return values
}

func TestPrometheusReadsTheCountersOfTasksAndChannels(t *testing.T) {
	t.Parallel()
	testdb.Each(t, func(t *testing.T, d *testdb.Database) {
		tel, scrape := metered(t)
		app := fixture.New(t, d, tel.Instrument(jetoutbox.Config{Backoff: fixture.NoBackoff}))
		welcome := jetoutbox.MustRegister(app.Outbox, "welcome", func(ctx context.Context) error {
			if entry, _ := jetoutbox.EntryFrom(ctx); entry.Attempt == 1 {
				return errors.New("not yet")
			}
			return nil
		}, jetoutbox.InQueue("mail"))
		orders, err := jetoutbox.NewChannel(t.Context(), app.Outbox, "orders", jetoutbox.ChannelConfig{
			Concurrency: 1,
			Sink: jetoutbox.SinkFunc(func(_ context.Context, batch []jetoutbox.Record) error {
				failed := jetoutbox.BatchError{}
				for i, r := range batch {
					if r.Type == "bad" {
						failed[i] = jetoutbox.Permanent(errors.New("refused"))
					}
				}
				return failed
			}),
		})
		require.NoError(t, err)
		record := func(ctx context.Context) error {
			return errors.Join(welcome.Schedule(ctx), orders.Append(ctx, jetoutbox.Event{Type: "paid"}, jetoutbox.Event{Type: "bad"}, jetoutbox.Event{Type: "paid"}))
		}
		app.Commit(record)
		require.Error(t, app.Txm.Run(t.Context(), func(ctx context.Context) error { return errors.Join(record(ctx), errors.New("roll back")) }))
		app.MustDrain()

		assert.Equal(t, map[string]float64{
			"outbox_enqueue_total{channel=mail,event_type=welcome,kind=task}":                1,
			"outbox_dequeue_total{channel=mail,event_type=welcome,kind=task}":                2,
			"outbox_publish_total{channel=mail,event_type=welcome,kind=task,result=failure}": 1,
			"outbox_publish_total{channel=mail,event_type=welcome,kind=task,result=success}": 1,
			"outbox_publish_seconds{channel=mail,event_type=welcome,kind=task}":              2,
			"outbox_enqueue_total{channel=orders,event_type=paid,kind=event}":                2,
			"outbox_enqueue_total{channel=orders,event_type=bad,kind=event}":                 1,
			"outbox_dequeue_total{channel=orders,event_type=paid,kind=event}":                2,
			"outbox_dequeue_total{channel=orders,event_type=bad,kind=event}":                 1,
			"outbox_publish_total{channel=orders,event_type=paid,kind=event,result=success}": 2,
			"outbox_publish_total{channel=orders,event_type=bad,kind=event,result=failure}":  1,
			"outbox_publish_seconds{channel=orders,event_type=paid,kind=event}":              1,
			"outbox_publish_seconds{channel=orders,event_type=bad,kind=event}":               1,
			"outbox_dead_total{channel=orders,event_type=bad,kind=event}":                    1,
		}, without(scrape(), "outbox_recovery_total"))
	})
}

func TestRecoveryCountsWhatOnlyThePollFound(t *testing.T) {
	t.Parallel()
	testdb.Each(t, func(t *testing.T, d *testdb.Database) {
		tel, scrape := metered(t)
		app := fixture.New(t, d, tel.Instrument(jetoutbox.Config{PollInterval: 50 * time.Millisecond}))
		jetoutbox.MustRegister(app.Outbox, "note", func(context.Context) error { return nil })
		app.Start()
		unheard := fixture.New(t, d, jetoutbox.Config{WakeUp: jetoutbox.MemoryWakeUp()})
		task, err := jetoutbox.Declare[func(context.Context) error](unheard.Outbox, "note")
		require.NoError(t, err)

		const recovered = "outbox_recovery_total{channel=default,event_type=note,kind=task}"
		var before float64
		for range 3 { // the start looks twice, at once and when it begins to listen
			before = scrape()[recovered]
			unheard.Commit(task.Schedule)
			app.AwaitCount(jetoutbox.Filter{}, 0)
		}
		assert.Equal(t, before+1, scrape()[recovered])
	})
}

func TestPrometheusReadsTheGauges(t *testing.T) {
	t.Parallel()
	testdb.Each(t, func(t *testing.T, d *testdb.Database) {
		tel, scrape := metered(t)
		app := fixture.New(t, d, jetoutbox.Config{Work: []string{}})
		doomed := jetoutbox.MustRegister(app.Outbox, "doomed", func(context.Context) error { return nil })
		entered, release := make(chan struct{}, 16), make(chan struct{})
		defer close(release)
		orders, err := jetoutbox.NewChannel(t.Context(), app.Outbox, "orders", jetoutbox.ChannelConfig{
			BatchSize: 2, Concurrency: 1, Capacity: 2,
			Sink: jetoutbox.SinkFunc(func(context.Context, []jetoutbox.Record) error {
				entered <- struct{}{}
				<-release
				return nil
			}),
		})
		require.NoError(t, err)
		app.Commit(func(ctx context.Context) error {
			return errors.Join(doomed.Schedule(ctx), orders.Append(ctx, []jetoutbox.Event{{Type: "paid"}, {Type: "sent"}, {}, {}, {}}...))
		})
		killer := fixture.New(t, d, jetoutbox.Config{MaxAttempts: 1})
		jetoutbox.MustRegister(killer.Outbox, "doomed", func(context.Context) error { return errors.New("no") })
		killer.MustDrain()
		app.Start()
		fixture.Receive(t, entered)

		registration, err := tel.Observe(app.Outbox)
		require.NoError(t, err)
		var got map[string]float64
		require.Eventually(t, func() bool { got = scrape(); return len(got) > 4 }, fixture.Patience, 10*time.Millisecond)
		assert.Positive(t, got["outbox_oldest_due_age_seconds{channel=orders,kind=event}"])
		assert.Equal(t, map[string]float64{
			"outbox_queue_size{channel=orders,event_type=paid,kind=event}":     1,
			"outbox_queue_size{channel=orders,event_type=sent,kind=event}":     1,
			"outbox_queue_pressure{channel=orders,event_type=paid,kind=event}": 0.5,
			"outbox_queue_pressure{channel=orders,event_type=sent,kind=event}": 0.5,
			"outbox_backlog{channel=orders,kind=event}":                        5,
			"outbox_dead_letters{channel=orders,kind=event}":                   0,
			"outbox_backlog{channel=default,kind=task}":                        0,
			"outbox_oldest_due_age_seconds{channel=default,kind=task}":         0,
			"outbox_dead_letters{channel=default,kind=task}":                   1,
		}, without(got, "outbox_oldest_due_age_seconds{channel=orders"))

		require.NoError(t, registration.Unregister())
		assert.Empty(t, scrape())
	})
}

func TestHeldTasksAreCountedByNameAndAnIdleQueueReadsZero(t *testing.T) {
	t.Parallel()
	tel, scrape := metered(t)
	app := fixture.New(t, testdb.New(t, testdb.SQLite), jetoutbox.Config{})
	entered, release := make(chan struct{}), make(chan struct{})
	task := jetoutbox.MustRegister(app.Outbox, "slow", func(context.Context) error { close(entered); <-release; return nil })
	_, err := tel.Observe(app.Outbox)
	require.NoError(t, err)
	app.Start()
	app.Commit(task.Schedule)
	fixture.Receive(t, entered)
	assert.Subset(t, scrape(), map[string]float64{"outbox_queue_size{channel=default,event_type=slow,kind=task}": 1})
	close(release)
	app.AwaitCount(jetoutbox.Filter{}, 0)
	idle := scrape()
	assert.NotContains(t, idle, "outbox_queue_size{channel=default,event_type=slow,kind=task}")
	assert.Subset(t, idle, map[string]float64{"outbox_queue_size{channel=default,event_type=,kind=task}": 0})
}

func TestCountsThatCannotBeReadAreLeftOutRatherThanZero(t *testing.T) {
	t.Parallel()
	tel, scrape := metered(t)
	app := fixture.New(t, testdb.New(t, testdb.SQLite), tel.Instrument(jetoutbox.Config{}))
	app.Commit(jetoutbox.MustRegister(app.Outbox, "note", func(context.Context) error { return nil }).Schedule)
	_, err := tel.Observe(app.Outbox)
	require.NoError(t, err)
	require.NoError(t, app.DB.Close())
	assert.Equal(t, map[string]float64{"outbox_enqueue_total{channel=default,event_type=note,kind=task}": 1}, scrape())
}

func TestMiddlewareJudgesEachRecordOfAnyRun(t *testing.T) {
	t.Parallel()
	refused := errors.New("refused")
	for name, c := range map[string]struct {
		next func() error
		want map[string]float64
	}{
		"delivered":   {func() error { return nil }, map[string]float64{"success": 5}},
		"empty error": {func() error { return jetoutbox.BatchError{} }, map[string]float64{"success": 5}},
		"outage":      {func() error { return refused }, map[string]float64{"failure": 5}},
		"snoozed":     {func() error { return jetoutbox.Snooze(0) }, map[string]float64{"deferred": 5}},
		"panic":       {func() error { panic("boom") }, map[string]float64{"failure": 5}},
		"named": {
			func() error { return jetoutbox.BatchError{0: refused, 3: refused} },
			map[string]float64{"failure": 2, "deferred": 1, "success": 2},
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			tel, scrape := metered(t)
			run := &jetoutbox.Run{Name: "rows", Records: []jetoutbox.Record{{PartitionKey: "a"}, {PartitionKey: "b"}, {PartitionKey: "a"}, {}, {}}}
			call := func() error { return tel.Middleware(t.Context(), run, func(context.Context) error { return c.next() }) }
			if name == "panic" {
				assert.PanicsWithValue(t, "boom", func() { _ = call() })
			} else {
				assert.Equal(t, c.next(), call())
			}
			got := scrape()
			for _, result := range []string{"success", "failure", "deferred"} {
				assert.Equal(t, c.want[result], got["outbox_publish_total{channel=rows,event_type=,kind=event,result="+result+"}"], result)
			}
		})
	}
}

func BenchmarkMiddlewareForABatchOf250(b *testing.B) {
	tel, _ := metered(b)
	run := &jetoutbox.Run{Name: "orders", Queue: "@orders", Entries: make([]jetoutbox.Entry, 250), Records: slices.Repeat([]jetoutbox.Record{{Type: "a"}, {Type: "b"}}, 125)}
	b.ReportAllocs()
	for b.Loop() {
		_ = tel.Middleware(b.Context(), run, func(context.Context) error { return nil })
	}
}
