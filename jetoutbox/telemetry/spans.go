package telemetry

import (
	"context"
	"fmt"
	"strings"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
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
