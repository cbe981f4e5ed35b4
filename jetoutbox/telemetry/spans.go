package telemetry

import (
	"context"
	"fmt"
	"maps"
	"strings"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"github.com/jetoutbox/outbox/jetoutbox"
)

// maxLinks is what the SDK keeps by default.
const maxLinks = 128

// startSpan begins a trace of its own: a retry may come days after the request,
// and a batch has many requests.
func (t *Telemetry) startSpan(ctx context.Context, run *jetoutbox.Run) (context.Context, trace.Span) {
	operation, kind := "process", trace.SpanKindConsumer
	if run.Records != nil {
		operation, kind = "publish", trace.SpanKindProducer
	}
	ctx, span := t.tracer.Start(ctx, operation+" "+run.Name,
		trace.WithNewRoot(), trace.WithSpanKind(kind), trace.WithLinks(t.links(run.Entries)...))
	if !span.IsRecording() {
		return ctx, span
	}
	span.SetAttributes(
		attribute.String("messaging.system", "jetoutbox"),
		attribute.String("messaging.operation.name", operation),
		attribute.String("messaging.destination.name", strings.TrimPrefix(run.Queue, "@")))
	if run.Records == nil && len(run.Entries) == 1 {
		span.SetAttributes(attribute.String("messaging.message.id", run.Entries[0].ID), attribute.Int("outbox.attempt", run.Entries[0].Attempt))
	} else {
		span.SetAttributes(attribute.Int("messaging.batch.message_count", size(run)))
	}
	return ctx, span
}

// links has one link for each request.
func (t *Telemetry) links(entries []jetoutbox.Entry) (links []trace.Link) {
	seen := map[trace.SpanID]bool{}
	for i := 0; i < len(entries) && len(links) < maxLinks; i++ {
		if len(entries[i].Values) == 0 {
			continue
		}
		request := trace.SpanContextFromContext(t.carrier.extract(context.Background(), entries[i].Values))
		if request.IsValid() && !seen[request.SpanID()] {
			seen[request.SpanID()], links = true, append(links, trace.Link{SpanContext: request})
		}
	}
	return links
}

func endSpan(span trace.Span, o outcome, err error) {
	if span.IsRecording() {
		span.SetAttributes(attribute.String("outbox.result", string(o.overall)))
		if o.overall == failure {
			summary, _, _ := strings.Cut(fmt.Sprintf("%.500v", err), "\n")
			span.SetStatus(codes.Error, strings.ToValidUTF8(summary, "?")) // OTLP refuses a whole export for one bad byte
		}
	}
	span.End()
}

// carrier is a jetoutbox.Propagator for trace headers.
type carrier struct{ format propagation.TextMapPropagator }

// valuePrefix tells our values from those of other propagators, which must not be published.
const valuePrefix = "otel."

// stored is an entry's values, seen as headers.
type stored map[string]string

func (s stored) Get(name string) string { return s[valuePrefix+name] }
func (s stored) Set(name, value string) { s[valuePrefix+name] = value }

func (s stored) Keys() (names []string) {
	for key := range s {
		if name, ours := strings.CutPrefix(key, valuePrefix); ours {
			names = append(names, name)
		}
	}
	return names
}

func (c carrier) extract(ctx context.Context, values map[string]string) context.Context {
	return c.format.Extract(ctx, stored(values))
}

func (c carrier) Capture(ctx context.Context, values map[string]string) error {
	c.format.Inject(ctx, stored(values))
	return nil
}

func (c carrier) Restore(ctx context.Context, values map[string]string) (context.Context, error) {
	return c.extract(ctx, values), nil
}

// addHeaders gives each record the trace of the request that appended it or, if
// there was none, that of the batch. A record with trace headers of its own keeps them.
func (c carrier) addHeaders(ctx context.Context, run *jetoutbox.Run) {
	if len(run.Records) == 0 {
		return
	}
	batch := stored{}
	c.format.Inject(ctx, batch)
	batchNames := batch.Keys()
	for i := range run.Records {
		source, names := batch, batchNames
		if i < len(run.Entries) {
			if own := stored(run.Entries[i].Values).Keys(); own != nil {
				source, names = run.Entries[i].Values, own
			}
		}
		record := &run.Records[i]
		if len(names) == 0 || hasAny(record.Headers, names) {
			continue
		}
		headers := make(map[string]string, len(record.Headers)+len(names)) // the old map may be shared
		maps.Copy(headers, record.Headers)
		for _, name := range names {
			headers[name] = source.Get(name)
		}
		record.Headers = headers
	}
}

func hasAny(headers map[string]string, names []string) bool {
	for header := range headers {
		for _, name := range names {
			if strings.EqualFold(header, name) {
				return true
			}
		}
	}
	return false
}
