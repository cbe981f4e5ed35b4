// Package watermillsink publishes a channel's records through any Watermill
// publisher: NATS, SQS, Pub/Sub and others. For RabbitMQ use package amqpsink,
// which sees the messages that no queue takes.
//
// A record counts as delivered once the publisher returns nil, so the publisher
// must wait for the broker. [New] refuses a watermill-amqp publisher without
// Publish.ConfirmDelivery.
package watermillsink

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/ThreeDotsLabs/watermill/message"

	"github.com/jetoutbox/outbox/jetoutbox"
	"github.com/jetoutbox/outbox/jetoutbox/sinks/internal/delivery"
	"github.com/jetoutbox/outbox/jetoutbox/sinks/internal/envelope"
)

// The metadata keys that describe a record. One with no value is left out. The
// record's ID is also the message's UUID.
const (
	HeaderID           = envelope.ID
	HeaderType         = envelope.Type
	HeaderAggregateID  = envelope.AggregateID
	HeaderPartitionKey = envelope.PartitionKey
)

// Past these limits an AMQP connection breaks, and fails other records with it.
const (
	maxName     = 255
	maxMetadata = 64 << 10
)

// Config describes where and how to publish. Topic is required.
type Config struct {
	// Topic is given to the publisher with each message.
	Topic string
	// Timeout bounds the wait for one message. Default: 15 seconds.
	Timeout time.Duration
	// Concurrency is how many messages may be in flight. Default: 8.
	Concurrency int
}

// Sink is a [jetoutbox.Sink] for one topic. It is safe for concurrent use.
type Sink struct {
	cfg       Config
	publisher message.Publisher
	calls     chan struct{} // holds a token for each running call of the publisher
}

// New checks cfg and returns a sink. The caller closes the publisher.
func New(publisher message.Publisher, cfg Config) (*Sink, error) {
	switch {
	case publisher == nil:
		return nil, errors.New("watermillsink: the publisher is nil")
	case unconfirmedAMQP(publisher):
		return nil, errors.New("watermillsink: set Publish.ConfirmDelivery on the AMQP publisher, or messages that the broker never stored count as delivered")
	case cfg.Topic == "":
		return nil, errors.New("watermillsink: set Topic")
	case cfg.Timeout < 0 || cfg.Concurrency < 0:
		return nil, errors.New("watermillsink: neither Timeout nor Concurrency may be negative")
	}
	if err := delivery.CheckDuration("Timeout", cfg.Timeout); err != nil {
		return nil, fmt.Errorf("watermillsink: %w", err)
	}
	cfg.Timeout = cmp.Or(cfg.Timeout, 15*time.Second)
	cfg.Concurrency = cmp.Or(cfg.Concurrency, 8)
	return &Sink{cfg: cfg, publisher: publisher, calls: make(chan struct{}, cfg.Concurrency)}, nil
}

// unconfirmedAMQP recognises watermill-amqp's default, which does not wait for
// the broker. Its publisher has no getter, and importing it would link its client.
func unconfirmedAMQP(publisher message.Publisher) bool {
	v := reflect.Indirect(reflect.ValueOf(publisher))
	if !v.IsValid() || !strings.HasPrefix(v.Type().PkgPath(), "github.com/ThreeDotsLabs/watermill-amqp") {
		return false
	}
	for _, field := range []string{"config", "Publish", "ConfirmDelivery"} {
		if v.Kind() == reflect.Struct {
			v = v.FieldByName(field)
		}
	}
	return v.Kind() == reflect.Bool && !v.Bool()
}

// Publish sends different keys concurrently, and one key's records in order. It
// gives the publisher one message a call, since an error does not say which of
// several failed.
func (s *Sink) Publish(ctx context.Context, batch []jetoutbox.Record) error {
	return delivery.Each(ctx, batch, s.cfg.Concurrency, func(ctx context.Context, r jetoutbox.Record) delivery.Outcome {
		o := s.sendInTime(ctx, r)
		if o.Err != nil {
			o.Err = fmt.Errorf("watermillsink: publishing to %s: %w", s.cfg.Topic, o.Err)
		}
		return o
	})
}

// sendInTime stops waiting for a publisher that ignores its context. That call
// keeps its token, so a hung broker cannot pile up goroutines.
func (s *Sink) sendInTime(ctx context.Context, r jetoutbox.Record) delivery.Outcome {
	ctx, cancel := context.WithTimeout(ctx, s.cfg.Timeout)
	defer cancel()
	select {
	case s.calls <- struct{}{}:
	case <-ctx.Done():
		return delivery.Outcome{Err: fmt.Errorf("earlier calls have not returned: %w", ctx.Err()), Fault: delivery.Unavailable}
	}
	done := make(chan delivery.Outcome, 1)
	go func() {
		defer func() { <-s.calls }()
		done <- delivery.Send(s.send).Safely(ctx, r)
	}()
	select {
	case o := <-done:
		return o
	case <-ctx.Done():
		return delivery.Outcome{Err: ctx.Err(), Fault: delivery.Unavailable}
	}
}

func (s *Sink) send(ctx context.Context, r jetoutbox.Record) delivery.Outcome {
	msg, err := convert(r)
	if err != nil {
		return delivery.Outcome{Err: err, Fault: delivery.Rejected}
	}
	msg.SetContext(ctx)
	return delivery.Outcome{Err: s.publisher.Publish(s.cfg.Topic, msg), Fault: delivery.Unclear}
}

func convert(r jetoutbox.Record) (*message.Message, error) {
	headers, err := envelope.Format{WithPartitionKey: true, Check: checkHeader, MaxName: maxName, MaxSize: maxMetadata}.Headers(r)
	if err != nil {
		return nil, err
	}
	msg := message.NewMessage(r.ID, r.Payload)
	for _, h := range headers {
		msg.Metadata.Set(h.Name, h.Value)
	}
	return msg, nil
}

// checkHeader is as strict as the common brokers together, since the publisher
// does not say which one is behind it.
func checkHeader(h envelope.Header) error {
	if !utf8.ValidString(h.Value) {
		return errors.New("has a value that is not UTF-8")
	}
	return envelope.CheckLine(h)
}
