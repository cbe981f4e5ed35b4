package telemetry

import (
	"context"
	"errors"
	"fmt"

	"go.opentelemetry.io/otel/metric"

	"github.com/jetoutbox/outbox/internal/peek"
	"github.com/jetoutbox/outbox/jetoutbox"
)

// Observe reports the gauges of o until the registration is undone. Those that
// need a query come from o.Health, and so are a few seconds old at most; they
// are left out while the database does not answer.
func (t *Telemetry) Observe(o *jetoutbox.Outbox) (metric.Registration, error) {
	var errs []error
	var all []metric.Observable
	gauge := func(name, unit, description string) metric.Float64Observable {
		g, err := t.meter.Float64ObservableGauge(name, metric.WithUnit(unit), metric.WithDescription(description))
		errs, all = append(errs, err), append(all, g)
		return g
	}
	held := gauge("outbox.queue.size", "{entry}", "Entries that this process runs or is about to.")
	pressure := gauge("outbox.queue.pressure", "", "The share of this process's room that is in use, from 0 to 1.")
	backlog := gauge("outbox.backlog", "{entry}", "Entries that are due, running or retrying, in all processes.")
	lag := gauge("outbox.oldest_due_age", "s", "How long the oldest due entry has been due.")
	dead := gauge("outbox.dead_letters", "{entry}", "Dead letters in the table.")
	if err := errors.Join(errs...); err != nil {
		return nil, fmt.Errorf("telemetry: %w", err)
	}
	return t.meter.RegisterCallback(func(ctx context.Context, observer metric.Observer) error {
		observeLoad(observer, o, held, pressure)
		health := o.Health(ctx, jetoutbox.HealthConfig{})
		if health.Database.Err != nil || health.Counts.Err != nil {
			return nil // an error could cost the other metrics their export, when they are needed most
		}
		for _, q := range health.Queues {
			labels := metric.WithAttributes(queueLabels(q.Name)...)
			observer.ObserveFloat64(backlog, float64(q.Backlog), labels)
			observer.ObserveFloat64(lag, q.LagSeconds, labels)
			observer.ObserveFloat64(dead, float64(q.Dead), labels)
		}
		return nil
	}, all...)
}

// observeLoad splits each queue's figures by type, so that they add up to the queue's.
func observeLoad(observer metric.Observer, o *jetoutbox.Outbox, held, pressure metric.Float64Observable) {
	heldByType := peek.Into(o).HeldByType()
	for _, load := range o.Load() {
		counts := heldByType[load.Name]
		if len(counts) == 0 {
			counts = map[string]int{"": 0} // an idle queue reads 0, not absent
		}
		load.Held = 0 // Load looked a moment later
		for _, n := range counts {
			load.Held += n
		}
		for typ, n := range counts {
			labels := metric.WithAttributes(typeLabels(load.Name, typ)...)
			observer.ObserveFloat64(held, float64(n), labels)
			observer.ObserveFloat64(pressure, load.Pressure()*float64(n)/float64(max(load.Held, 1)), labels)
		}
	}
}
