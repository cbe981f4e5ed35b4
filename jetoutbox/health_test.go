package jetoutbox_test

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/jetoutbox/outbox/internal/faultproxy"
	"github.com/jetoutbox/outbox/internal/fixture"
	"github.com/jetoutbox/outbox/internal/testdb"
	"github.com/jetoutbox/outbox/jetoutbox"
)

// uncachedHealth makes cfg ask afresh each time, and wait for a busy machine.
func uncachedHealth(cfg jetoutbox.HealthConfig) jetoutbox.HealthConfig {
	cfg.CacheFor, cfg.Timeout = -1, fixture.Patience
	return cfg
}

func serveHealth(t *testing.T, app *fixture.App, cfg jetoutbox.HealthConfig) (code int, h jetoutbox.Health, body string) {
	t.Helper()
	page := httptest.NewRecorder()
	app.HealthHandler(cfg).ServeHTTP(page, httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/", nil))
	assert.Equal(t, "application/json", page.Header().Get("Content-Type"))
	require.NoError(t, json.Unmarshal(page.Body.Bytes(), &h))
	return page.Code, h, page.Body.String()
}

func awaitHealthThat(t *testing.T, app *fixture.App, cfg jetoutbox.HealthConfig, ok func(jetoutbox.Health) bool) (h jetoutbox.Health) {
	t.Helper()
	require.Eventually(t, func() bool { h = app.Health(t.Context(), cfg); return ok(h) }, fixture.Patience, 20*time.Millisecond)
	return h
}

func TestHealthTellsWhoIsPublishing(t *testing.T) {
	t.Parallel()
	testdb.Each(t, func(t *testing.T, d *testdb.Database) {
		app := fixture.New(t, d, jetoutbox.Config{})
		_, err := jetoutbox.NewChannel(t.Context(), app.Outbox, "here", jetoutbox.ChannelConfig{
			Table: "own", Sink: jetoutbox.SinkFunc(func(context.Context, []jetoutbox.Record) error { return nil }),
		})
		require.NoError(t, err)
		_, err = jetoutbox.NewChannel(t.Context(), app.Outbox, "there", jetoutbox.ChannelConfig{AppendOnly: true})
		require.NoError(t, err)
		worker := uncachedHealth(jetoutbox.HealthConfig{RequireRun: true})

		code, h, _ := serveHealth(t, app, uncachedHealth(jetoutbox.HealthConfig{}))
		assert.Equal(t, http.StatusOK, code)
		assert.Equal(t, jetoutbox.HealthOK, h.Status)
		assert.False(t, h.Running)
		code, _, _ = serveHealth(t, app, worker)
		assert.Equal(t, http.StatusServiceUnavailable, code)

		app.Start()
		h = awaitHealthThat(t, app, worker, func(h jetoutbox.Health) bool { return h.Status == jetoutbox.HealthOK })
		assert.Equal(t, []jetoutbox.QueueHealth{
			{Name: "@here", Status: jetoutbox.HealthOK, Working: true},
			{Name: "@there", Status: jetoutbox.HealthOK},
		}, h.Queues)
	})
}

func TestTroubleInAQueueIsDegradedAndNotDown(t *testing.T) {
	t.Parallel()
	testdb.Each(t, func(t *testing.T, d *testdb.Database) {
		app := fixture.New(t, d, jetoutbox.Config{})
		release := make(chan struct{})
		defer close(release)
		for name, sink := range map[string]func() error{
			"dead":    func() error { return jetoutbox.Permanent(errors.New("password=hunter2")) },
			"failing": func() error { return errors.New("password=hunter2") },
			"full":    func() error { <-release; return nil },
			"paused":  func() error { return nil },
		} {
			cfg := jetoutbox.ChannelConfig{Sink: jetoutbox.SinkFunc(func(context.Context, []jetoutbox.Record) error { return sink() })}
			if name == "full" {
				cfg.Capacity = 1
			}
			channel, err := jetoutbox.NewChannel(t.Context(), app.Outbox, name, cfg)
			require.NoError(t, err)
			app.Commit(func(ctx context.Context) error { return channel.Append(ctx, jetoutbox.Event{}) })
		}
		require.NoError(t, app.Pause(t.Context(), "@paused"))
		app.Start()

		usual := uncachedHealth(jetoutbox.HealthConfig{})
		h := awaitHealthThat(t, app, usual, func(h jetoutbox.Health) bool {
			return len(h.Queues) == 4 && h.Queues[0].Dead == 1 && h.Queues[1].SinkError != nil && h.Queues[2].Pressure == 1
		})
		assert.ErrorContains(t, h.Queues[1].SinkError, "hunter2")
		assert.Equal(t, jetoutbox.QueueLoad{Name: "@full", Held: 1, Limit: 1}, app.Load()[2])

		code, h, body := serveHealth(t, app, usual)
		assert.Equal(t, http.StatusOK, code)
		assert.Equal(t, jetoutbox.HealthDegraded, h.Status)
		assert.NotContains(t, body, "hunter2")
		for i, problems := range [][]string{{"dead"}, {"sink"}, {"pressure"}, nil} {
			assert.Equal(t, problems, h.Queues[i].Problems, h.Queues[i].Name)
		}
		assert.True(t, h.Queues[3].Paused)
		assert.EqualValues(t, 1, h.Queues[3].Backlog)

		h = app.Health(t.Context(), uncachedHealth(jetoutbox.HealthConfig{MaxDead: 1, PressureThreshold: -1, MaxLag: time.Microsecond}))
		assert.Equal(t, jetoutbox.HealthOK, h.Queues[0].Status)
		assert.Equal(t, jetoutbox.HealthOK, h.Queues[2].Status)
		assert.Equal(t, []string{"lag"}, h.Queues[3].Problems)
	})
}

func TestHealthIsDownWhileTheDatabaseIsAway(t *testing.T) {
	t.Parallel()
	testdb.Servers(t, func(t *testing.T, d *testdb.Database) {
		proxy := faultproxy.New(t, d.Addr)
		app := fixture.New(t, d.Via(proxy.Addr()), jetoutbox.Config{})
		cfg := jetoutbox.HealthConfig{CacheFor: -1, Timeout: 500 * time.Millisecond}
		for _, fault := range []func(){proxy.Stall, func() { proxy.Refuse(); proxy.CutAll() }} {
			fault()
			code, h, body := serveHealth(t, app, cfg)
			assert.Equal(t, http.StatusServiceUnavailable, code)
			assert.Equal(t, jetoutbox.HealthDown, h.Database.Status)
			assert.NotContains(t, body, "127.0.0.1")

			proxy.Resume()
			awaitHealthThat(t, app, cfg, func(h jetoutbox.Health) bool { return h.Status == jetoutbox.HealthOK })
		}
	})
}

func TestHealthIsDegradedWhenEntriesCannotBeCounted(t *testing.T) {
	t.Parallel()
	testdb.Each(t, func(t *testing.T, d *testdb.Database) {
		app := fixture.New(t, d, jetoutbox.Config{})
		app.Exec("DROP TABLE jetoutbox")
		h := app.Health(t.Context(), uncachedHealth(jetoutbox.HealthConfig{}))
		assert.Equal(t, jetoutbox.HealthDegraded, h.Status)
		assert.Equal(t, jetoutbox.HealthDown, h.Counts.Status)
		assert.Zero(t, h.CountedAt)
	})
}

// talliedWakeUp counts how often it is used.
type talliedWakeUp struct {
	jetoutbox.WakeUp
	sent atomic.Int64
}

func (w *talliedWakeUp) Notify(ctx context.Context, message string) error {
	if message == "?" {
		w.sent.Add(1)
	}
	return w.WakeUp.Notify(ctx, message)
}

func TestFrequentHealthCallsShareOneQuery(t *testing.T) {
	t.Parallel()
	testdb.Each(t, func(t *testing.T, d *testdb.Database) {
		wakeUp := &talliedWakeUp{WakeUp: jetoutbox.MemoryWakeUp()}
		app := fixture.New(t, d, jetoutbox.Config{WakeUp: wakeUp})
		task := jetoutbox.MustRegister(app.Outbox, "note", func(context.Context) error { return nil })
		cfg := jetoutbox.HealthConfig{CacheFor: time.Hour, Timeout: fixture.Patience}

		gone, cancel := context.WithCancel(t.Context())
		cancel()
		app.Health(gone, cfg) // a caller that hangs up must not spoil the shared answer
		var group sync.WaitGroup
		answers := make([]jetoutbox.Health, 50)
		for i := range answers {
			group.Go(func() { answers[i] = app.Health(t.Context(), cfg) })
		}
		group.Wait()
		app.Commit(task.Schedule)
		assert.Equal(t, jetoutbox.HealthOK, answers[0].Status)
		for _, h := range append(answers, app.Health(t.Context(), cfg)) {
			require.Equal(t, answers[0], h)
		}
		assert.EqualValues(t, 1, wakeUp.sent.Load())
		assert.EqualValues(t, 1, app.Health(t.Context(), uncachedHealth(cfg)).Queues[0].Backlog)
	})
}
