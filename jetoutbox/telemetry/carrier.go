package telemetry

import (
	"context"
	"maps"
	"strings"

	"go.opentelemetry.io/otel/propagation"

	"github.com/jetoutbox/outbox/jetoutbox"
)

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
