// Package amqpinbox feeds an inbox from a RabbitMQ queue. Unlike a Watermill
// subscriber, it stores many messages with one commit and keeps their order.
package amqpinbox

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/jetoutbox/outbox/jetoutbox/inbox"
	"github.com/jetoutbox/outbox/jetoutbox/inbox/internal/intake"
	"github.com/jetoutbox/outbox/jetoutbox/internal/amqpconn"
)

// Config describes a consumer. URL and Queue are required.
type Config struct {
	// URL is an amqp:// or amqps:// address.
	URL string
	// Queue must exist.
	Queue string
	// Connection holds settings such as TLS. Its Recovery is not used.
	Connection amqp.Config
	// BatchSize is the most messages stored in one transaction, up to 30,000. Default: 1,000.
	BatchSize int
	// Adjust may change a message before it is stored. By default its ID is the
	// header "outbox-id", the message id or Watermill's UUID, and its Key the
	// header "outbox-partition-key". A header that is not text becomes JSON.
	Adjust func(amqp.Delivery, *inbox.Message)
}

// Consume runs [inbox.Inbox.Consume] on a queue. It fails if it cannot begin to
// consume, and from then on reconnects as often as it must.
func Consume(ctx context.Context, in *inbox.Inbox, cfg Config) error {
	if in == nil || cfg.Queue == "" || cfg.BatchSize < 0 || cfg.BatchSize > 30_000 {
		return errors.New("amqpinbox: Consume needs an inbox, a Queue, and a BatchSize of up to 30,000")
	}
	uri, err := amqpconn.ParseURL(cfg.URL)
	if err != nil {
		return fmt.Errorf("amqpinbox: %w", err)
	}
	cfg.BatchSize = cmp.Or(cfg.BatchSize, intake.BatchSize)
	// The client's own recovery would number deliveries afresh, and we would acknowledge the wrong ones.
	cfg.Connection.Recovery = nil
	s := &source{cfg: cfg, openLimit: openLimit(uri)}
	defer s.close()
	if err := s.open(ctx); err != nil && ctx.Err() == nil {
		return err
	}
	return in.Consume(ctx, s)
}

type source struct {
	cfg        Config
	openLimit  time.Duration
	conn       *amqpconn.Conn
	deliveries <-chan amqp.Delivery
	last       amqp.Delivery
}

func (s *source) Fetch(ctx context.Context) ([]inbox.Message, error) {
	if s.deliveries == nil {
		if err := s.open(ctx); err != nil {
			return nil, err
		}
	}
	batch, err := intake.Gather(ctx, s.deliveries, s.cfg.BatchSize)
	if errors.Is(err, inbox.ErrClosed) {
		s.close()
		return nil, errors.New("amqpinbox: the connection was lost, or the broker ended the subscription")
	}
	if len(batch) > 0 {
		s.last = batch[len(batch)-1]
	}
	return intake.Convert(batch, convert, s.cfg.Adjust), err
}

func convert(d amqp.Delivery) inbox.Message {
	headers := make(map[string]string, len(d.Headers))
	for name, value := range d.Headers {
		headers[name] = text(value)
	}
	for _, property := range [...][2]string{{"content-type", d.ContentType}, {"content-encoding", d.ContentEncoding}} {
		if _, set := headers[property[0]]; !set && property[1] != "" {
			headers[property[0]] = property[1]
		}
	}
	id := cmp.Or(headers[intake.HeaderID], d.MessageId, headers["_watermill_message_uuid"])
	return inbox.Message{ID: id, Key: headers[intake.HeaderKey], Headers: headers, Payload: d.Body}
}

func text(value any) string {
	switch v := value.(type) {
	case nil:
		return ""
	case string:
		return v
	case []byte:
		return string(v)
	}
	data, err := json.Marshal(value)
	if err != nil { // such as NaN
		return fmt.Sprint(value)
	}
	return string(data)
}

func (s *source) Ack(context.Context) error { return s.last.Ack(true) }
