// Package telemetry reports an outbox's work through OpenTelemetry.
//
//	tel, err := telemetry.New(telemetry.Config{})
//	outbox, err := jetoutbox.New(ctx, txm, tel.Instrument(jetoutbox.Config{}))
//	gauges, err := tel.Observe(outbox)
//
// Each run of a handler or a sink is a span with links to the requests that
// recorded its entries, and published records carry their request's trace
// headers. docs/monitoring.md lists the metrics.
package telemetry

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"github.com/jetoutbox/outbox/jetoutbox"
)

const scope = "github.com/jetoutbox/outbox/jetoutbox/telemetry"

// Config says where telemetry goes.
type Config struct {
	// MeterProvider and TracerProvider default to OpenTelemetry's global ones.
	MeterProvider  metric.MeterProvider
	TracerProvider trace.TracerProvider
	// Propagator writes the headers that are stored with an entry and sent with a
	// record. Default: W3C Trace Context. Baggage is left out, as it would reach
	// every receiver of a webhook.
	Propagator propagation.TextMapPropagator
}

// Telemetry holds the instruments. Several outboxes can share one.
type Telemetry struct {
	meter    metric.Meter
	tracer   trace.Tracer
	carrier  carrier
	counters *counters
}

// New creates the instruments.
func New(cfg Config) (*Telemetry, error) {
	if cfg.MeterProvider == nil {
		cfg.MeterProvider = otel.GetMeterProvider()
	}
	if cfg.TracerProvider == nil {
		cfg.TracerProvider = otel.GetTracerProvider()
	}
	if cfg.Propagator == nil {
		cfg.Propagator = propagation.TraceContext{}
	}
	t := &Telemetry{meter: cfg.MeterProvider.Meter(scope), tracer: cfg.TracerProvider.Tracer(scope), carrier: carrier{cfg.Propagator}}
	var err error
	if t.counters, err = newCounters(t.meter); err != nil {
		return nil, fmt.Errorf("telemetry: %w", err)
	}
	return t, nil
}

// Instrument returns cfg with the spans and counters added. Its own middleware runs inside the span.
func (t *Telemetry) Instrument(cfg jetoutbox.Config) jetoutbox.Config {
	cfg.Middleware = slices.Concat([]jetoutbox.Middleware{t.Middleware}, cfg.Middleware)
	cfg.Listeners = append(slices.Clip(cfg.Listeners), t.counters.listener())
	cfg.Propagators = append(slices.Clip(cfg.Propagators), t.carrier)
	return cfg
}

var errPanicked = errors.New("the run panicked")

// Middleware traces and counts one run. [Telemetry.Instrument] installs it; use
// it directly for anything else that makes a jetoutbox.Run.
func (t *Telemetry) Middleware(ctx context.Context, run *jetoutbox.Run, next func(context.Context) error) (err error) {
	ctx, span := t.startSpan(ctx, run)
	t.carrier.addHeaders(ctx, run)
	started := time.Now()
	err = errPanicked // unless next returns
	defer func() {
		o := judge(run, err)
		t.counters.count(ctx, run, o, time.Since(started))
		endSpan(span, o, err)
	}()
	return next(ctx)
}
