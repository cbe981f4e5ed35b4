package configfile

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/jetoutbox/outbox/jetoutbox"
)

// SinkMaker makes a sink of one type. [Setup.Close] closes the sink if it is an [io.Closer].
type SinkMaker func(SinkSettings) (jetoutbox.Sink, error)

// SinkOf turns a constructor that takes a struct, such as webhooksink.New, into
// a maker. The struct is filled as by [SinkSettings.Decode].
func SinkOf[C any, S jetoutbox.Sink](construct func(C) (S, error)) SinkMaker {
	return func(settings SinkSettings) (jetoutbox.Sink, error) {
		var config C
		if err := settings.Decode(&config); err != nil {
			return nil, err
		}
		sink, err := construct(config)
		if err != nil {
			return nil, err
		}
		return sink, nil
	}
}

// SinkSettings are the keys of a channel's sink, but for its type.
type SinkSettings struct {
	// Channel is the channel's name.
	Channel string

	source *source
	at     place
	// layers are the defaults, and then the channel's own.
	layers [][]pair
}

// Decode fills the struct that target points to. A field ClientID has the key
// client_id, and a key with no field is an error. Fields may be strings, bools,
// int, int32, int64, float64, durations, lists of strings, and structs and maps
// of these. Others are left alone.
func (s SinkSettings) Decode(target any) error {
	v := reflect.ValueOf(target)
	if v.Kind() != reflect.Pointer || v.Elem().Kind() != reflect.Struct {
		return fmt.Errorf("a sink's settings are decoded into a pointer to a struct, not %T", target)
	}
	d := decoder{source: s.source}
	for _, pairs := range s.layers {
		d.fill(v.Elem(), pairs)
	}
	return d.err()
}

func (f *File) makeSink(name string, c *Channel, makers map[string]SinkMaker) (sink jetoutbox.Sink, err error) {
	at, settings := c.sink.at, c.sink
	settings.Channel = name
	switch maker := makers[c.SinkType]; {
	case len(settings.layers) == 0:
		at, err = c.at, errors.New("it needs a sink, or enabled: false if another process publishes")
	case len(makers) == 0:
		err = errors.New("this program has no types of sink: see configfile.Parts")
	case maker == nil:
		err = fmt.Errorf("set type to one of: %s", strings.Join(slices.Sorted(maps.Keys(makers)), ", "))
	default:
		sink, err = maker(settings)
	}
	if _, placed := errors.AsType[*Error](err); err == nil || placed {
		return sink, err
	}
	return nil, f.fault(at, err)
}
