package main

import (
	"context"
	"errors"

	"github.com/redis/go-redis/v9"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"

	"github.com/jetoutbox/outbox/jetoutbox"
	"github.com/jetoutbox/outbox/jetoutbox/rediswakeup"
	"github.com/jetoutbox/outbox/jetoutbox/telemetry"
)

// optionalCases measure the packages that an application may add.
func optionalCases() []benchCase {
	return []benchCase{{
		name: "remote-latency-redis", about: "latency to a worker in another process, woken by Redis",
		workload: latency, metric: p50, processes: 1, configure: withRedis, dbs: []string{postgres, mysql},
		size:    300,
		targets: []target{{db: postgres, factor: 1, systems: []string{riverTuned}, ofCase: "remote-latency"}},
	}, {
		name: "poller", about: "the poller's drain of an application's table, beside 8 workers that each claim one row a transaction",
		workload: drain, ours: openPoller, peers: []string{usualLoop},
		size: 50_000, reduced: sizes{usualLoop: 4000},
		targets: []target{peer("", 3, usualLoop)},
	}, {
		name: "inbox", about: "a RabbitMQ queue stored, acknowledged and handled through the inbox, beside a consumer that only acknowledges",
		workload: drain, ours: openInbox, peers: []string{ackOnly}, size: 50_000,
		targets: []target{peer("", 0.5, ackOnly)},
	}}
}

func withRedis(t *trial, cfg *jetoutbox.Config) error {
	url, err := serverDSN("redis")
	if err != nil {
		return err
	}
	options, err := redis.ParseURL(url)
	if err != nil {
		return err
	}
	client := redis.NewClient(options)
	t.atEnd(client.Close)
	cfg.WakeUp, err = rediswakeup.New(rediswakeup.Config{Client: client, KeyPrefix: "bench:" + t.db.name + ":"})
	return err
}

// withTelemetry records every span and metric in OpenTelemetry's SDK, and exports them nowhere.
func withTelemetry(t *trial, cfg *jetoutbox.Config) error {
	meters := sdkmetric.NewMeterProvider(sdkmetric.WithReader(sdkmetric.NewManualReader()))
	tracers := sdktrace.NewTracerProvider(sdktrace.WithBatcher(tracetest.NewNoopExporter()))
	t.atEnd(func() error {
		return errors.Join(meters.Shutdown(context.Background()), tracers.Shutdown(context.Background()))
	})
	tel, err := telemetry.New(telemetry.Config{MeterProvider: meters, TracerProvider: tracers})
	if err == nil {
		*cfg = tel.Instrument(*cfg)
	}
	return err
}

// traced runs a workload inside a sampled span, so that each entry stores a trace header.
func traced(w workload) workload {
	span := trace.NewSpanContext(trace.SpanContextConfig{
		TraceID: trace.TraceID{1}, SpanID: trace.SpanID{1}, TraceFlags: trace.FlagsSampled,
	})
	return func(ctx context.Context, t *trial) error { return w(trace.ContextWithSpanContext(ctx, span), t) }
}
