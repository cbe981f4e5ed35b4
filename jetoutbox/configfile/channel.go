package configfile

import (
	"errors"
	"reflect"
	"slices"

	"github.com/jetoutbox/outbox/jetoutbox"
)

// Channel is a channel of the file, with channel_defaults applied.
type Channel struct {
	// Config has no Sink yet. One that the program sets here is used in place of the file's.
	Config jetoutbox.ChannelConfig
	// SinkType is the type of the file's sink, or empty if it gives none.
	SinkType string

	at   place
	sink SinkSettings
}

// channelDocument is channel_defaults, or one channel.
type channelDocument struct {
	jetoutbox.ChannelConfig
	Enabled       bool
	Backoff, Sink place
	// AppendOnly hides the field of that name: the file says enabled.
	AppendOnly func()
}

// layer is a channel as far as it has been read.
type layer struct {
	Channel
	backoff backoff
}

func (d *decoder) channels(defaults, channels place, wait backoff) map[string]*Channel {
	base := d.layer(defaults, layer{backoff: wait})
	all := map[string]*Channel{}
	for _, p := range d.pairs(channels, exact) {
		err := jetoutbox.ChannelConfig{AppendOnly: true}.Check(p.key)
		if p.key == "" {
			err = errors.New("a channel needs a name")
		}
		if err != nil {
			d.fail(p.place, err)
		}
		channel := d.layer(p.place, base).Channel
		all[p.key] = &channel
	}
	return all
}

// layer reads the settings at a place over those of l.
func (d *decoder) layer(at place, l layer) layer {
	doc := channelDocument{ChannelConfig: l.Config, Enabled: !l.Config.AppendOnly}
	doc.ChannelConfig.AppendOnly = true // so that the check asks for no sink
	d.check = func() error { return doc.Check("") }
	d.decode(reflect.ValueOf(&doc).Elem(), at, "")
	l.at, l.Config, l.backoff = at, doc.ChannelConfig, d.backoff(doc.Backoff, l.backoff)
	l.Config.AppendOnly, l.Config.Backoff = !doc.Enabled, l.backoff.function()

	pairs := d.pairs(doc.Sink, fold)
	if len(pairs) == 0 {
		return l
	}
	if i := slices.IndexFunc(pairs, func(p pair) bool { return fold(p.key) == "type" }); i >= 0 {
		inherited := l.SinkType
		d.decode(reflect.ValueOf(&l.SinkType).Elem(), pairs[i].place, "")
		if pairs = slices.Delete(pairs, i, i+1); inherited != "" && l.SinkType != inherited {
			l.sink.layers = nil // they are another type's settings
		}
	}
	l.sink = SinkSettings{source: d.source, at: doc.Sink, layers: append(slices.Clip(l.sink.layers), pairs)}
	return l
}
