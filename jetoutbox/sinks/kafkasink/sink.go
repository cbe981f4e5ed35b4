// Package kafkasink publishes a channel's records to a Kafka topic.
//
// The producer is idempotent and waits for all in-sync replicas. A record's
// PartitionKey is the Kafka key, and no record is written after a failed one of
// its key. Its ID, Type and AggregateID travel as headers.
package kafkasink

import (
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/jetoutbox/outbox/jetoutbox"
	"github.com/jetoutbox/outbox/jetoutbox/sinks/internal/delivery"
	"github.com/jetoutbox/outbox/jetoutbox/sinks/internal/envelope"
)

// The headers that carry a record's metadata. One with no value is left out.
const (
	HeaderID          = envelope.ID
	HeaderType        = envelope.Type
	HeaderAggregateID = envelope.AggregateID
)

// Upper bounds on the bytes that Kafka's framing adds.
const (
	recordOverhead = 128 // includes the header of the batch around it
	headerOverhead = 10
)

// Sink is a [jetoutbox.Sink] for one topic. It is safe for concurrent use.
type Sink struct {
	cfg       Config
	format    envelope.Format
	producers *delivery.Pool[*producer]
}

// New checks cfg and returns a sink, which connects on first use. opts reach the
// franz-go client, for what Config does not cover. They cannot weaken
// acknowledgements or idempotence. A partitioner must keep a key on one partition.
func New(cfg Config, opts ...kgo.Opt) (*Sink, error) {
	s, err := newSink(cfg, opts)
	if err != nil {
		return nil, fmt.Errorf("kafkasink: %w", err)
	}
	return s, nil
}

func newSink(cfg Config, extra []kgo.Opt) (*Sink, error) {
	cfg, err := cfg.withDefaults()
	if err != nil {
		return nil, err
	}
	opts, err := cfg.options(extra)
	if err != nil {
		return nil, err
	}
	format := envelope.Format{
		ContentType: cfg.ContentType,
		Source:      cfg.CloudEventsSource,
		Attribute:   func(name, value string) envelope.Header { return envelope.Header{Name: "ce_" + name, Value: value} },
	}
	if err := errors.Join(format.Validate(), checkOptions(opts)); err != nil {
		return nil, err
	}
	s := &Sink{cfg: cfg, format: format}
	s.producers = delivery.NewPool("kafkasink", cfg.Concurrency, func() *producer { return &producer{cfg: &s.cfg, opts: opts} })
	return s, nil
}

// Publish writes the batch and waits for the brokers' acknowledgement. It names
// the records that Kafka refuses. Any other failure is an outage.
func (s *Sink) Publish(ctx context.Context, batch []jetoutbox.Record) error {
	ledger := delivery.NewLedger(batch)
	messages := make([]message, 0, len(batch))
	for i, r := range batch {
		if !ledger.MaySend(i) {
			continue
		}
		if record, err := s.convert(r); err != nil {
			ledger.Reject(i, fmt.Errorf("kafkasink: %w", err))
		} else {
			messages = append(messages, message{i, record})
		}
	}
	return s.producers.Use(ctx, func(p *producer) error {
		p.send(ctx, ledger, messages)
		return ledger.Result()
	})
}

// Close waits for running calls of Publish and closes the connections. It always
// returns nil.
func (s *Sink) Close() error {
	s.producers.Close((*producer).disconnect)
	return nil
}

func (s *Sink) convert(r jetoutbox.Record) (*kgo.Record, error) {
	headers, err := s.format.Headers(r)
	if err != nil {
		return nil, err
	}
	record := &kgo.Record{Value: r.Payload, Headers: make([]kgo.RecordHeader, len(headers))}
	if r.Payload == nil {
		record.Value = []byte{} // nil would delete the key from a compacted topic
	}
	if r.PartitionKey != "" {
		record.Key = []byte(r.PartitionKey)
	}
	size := recordOverhead + len(record.Key) + len(record.Value)
	for i, h := range headers {
		record.Headers[i] = kgo.RecordHeader{Key: h.Name, Value: []byte(h.Value)}
		size += headerOverhead + len(h.Name) + len(h.Value)
	}
	// The client would refuse it too, but would go on to send the rest of its key.
	if size > int(s.cfg.MaxMessageBytes) {
		return nil, jetoutbox.Permanent(fmt.Errorf("the record takes %d bytes, and MaxMessageBytes is %d", size, s.cfg.MaxMessageBytes))
	}
	return record, nil
}
