// Package amqpsink publishes a channel's records to RabbitMQ.
//
// Messages are persistent and mandatory, and a record counts as delivered only
// once the broker has routed it to a queue and confirmed it. The sink declares
// nothing: records wait in the outbox until a queue is bound for them. The
// message id is the record's ID.
package amqpsink

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jetoutbox/outbox/jetoutbox"
	"github.com/jetoutbox/outbox/jetoutbox/internal/amqpconn"
	"github.com/jetoutbox/outbox/jetoutbox/sinks/internal/delivery"
	"github.com/jetoutbox/outbox/jetoutbox/sinks/internal/envelope"
)

// The headers that carry a record's metadata. One with no value is left out.
const (
	HeaderID           = envelope.ID
	HeaderType         = envelope.Type
	HeaderAggregateID  = envelope.AggregateID
	HeaderPartitionKey = envelope.PartitionKey
)

// Config describes a RabbitMQ destination. It needs URL, and Exchange or RoutingKey.
type Config struct {
	// URL is an amqp:// or amqps:// address. Its query may name a cacertfile,
	// a certfile and a keyfile.
	URL string
	// Exchange receives every record. It must exist. Default: the default exchange.
	Exchange string
	// RoutingKey is sent with every record. On the default exchange it is a queue's name.
	RoutingKey string
	// Timeout bounds connecting, and each wait for a confirm. Default: 15 seconds.
	Timeout time.Duration
	// Concurrency is how many batches may be in flight, each on a connection of
	// its own. Default: 4.
	Concurrency int
	// ContentType is sent for records without a content-type header. Default: none.
	ContentType string
}

func (c Config) check() error {
	switch {
	case c.Exchange == "" && c.RoutingKey == "":
		return errors.New("set RoutingKey to a queue's name, or set Exchange")
	case max(len(c.Exchange), len(c.RoutingKey), len(c.ContentType)) > maxShort:
		return fmt.Errorf("none of Exchange, RoutingKey and ContentType may have more than %d bytes", maxShort)
	case c.Timeout < 0 || c.Concurrency < 0:
		return errors.New("neither Timeout nor Concurrency may be negative")
	}
	_, err := amqpconn.ParseURL(c.URL)
	return cmp.Or(err, delivery.CheckDuration("Timeout", c.Timeout))
}

// Sink is a [jetoutbox.Sink] for one exchange and routing key. It is safe for
// concurrent use.
type Sink struct {
	publishers *delivery.Pool[*publisher]
}

// New checks cfg and returns a sink, which connects on first use and again
// whenever the connection is lost.
func New(cfg Config) (*Sink, error) {
	if err := cfg.check(); err != nil {
		return nil, fmt.Errorf("amqpsink: %w", err)
	}
	cfg.Timeout = cmp.Or(cfg.Timeout, 15*time.Second)
	return &Sink{delivery.NewPool("amqpsink", cmp.Or(cfg.Concurrency, 4), func() *publisher { return newPublisher(cfg) })}, nil
}

// Publish sends different keys without waiting for each other's confirms, and a
// key's record only after the one before it is confirmed. The IDs must differ,
// as a channel's do: they tell which message the broker has returned.
func (s *Sink) Publish(ctx context.Context, batch []jetoutbox.Record) error {
	seen := make(map[string]bool, len(batch))
	for _, record := range batch {
		if seen[record.ID] {
			return fmt.Errorf("amqpsink: two records of the batch have the ID %.80q", record.ID)
		}
		seen[record.ID] = true
	}
	return s.publishers.Use(ctx, func(p *publisher) error { return p.publish(ctx, batch) })
}

// Close waits for running calls of Publish and closes the connections. It always
// returns nil.
func (s *Sink) Close() error {
	s.publishers.Close((*publisher).disconnect)
	return nil
}
