package amqpsink

import (
	"errors"
	"sync"

	amqp "github.com/rabbitmq/amqp091-go"
)

// maxInFlight is the most unconfirmed messages on a channel.
const maxInFlight = 1024

var (
	errUnroutable = errors.New("no queue is bound for the message: declare and bind one")
	errNacked     = errors.New("the broker did not take the message: its queue may be full")
)

// channel is an AMQP channel that tells the fate of each message.
type channel struct {
	*amqp.Channel
	closeReason func() error

	// returns has room for all that is in flight, as the client drops a return
	// that it cannot hand over.
	returns  chan amqp.Return
	mu       sync.Mutex
	returned map[string]bool // by message id, returns that no sender has collected
}

func openChannel(conn *amqp.Connection) (*channel, error) {
	ch, err := conn.Channel()
	if err != nil {
		return nil, err
	}
	closes := ch.NotifyClose(make(chan *amqp.Error, 1))
	c := &channel{Channel: ch, returns: ch.NotifyReturn(make(chan amqp.Return, maxInFlight)), returned: map[string]bool{}}
	c.closeReason = sync.OnceValue(func() error {
		if reason := <-closes; reason != nil {
			return reason
		}
		return amqp.ErrClosed
	})
	return c, ch.Confirm(false)
}

// send returns nil once a queue has msg.
func (c *channel) send(exchange, key string, msg amqp.Publishing) error {
	const mandatory, immediate = true, false
	confirm, err := c.PublishWithDeferredConfirm(exchange, key, mandatory, immediate, msg)
	acked := err == nil && confirm.Wait()
	switch {
	case c.wasReturned(msg.MessageId):
		return errUnroutable
	case acked:
		return nil
	case c.IsClosed(): // which the client reports as a nack
		return c.closeReason()
	case err != nil:
		return err
	}
	return errNacked
}

// wasReturned need not wait: the broker returns a message before it confirms it,
// and the client hands both over in that order.
func (c *channel) wasReturned(id string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	for len(c.returns) > 0 {
		c.returned[(<-c.returns).MessageId] = true
	}
	defer delete(c.returned, id)
	return c.returned[id]
}
