package amqpsink

import (
	"errors"
	"fmt"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/jetoutbox/outbox/jetoutbox"
	"github.com/jetoutbox/outbox/jetoutbox/sinks/internal/envelope"
)

// Past these limits the connection breaks, and fails other records with it.
const (
	// maxShort is the most bytes of a name or a property.
	maxShort = 255
	// frameReserve is room for all but the headers in the one frame that must hold them.
	frameReserve = 1024
)

func checkHeader(h envelope.Header) error {
	switch {
	case h.Name == "CC" || h.Name == "BCC":
		return errors.New("is RabbitMQ's own, for routing: give it another name")
	case (h.Name == envelope.ID || h.Name == "content-type") && len(h.Value) > maxShort: // they become properties
		return fmt.Errorf("has a value of more than %d bytes", maxShort)
	}
	return nil
}

func convert(format envelope.Format, r jetoutbox.Record) (amqp.Publishing, error) {
	headers, err := format.Headers(r)
	msg := amqp.Publishing{
		MessageId: r.ID, Timestamp: r.CreatedAt, DeliveryMode: amqp.Persistent,
		Headers: make(amqp.Table, len(headers)), Body: r.Payload,
	}
	for _, h := range headers {
		if h.Name == "content-type" {
			msg.ContentType = h.Value
		} else {
			msg.Headers[h.Name] = h.Value
		}
	}
	return msg, err
}
