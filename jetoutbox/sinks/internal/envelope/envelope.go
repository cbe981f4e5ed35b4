// Package envelope builds the headers that carry a record's metadata.
package envelope

import (
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/jetoutbox/outbox/jetoutbox"
)

// The names of the headers that every sink adds.
const (
	ID           = ownPrefix + "id"
	Type         = ownPrefix + "type"
	AggregateID  = ownPrefix + "aggregate-id"
	PartitionKey = ownPrefix + "partition-key"

	ownPrefix = "outbox-"
)

// headerOverhead is what an AMQP table adds to a name and a value.
const headerOverhead = 6

// Header is one name and value.
type Header struct{ Name, Value string }

// Format is how one transport carries metadata.
type Format struct {
	// WithPartitionKey adds the key, for a transport that has no place for it.
	WithPartitionKey bool
	// ContentType is sent unless it is empty or the record names its own.
	ContentType string
	// Source turns on CloudEvents binary mode.
	Source string
	// Attribute returns the header for a CloudEvents attribute.
	Attribute func(name, value string) Header
	// Check says why the transport cannot carry a header, without quoting its value.
	Check func(Header) error
	// MaxName and MaxSize, unless zero, are the most bytes of a name and of all headers.
	MaxName, MaxSize int
}

// Validate checks the settings that users give.
func (f Format) Validate() error {
	if _, err := url.Parse(f.Source); err != nil || !utf8.ValidString(f.Source) {
		return errors.New("CloudEventsSource must be a URI reference, such as /shop/orders")
	}
	if f.Check != nil {
		if err := f.Check(Header{"content-type", f.ContentType}); err != nil {
			return fmt.Errorf("ContentType %w", err)
		}
	}
	return nil
}

// Headers returns the headers for r. An error is permanent, as no retry changes them.
func (f Format) Headers(r jetoutbox.Record) ([]Header, error) {
	headers, err := f.build(r)
	if err != nil {
		return nil, jetoutbox.Permanent(err)
	}
	return headers, nil
}

func (f Format) build(r jetoutbox.Record) ([]Header, error) {
	if f.Source != "" && r.Type == "" {
		return nil, errors.New("a CloudEvent needs a Type")
	}
	headers := f.metadata(r)
	own, contentType := len(headers), f.ContentType
	for _, name := range slices.Sorted(maps.Keys(r.Headers)) {
		lower := strings.ToLower(name)
		taken := slices.ContainsFunc(headers[:own], func(h Header) bool { return h.Name == lower })
		switch {
		case name == "" || !utf8.ValidString(name):
			return nil, fmt.Errorf("header name %.64q is empty or not UTF-8", name)
		case taken || strings.HasPrefix(lower, ownPrefix):
			return nil, fmt.Errorf("header %.64q is set by the sink: give it another name", name)
		case lower == "content-type":
			contentType = ""
			headers = append(headers, Header{lower, r.Headers[name]})
		default:
			headers = append(headers, Header{name, r.Headers[name]})
		}
	}
	if contentType != "" {
		headers = append(headers, Header{"content-type", contentType})
	}
	return headers, f.checkAll(headers)
}

func (f Format) checkAll(headers []Header) error {
	size := 0
	for _, h := range headers {
		if f.MaxName > 0 && len(h.Name) > f.MaxName {
			return fmt.Errorf("header %.64q has a name of more than %d bytes", h.Name, f.MaxName)
		}
		if f.Check != nil {
			if err := f.Check(h); err != nil {
				return fmt.Errorf("header %.64q %w", h.Name, err)
			}
		}
		size += headerOverhead + len(h.Name) + len(h.Value)
	}
	if f.MaxSize > 0 && size > f.MaxSize {
		return fmt.Errorf("the headers take %d bytes, and the limit is %d", size, f.MaxSize)
	}
	return nil
}

func (f Format) metadata(r jetoutbox.Record) []Header {
	headers := append(make([]Header, 0, 4+len(r.Headers)),
		Header{ID, r.ID}, Header{Type, r.Type}, Header{AggregateID, r.AggregateID})
	if f.WithPartitionKey {
		headers = append(headers, Header{PartitionKey, r.PartitionKey})
	}
	if f.Source != "" {
		headers = append(headers, f.Attribute("specversion", "1.0"), f.Attribute("id", r.ID),
			f.Attribute("source", f.Source), f.Attribute("type", r.Type), f.Attribute("subject", r.AggregateID))
		if !r.CreatedAt.IsZero() {
			headers = append(headers, f.Attribute("time", r.CreatedAt.UTC().Format(time.RFC3339Nano)))
		}
	}
	return slices.DeleteFunc(headers, func(h Header) bool { return h.Value == "" })
}

// CheckLine refuses a header that could break out of its line in a text protocol.
func CheckLine(h Header) error {
	if strings.ContainsFunc(h.Name, func(r rune) bool { return r <= ' ' || r == ':' || r == 0x7f }) {
		return errors.New("has a space, colon or control character in its name")
	}
	if strings.ContainsFunc(h.Value, func(r rune) bool { return r < ' ' && r != '\t' || r == 0x7f }) {
		return errors.New("has a control character in its value")
	}
	return nil
}
