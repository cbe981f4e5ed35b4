package amqpinbox

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/jetoutbox/outbox/jetoutbox/internal/amqpconn"
)

// openLimit is the URL's connection_timeout, or the client's default for it.
func openLimit(uri amqp.URI) time.Duration {
	return cmp.Or(time.Duration(max(uri.ConnectionTimeout, 0))*time.Millisecond, 30*time.Second)
}

// open connects and subscribes.
func (s *source) open(ctx context.Context) (err error) {
	ctx, cancel := context.WithTimeout(ctx, s.openLimit)
	defer cancel()
	s.conn, err = amqpconn.Open(ctx, s.cfg.URL, s.cfg.Connection, s.dial, func(conn *amqp.Connection) error {
		channel, err := conn.Channel()
		if err == nil {
			err = channel.Qos(2*s.cfg.BatchSize, 0, false) // the next batch arrives while one is stored
		}
		if err == nil {
			s.deliveries, err = channel.Consume(s.cfg.Queue, "", false, false, false, false, nil)
		}
		return err
	})
	if err != nil {
		s.close()
		return fmt.Errorf("amqpinbox: consuming %s: %w", s.cfg.Queue, err)
	}
	return nil
}

func (s *source) dial(ctx context.Context, network, address string) (net.Conn, error) {
	if s.cfg.Connection.Dial == nil {
		return new(net.Dialer).DialContext(ctx, network, address)
	}
	// The user's function takes no context, so it is left to finish alone.
	var conn net.Conn
	done := make(chan error)
	go func() {
		var err error
		conn, err = s.cfg.Connection.Dial(network, address)
		select {
		case done <- err:
		case <-ctx.Done():
			if err == nil {
				conn.Close()
			}
		}
	}()
	select {
	case err := <-done:
		return conn, err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// close has the broker take back all that is unacknowledged.
func (s *source) close() {
	s.conn.Close()
	s.conn, s.deliveries = nil, nil
}
