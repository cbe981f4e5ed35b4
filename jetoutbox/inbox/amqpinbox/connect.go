package amqpinbox

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

const closeLimit = 5 * time.Second

// openLimit is the URL's connection_timeout, or the client's default for it.
func openLimit(uri amqp.URI) time.Duration {
	return cmp.Or(time.Duration(max(uri.ConnectionTimeout, 0))*time.Millisecond, 30*time.Second)
}

// open connects and subscribes. None of the client's calls heeds a context, so
// when ctx ends we close the socket beneath them.
func (s *source) open(ctx context.Context) (err error) {
	ctx, cancel := context.WithTimeout(ctx, s.openLimit)
	defer cancel()
	settings, keep := s.cfg.Connection, func() bool { return true }
	settings.Dial = func(network, address string) (net.Conn, error) {
		conn, err := s.dial(ctx, network, address)
		if err == nil {
			keep = context.AfterFunc(ctx, func() { conn.Close() })
		}
		return conn, err
	}
	var channel *amqp.Channel
	if s.conn, err = amqp.DialConfig(s.cfg.URL, settings); err == nil {
		channel, err = s.conn.Channel()
	}
	if err == nil {
		err = channel.Qos(2*s.cfg.BatchSize, 0, false) // the next batch arrives while one is stored
	}
	if err == nil {
		s.deliveries, err = channel.Consume(s.cfg.Queue, "", false, false, false, false, nil)
	}
	if !keep() {
		err = ctx.Err()
	}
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
	if s.conn != nil {
		_ = s.conn.CloseDeadline(time.Now().Add(closeLimit))
	}
	s.conn, s.deliveries = nil, nil
}
