// Package rediswakeup carries an outbox's wake-ups between processes through
// Redis pub/sub. It is for MySQL, SQLite and PostgreSQL behind a connection
// pooler, where workers otherwise learn of other processes' entries by polling.
//
// Nothing is stored in Redis. While it is away, workers poll, the outbox's
// Health says so, and the subscription is renewed once it is back.
package rediswakeup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"reflect"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/jetoutbox/outbox/jetoutbox"
)

// Config describes the Redis to use. Client is required.
type Config struct {
	// Client may be shared with the application, which closes it after Run has
	// returned. Each table that is being worked takes one connection.
	Client redis.UniversalClient
	// KeyPrefix begins the name of the pub/sub channel. Give each application and
	// environment its own: Redis's database numbers do not keep channels apart.
	// Default: "jetoutbox:".
	KeyPrefix string
	// Heartbeat is how long a subscription may be silent before it is pinged, and
	// how long the answer may take. Default: 3 s.
	Heartbeat time.Duration
}

func (c Config) hasClient() bool {
	v := reflect.ValueOf(c.Client) // a nil *redis.Client is no client either
	return v.IsValid() && (v.Kind() != reflect.Pointer || !v.IsNil())
}

type wakeUp struct {
	client    redis.UniversalClient
	channel   string
	heartbeat time.Duration
}

// New returns a value for jetoutbox.Config.WakeUp. Redis need not be up yet.
func New(cfg Config) (jetoutbox.WakeUp, error) {
	switch {
	case !cfg.hasClient():
		return nil, errors.New("rediswakeup: Redis wake-ups need Config.Client")
	case cfg.Heartbeat < 0:
		return nil, fmt.Errorf("rediswakeup: Heartbeat is %v, and must not be negative", cfg.Heartbeat)
	}
	return &wakeUp{cfg.Client, cmp.Or(cfg.KeyPrefix, "jetoutbox:") + "wakeup", cmp.Or(cfg.Heartbeat, 3*time.Second)}, nil
}

func (w *wakeUp) Notify(ctx context.Context, message string) error {
	return abandonable(ctx, func() error {
		if err := w.client.Publish(ctx, w.channel, message).Err(); err != nil {
			return fmt.Errorf("publishing to Redis: %w", err)
		}
		return nil
	})
}

func (w *wakeUp) Listen(ctx context.Context, receive func(message string)) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	// Through a channel, so that receive is never called after Listen has returned.
	messages, failed := make(chan string), make(chan error, 1)
	go func() { failed <- w.subscribe(ctx, messages) }()
	for {
		select {
		case message := <-messages:
			receive(message)
		case err := <-failed:
			return fmt.Errorf("listening to Redis: %w", cmp.Or(ctx.Err(), err))
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// subscribe reads the connection itself. PubSub.Channel would reconnect without
// a word, and so hide both the outage and the messages that it lost.
func (w *wakeUp) subscribe(ctx context.Context, messages chan<- string) error {
	sub := w.client.Subscribe(ctx, w.channel)
	context.AfterFunc(ctx, func() { sub.Close() }) // which also ends a read
	for awaited := true; ; {
		reply, err := sub.ReceiveTimeout(ctx, w.heartbeat)
		if errors.Is(err, os.ErrDeadlineExceeded) && !awaited {
			awaited, err = true, sub.Ping(ctx)
		} else {
			awaited = false
		}
		if err != nil {
			return err
		}
		var message string
		switch reply := reply.(type) {
		case *redis.Message:
			message = reply.Payload
		case *redis.Subscription: // the empty message: some may have been missed
		default:
			continue
		}
		select {
		case messages <- message:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// abandonable stops waiting for call when ctx ends. By default go-redis goes by
// its own timeouts instead.
func abandonable(ctx context.Context, call func() error) error {
	done := make(chan error, 1)
	go func() { done <- call() }()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return fmt.Errorf("waiting for Redis: %w", ctx.Err())
	}
}
