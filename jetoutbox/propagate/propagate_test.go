package propagate_test

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/jetoutbox/outbox/internal/fixture"
	"github.com/jetoutbox/outbox/internal/testdb"
	"github.com/jetoutbox/outbox/jetoutbox"
	"github.com/jetoutbox/outbox/jetoutbox/propagate"
)

type tenant struct {
	ID   uint64
	Name string
}

func TestHandlerGetsTheSchedulersValueAndNeverTheWorkers(t *testing.T) {
	t.Parallel()
	testdb.Each(t, func(t *testing.T, d *testdb.Database) {
		key := propagate.NewKey[tenant]("tenant")
		app := fixture.New(t, d, jetoutbox.Config{Workers: 1, Propagators: []jetoutbox.Propagator{key}})
		got := map[string]tenant{}
		task := jetoutbox.MustRegister(app.Outbox, "task", func(ctx context.Context, name string) error {
			if value, ok := key.From(ctx); ok {
				got[name] = value
			}
			return nil
		})
		want := tenant{math.MaxUint64, "é\x00\"😀"}
		app.Commit(func(ctx context.Context) error {
			require.ErrorContains(t, task.Schedule(key.With(ctx, tenant{Name: "\xff"}), "refused"), `value "tenant"`)
			return errors.Join(task.Schedule(key.With(ctx, want), "with"), task.Schedule(ctx, "without"))
		})
		summary, err := app.Drain(key.With(t.Context(), tenant{Name: "the worker's"}))
		require.NoError(t, err)
		assert.Equal(t, jetoutbox.Summary{Succeeded: 2}, summary)
		assert.Equal(t, map[string]tenant{"with": want}, got)
	})
}

func TestValuesThatCannotArriveEqualAreRefused(t *testing.T) {
	t.Parallel()
	ctx, key := t.Context(), propagate.NewKey[int]("n")
	assert.Panics(t, func() { propagate.NewKey[chan int]("c") })
	assert.Panics(t, func() { propagate.NewKey[int]("") })
	require.ErrorContains(t, key.Capture(key.With(ctx, 1), map[string]string{"n": "2"}), "another propagator")
	_, err := key.Restore(ctx, map[string]string{"n": `"text"`})
	require.ErrorContains(t, err, `value "n"`)

	logs := propagate.LogAttrs()
	require.ErrorContains(t, logs.Capture(propagate.WithLogAttrs(ctx, slog.Group("g", "who", tenant{})), map[string]string{}), `"who" is a propagate_test.tenant`)
	require.ErrorContains(t, logs.Capture(propagate.WithLogAttrs(ctx, slog.String("s", "\xff")), map[string]string{}), `value "slog"`)
	_, err = logs.Restore(ctx, map[string]string{"slog": "7"})
	assert.ErrorContains(t, err, `value "slog"`)
}

type hidden string

func (hidden) LogValue() slog.Value { return slog.StringValue("***") }

func TestHandlerLogsTheSameAttributesAsTheScheduler(t *testing.T) {
	t.Parallel()
	ctx := propagate.WithLogAttrs(t.Context(), slog.String("s", "old"), slog.Attr{})
	ctx = propagate.WithLogAttrs(ctx, slog.String("s", ""), slog.Int64("i", math.MinInt64), slog.Uint64("u", math.MaxUint64),
		slog.Float64("f", 0.1), slog.Group("", "b", false), slog.Duration("d", time.Second), slog.Time("t", time.Now()),
		slog.Group("g", "password", hidden("secret")))
	logs, values := propagate.LogAttrs(), map[string]string{}
	require.NoError(t, logs.Capture(t.Context(), values))
	require.Empty(t, values)
	require.NoError(t, logs.Capture(ctx, values))
	assert.NotContains(t, values["slog"], "secret")
	restored, err := logs.Restore(t.Context(), values)
	require.NoError(t, err)

	line := func(ctx context.Context) string {
		var out bytes.Buffer
		slog.New(propagate.LogHandler(slog.NewJSONHandler(&out, nil))).With("app", "shop").WithGroup("in").InfoContext(ctx, "hello")
		_, attrs, _ := strings.Cut(out.String(), `"hello",`)
		return attrs
	}
	assert.Contains(t, line(ctx), `"app":"shop","in":{"s":"","i":-9223372036854775808,"u":18446744073709551615,"f":0.1,"b":false,"d":1000000000,"t":`)
	assert.Equal(t, line(ctx), line(restored))
}
