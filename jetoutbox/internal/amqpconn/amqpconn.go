// Package amqpconn connects the sink and the inbox to RabbitMQ. None of the
// client's calls heeds a context, so they are ended by closing the socket.
package amqpconn

import (
	"context"
	"errors"
	"net"
	"net/url"
	"strings"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

const closeLimit = 5 * time.Second

// errURL stands in for the parsers' errors, which may quote a password.
var errURL = errors.New("URL is not an amqp:// or amqps:// address with a host, and with special characters percent-encoded")

// ParseURL checks an address without ever quoting it.
func ParseURL(address string) (amqp.URI, error) {
	// An unescaped /, ? or # ends the host early, and puts the password where errors would quote it.
	u, err := url.Parse(address)
	if err != nil || u.Host == "" || strings.Contains(u.EscapedPath()+u.RawQuery+u.Fragment, "@") {
		return amqp.URI{}, errURL
	}
	uri, err := amqp.ParseURI(address)
	if err != nil {
		return amqp.URI{}, errURL
	}
	return uri, nil
}

// Conn is a connection whose calls can be interrupted.
type Conn struct {
	*amqp.Connection
	socket net.Conn
}

// Dial opens a socket.
type Dial func(ctx context.Context, network, address string) (net.Conn, error)

// Open connects and calls setup, giving up on either when ctx ends.
func Open(ctx context.Context, address string, settings amqp.Config, dial Dial, setup func(*amqp.Connection) error) (*Conn, error) {
	c, keep := &Conn{}, func() bool { return true }
	settings.Dial = func(network, address string) (_ net.Conn, err error) {
		if c.socket, err = dial(ctx, network, address); err == nil {
			keep = c.CutWhenDone(ctx)
		}
		return c.socket, err
	}
	var err error
	if c.Connection, err = amqp.DialConfig(address, settings); err == nil {
		err = setup(c.Connection)
	}
	if !keep() {
		err = context.Cause(ctx)
	}
	if err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

// CutWhenDone makes all calls fail once ctx ends. keep undoes that, and reports
// whether it came in time.
func (c *Conn) CutWhenDone(ctx context.Context) (keep func() bool) {
	return context.AfterFunc(ctx, func() { c.socket.Close() })
}

// Close ends the connection, if there is one, in bounded time.
func (c *Conn) Close() {
	if c != nil && c.Connection != nil {
		// A deadline would not do: the client moves it with each heartbeat that arrives.
		defer time.AfterFunc(closeLimit, func() { c.socket.Close() }).Stop()
		_ = c.Connection.Close()
	}
}
