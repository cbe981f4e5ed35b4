package telemetry_test

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/baggage"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"

	"github.com/jetoutbox/outbox/internal/fixture"
	"github.com/jetoutbox/outbox/internal/testdb"
	"github.com/jetoutbox/outbox/jetoutbox"
	"github.com/jetoutbox/outbox/jetoutbox/telemetry"
)

type tracedApp struct {
	*fixture.App
	spans *tracetest.InMemoryExporter
}

func traced(t *testing.T, d *testdb.Database, format propagation.TextMapPropagator, cfg jetoutbox.Config) tracedApp {
	t.Helper()
	spans := tracetest.NewInMemoryExporter()
	tel, err := telemetry.New(telemetry.Config{TracerProvider: sdktrace.NewTracerProvider(sdktrace.WithSyncer(spans)), Propagator: format})
	require.NoError(t, err)
	return tracedApp{fixture.New(t, d, tel.Instrument(cfg)), spans}
}

// request commits fn within a span, which has baggage and is not exported.
func (a tracedApp) request(fn func(context.Context) error) trace.SpanContext {
	bag, err := baggage.Parse("tenant=7")
	require.NoError(a.T, err)
	ctx, span := sdktrace.NewTracerProvider().Tracer("app").Start(baggage.ContextWithBaggage(a.T.Context(), bag), "request")
	defer span.End()
	require.NoError(a.T, a.Txm.Run(ctx, fn))
	return span.SpanContext().WithRemote(true)
}

func linked(span tracetest.SpanStub) (requests []trace.SpanContext) {
	for _, link := range span.Links {
		requests = append(requests, link.SpanContext)
	}
	return requests
}

func traceparent(s trace.SpanContext) string {
	return fmt.Sprintf("00-%s-%s-%s", s.TraceID(), s.SpanID(), s.TraceFlags())
}

func TestEachAttemptOfATaskIsASpanLinkedToItsRequest(t *testing.T) {
	t.Parallel()
	testdb.Each(t, func(t *testing.T, d *testdb.Database) {
		format := propagation.NewCompositeTextMapPropagator(propagation.TraceContext{}, propagation.Baggage{})
		app := traced(t, d, format, jetoutbox.Config{Backoff: fixture.NoBackoff})
		inside, results := make(chan context.Context, 3), make(chan error, 3)
		results <- errors.New("not \xffyet\nstack")
		results <- jetoutbox.Snooze(0)
		close(results)
		task := jetoutbox.MustRegister(app.Outbox, "welcome", func(ctx context.Context) error {
			inside <- ctx
			return <-results
		})
		request := app.request(task.Schedule)
		app.Start()
		app.AwaitCount(jetoutbox.Filter{}, 0)

		spans := app.spans.GetSpans()
		require.Len(t, spans, 3)
		for i, status := range []sdktrace.Status{{Code: codes.Error, Description: "not ?yet"}, {}, {}} {
			span, ctx := spans[i], <-inside
			assert.Equal(t, "process welcome", span.Name)
			assert.Equal(t, trace.SpanKindConsumer, span.SpanKind)
			assert.Equal(t, []trace.SpanContext{request}, linked(span))
			assert.False(t, span.Parent.IsValid())
			assert.Equal(t, status, span.Status)
			assert.Contains(t, span.Attributes, attribute.Int("outbox.attempt", min(i+1, 2)))
			assert.Equal(t, span.SpanContext, trace.SpanContextFromContext(ctx))
			assert.Equal(t, "7", baggage.FromContext(ctx).Member("tenant").Value())
		}
	})
}

// private is another propagator, whose value must stay in the table.
type private struct{ jetoutbox.Propagator }

func (private) Capture(_ context.Context, values map[string]string) error {
	values["session"] = "secret"
	return nil
}

func TestRecordsCarryTheTraceOfTheirOwnRequest(t *testing.T) {
	t.Parallel()
	testdb.Each(t, func(t *testing.T, d *testdb.Database) {
		app := traced(t, d, nil, jetoutbox.Config{Propagators: []jetoutbox.Propagator{private{}}})
		headers := map[string]map[string]string{}
		orders, err := jetoutbox.NewChannel(t.Context(), app.Outbox, "orders", jetoutbox.ChannelConfig{
			Concurrency: 1,
			Sink: jetoutbox.SinkFunc(func(_ context.Context, batch []jetoutbox.Record) error {
				for _, r := range batch {
					headers[r.Type] = r.Headers
				}
				return nil
			}),
		})
		require.NoError(t, err)
		appending := func(events ...jetoutbox.Event) func(context.Context) error {
			return func(ctx context.Context) error { return orders.Append(ctx, events...) }
		}
		first := app.request(appending(jetoutbox.Event{Type: "plain"}, jetoutbox.Event{Type: "with headers", Headers: map[string]string{"a": "b"}}))
		second := app.request(appending(jetoutbox.Event{Type: "second"}, jetoutbox.Event{Type: "own", Headers: map[string]string{"Traceparent": "mine"}}))
		app.Commit(appending(jetoutbox.Event{Type: "untraced"}))
		app.MustDrain()

		spans := app.spans.GetSpans()
		require.Len(t, spans, 1)
		assert.Equal(t, "publish orders", spans[0].Name)
		assert.Equal(t, trace.SpanKindProducer, spans[0].SpanKind)
		assert.Equal(t, []trace.SpanContext{first, second}, linked(spans[0]))
		assert.Contains(t, spans[0].Attributes, attribute.Int("messaging.batch.message_count", 5))
		assert.Equal(t, map[string]map[string]string{
			"plain":        {"traceparent": traceparent(first)},
			"with headers": {"traceparent": traceparent(first), "a": "b"},
			"second":       {"traceparent": traceparent(second)},
			"own":          {"Traceparent": "mine"},
			"untraced":     {"traceparent": traceparent(spans[0].SpanContext)},
		}, headers)
	})
}
