package propagate

import (
	"fmt"
	"log/slog"
	"time"
)

// storedAttr is an attribute in a form that JSON brings back with its kind.
type storedAttr struct {
	Key      string         `json:"key"`
	String   *string        `json:"string,omitempty"`
	Int      *int64         `json:"int,omitempty"`
	Uint     *uint64        `json:"uint,omitempty"`
	Float    *float64       `json:"float,omitempty"`
	Bool     *bool          `json:"bool,omitempty"`
	Duration *time.Duration `json:"duration,omitempty"`
	Time     *time.Time     `json:"time,omitempty"`
	Group    []storedAttr   `json:"group,omitempty"`
}

func storeAttrs(attrs []slog.Attr) (stored []storedAttr, err error) {
	for _, a := range attrs {
		s := storedAttr{Key: a.Key}
		switch v := a.Value.Resolve(); v.Kind() {
		case slog.KindString:
			s.String = new(v.String())
		case slog.KindInt64:
			s.Int = new(v.Int64())
		case slog.KindUint64:
			s.Uint = new(v.Uint64())
		case slog.KindFloat64:
			s.Float = new(v.Float64())
		case slog.KindBool:
			s.Bool = new(v.Bool())
		case slog.KindDuration:
			s.Duration = new(v.Duration())
		case slog.KindTime:
			s.Time = new(v.Time())
		case slog.KindGroup:
			if s.Group, err = storeAttrs(v.Group()); err != nil {
				return nil, err
			}
		default:
			if a.Key == "" && v.Any() == nil {
				continue // slog ignores the zero Attr
			}
			return nil, fmt.Errorf("propagate: the log attribute %q is a %T, which would not arrive equal: attach it as a string, number or group", a.Key, v.Any())
		}
		stored = append(stored, s)
	}
	return stored, nil
}

func loadAttrs(stored []storedAttr) []slog.Attr {
	attrs := make([]slog.Attr, len(stored))
	for i, s := range stored {
		attrs[i] = slog.Attr{Key: s.Key, Value: s.value()}
	}
	return attrs
}

func (s storedAttr) value() slog.Value {
	switch {
	case s.String != nil:
		return slog.StringValue(*s.String)
	case s.Int != nil:
		return slog.Int64Value(*s.Int)
	case s.Uint != nil:
		return slog.Uint64Value(*s.Uint)
	case s.Float != nil:
		return slog.Float64Value(*s.Float)
	case s.Bool != nil:
		return slog.BoolValue(*s.Bool)
	case s.Duration != nil:
		return slog.DurationValue(*s.Duration)
	case s.Time != nil:
		return slog.TimeValue(*s.Time)
	}
	return slog.GroupValue(loadAttrs(s.Group)...)
}
