package telemetry

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"sync"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	"github.com/jetoutbox/outbox/jetoutbox"
	"github.com/jetoutbox/outbox/listener"
)

// series is one combination of labels.
type series struct {
	// queue is as in a Run. typ is an event's type or a task's name.
	queue, typ string
	result     result
}

func queueLabels(queue string) []attribute.KeyValue {
	kind := "task"
	name, isChannel := strings.CutPrefix(queue, "@")
	if isChannel {
		kind = "event"
	}
	return []attribute.KeyValue{attribute.String("channel", name), attribute.String("kind", kind)}
}

func typeLabels(queue, typ string) []attribute.KeyValue {
	return append(queueLabels(queue), attribute.String("event_type", typ))
}

// labels are kept ready as slices, so that counting allocates nothing.
type labels struct {
	add    []metric.AddOption
	record []metric.RecordOption
}

// maxSeries bounds the cache when an application puts ids in its event types.
const maxSeries = 10_000

type counters struct {
	enqueued, dequeued, published, recovered, dead metric.Int64Counter
	duration                                       metric.Float64Histogram

	mu    sync.RWMutex
	cache map[series]labels
}

func newCounters(meter metric.Meter) (*counters, error) {
	var errs []error
	counter := func(name, description string) metric.Int64Counter {
		c, err := meter.Int64Counter(name, metric.WithUnit("{entry}"), metric.WithDescription(description))
		errs = append(errs, err)
		return c
	}
	duration, err := meter.Float64Histogram("outbox.publish", metric.WithUnit("s"),
		metric.WithDescription("Duration of a call of a handler or a sink."),
		metric.WithExplicitBucketBoundaries(.001, .0025, .005, .01, .025, .05, .1, .25, .5, 1, 2.5, 5, 10, 30, 60, 300))
	c := &counters{
		enqueued:  counter("outbox.enqueue", "Entries committed."),
		dequeued:  counter("outbox.dequeue", "Entries given to a handler or a sink, once for each attempt."),
		published: counter("outbox.publish", "Attempts, by result."),
		recovered: counter("outbox.recovery", "Attempts at entries that a poll found, or whose holder lost its lease."),
		dead:      counter("outbox.dead", "Entries that became dead letters."),
		duration:  duration,
		cache:     map[series]labels{},
	}
	return c, errors.Join(append(errs, err)...)
}

func (c *counters) labels(s series) labels {
	c.mu.RLock()
	l, ok := c.cache[s]
	c.mu.RUnlock()
	if ok {
		return l
	}
	list := typeLabels(s.queue, s.typ)
	if s.result != "" {
		list = append(list, attribute.String("result", string(s.result)))
	}
	option := metric.WithAttributeSet(attribute.NewSet(list...))
	l = labels{[]metric.AddOption{option}, []metric.RecordOption{option}}
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.cache) < maxSeries {
		c.cache[s] = l
	}
	return l
}

func (c *counters) listener() listener.EntryListener {
	add := func(ctx context.Context, counter metric.Int64Counter, e *jetoutbox.Entry) {
		s := series{queue: e.Queue, typ: e.Type}
		if !strings.HasPrefix(e.Queue, "@") {
			s.typ = e.Name
		}
		counter.Add(ctx, 1, c.labels(s).add...)
	}
	return listener.EntryListener{
		Scheduled: func(ctx context.Context, e jetoutbox.Entry) { add(ctx, c.enqueued, &e) },
		Dead:      func(ctx context.Context, e jetoutbox.Entry, _ error) { add(ctx, c.dead, &e) },
	}
}

// count adds a batch up first, so that an instrument is called once for each event type.
func (c *counters) count(ctx context.Context, run *jetoutbox.Run, o outcome, took time.Duration) {
	type tally struct{ success, failure, deferred, recovered int64 }
	byType := map[string]tally{}
	for i := range size(run) {
		typ := run.Name
		if i < len(run.Records) {
			typ = run.Records[i].Type
		}
		n := byType[typ]
		switch o.of(i) {
		case success:
			n.success++
		case failure:
			n.failure++
		case deferred:
			n.deferred++
		}
		if i < len(run.Entries) && run.Entries[i].Recovered {
			n.recovered++
		}
		byType[typ] = n
	}
	queue := cmp.Or(run.Queue, "@"+run.Name)
	for typ, n := range byType {
		add := func(counter metric.Int64Counter, r result, n int64) {
			if n > 0 {
				counter.Add(ctx, n, c.labels(series{queue, typ, r}).add...)
			}
		}
		add(c.dequeued, "", n.success+n.failure+n.deferred)
		add(c.recovered, "", n.recovered)
		add(c.published, success, n.success)
		add(c.published, failure, n.failure)
		add(c.published, deferred, n.deferred)
		c.duration.Record(ctx, took.Seconds(), c.labels(series{queue: queue, typ: typ}).record...)
	}
}
