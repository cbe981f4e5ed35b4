package propagate

import (
	"context"
	"log/slog"
	"slices"

	"github.com/jetoutbox/outbox/jetoutbox"
)

type attrsKey struct{}

// WithLogAttrs returns a context that carries attrs too. Each replaces an earlier
// one with its key, so a task that schedules itself does not pile them up.
func WithLogAttrs(ctx context.Context, attrs ...slog.Attr) context.Context {
	all := slices.Clone(attrsFrom(ctx))
	for _, a := range attrs {
		switch a.Value = a.Value.Resolve(); {
		case a.Key == "" && a.Value.Kind() == slog.KindGroup: // slog inlines these
			all = attrsFrom(WithLogAttrs(context.WithValue(ctx, attrsKey{}, all), a.Value.Group()...))
		default:
			all = append(slices.DeleteFunc(all, func(old slog.Attr) bool { return old.Key == a.Key }), a)
		}
	}
	return context.WithValue(ctx, attrsKey{}, all)
}

func attrsFrom(ctx context.Context) []slog.Attr {
	attrs, _ := ctx.Value(attrsKey{}).([]slog.Attr)
	return attrs
}

// LogHandler returns a handler that adds the context's attributes to each record
// and passes it to next. Log with the methods that take a context, such as
// InfoContext. Like a record's own attributes, they go in the logger's open group.
func LogHandler(next slog.Handler) slog.Handler { return logHandler{next} }

type logHandler struct{ slog.Handler }

func (h logHandler) Handle(ctx context.Context, r slog.Record) error {
	if attrs := attrsFrom(ctx); len(attrs) > 0 {
		r = r.Clone()
		r.AddAttrs(attrs...)
	}
	return h.Handler.Handle(ctx, r)
}

func (h logHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	return logHandler{h.Handler.WithAttrs(attrs)}
}

func (h logHandler) WithGroup(name string) slog.Handler { return logHandler{h.Handler.WithGroup(name)} }

// LogAttrs returns the propagator of the attributes of [WithLogAttrs], which it
// stores under the name "slog". Strings, numbers, booleans, times, durations and
// groups keep their kinds. Any other value refuses the call, unless it is a
// [slog.LogValuer] that gives one of those.
func LogAttrs() jetoutbox.Propagator { return logAttrs{NewKey[[]storedAttr]("slog")} }

// logAttrs passes the attributes, in their stored form, through a key of its own.
type logAttrs struct{ key *Key[[]storedAttr] }

func (l logAttrs) Capture(ctx context.Context, values map[string]string) error {
	stored, err := storeAttrs(attrsFrom(ctx))
	if err != nil || len(stored) == 0 {
		return err
	}
	return l.key.Capture(l.key.With(ctx, stored), values)
}

func (l logAttrs) Restore(ctx context.Context, values map[string]string) (context.Context, error) {
	carrier, err := l.key.Restore(ctx, values)
	if err != nil {
		return nil, err
	}
	stored, _ := l.key.From(carrier)
	return WithLogAttrs(ctx, loadAttrs(stored)...), nil
}
