// Package watermillinbox feeds an inbox from any Watermill subscriber.
package watermillinbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/ThreeDotsLabs/watermill/message"

	"github.com/jetoutbox/outbox/jetoutbox/inbox"
	"github.com/jetoutbox/outbox/jetoutbox/inbox/internal/intake"
)

// Config describes a subscription. Topic is required.
type Config struct {
	Topic string
	// Subscriptions is how often to subscribe. Most subscribers deliver one
	// message at a time, which costs a commit each; several subscriptions to one
	// queue share commits, but give up the broker's order. Default: 1.
	Subscriptions int
	// Adjust may change a message before it is stored. By default its ID is the
	// UUID, and its Key the metadata "outbox-partition-key".
	Adjust func(*message.Message, *inbox.Message)
}

// Consume runs [inbox.Inbox.Consume] on a topic. It returns [inbox.ErrClosed] if
// the subscriber, which stays the caller's to close, is closed before ctx ends.
func Consume(ctx context.Context, in *inbox.Inbox, subscriber message.Subscriber, cfg Config) error {
	if in == nil || subscriber == nil || cfg.Topic == "" || cfg.Subscriptions < 0 {
		return errors.New("watermillinbox: Consume needs an inbox, a subscriber, a Topic, and Subscriptions that are not negative")
	}
	// The subscriptions outlive ctx until the last batch has been acknowledged.
	subscribed, cancel := context.WithCancel(context.WithoutCancel(ctx))
	// At first there is none, and a stop need not wait for a subscriber that is connecting.
	keep := context.AfterFunc(ctx, cancel)
	merged, err := subscribe(subscribed, subscriber, cfg)
	keep()
	s := &source{messages: merged, adjust: cfg.Adjust}
	defer func() {
		cancel()
		// Some subscribers wait for an answer before they close.
		for _, m := range s.batch {
			m.Nack()
		}
		go func() {
			for m := range merged {
				m.Nack()
			}
		}()
	}()
	if err != nil && ctx.Err() == nil {
		return err
	}
	return in.Consume(ctx, s)
}

// subscribe merges the subscriptions. With an error it returns those made so far.
func subscribe(ctx context.Context, subscriber message.Subscriber, cfg Config) (<-chan *message.Message, error) {
	merged := make(chan *message.Message, intake.BatchSize)
	var group sync.WaitGroup
	defer func() {
		go func() {
			group.Wait()
			close(merged)
		}()
	}()
	for range cmp.Or(cfg.Subscriptions, 1) {
		messages, err := subscriber.Subscribe(ctx, cfg.Topic)
		if err != nil {
			return merged, fmt.Errorf("watermillinbox: subscribing to %s: %w", cfg.Topic, err)
		}
		group.Go(func() {
			for m := range messages {
				merged <- m
			}
		})
	}
	return merged, nil
}

type source struct {
	messages <-chan *message.Message
	adjust   func(*message.Message, *inbox.Message)
	batch    []*message.Message
}

func (s *source) Fetch(ctx context.Context) (_ []inbox.Message, err error) {
	s.batch, err = intake.Gather(ctx, s.messages, intake.BatchSize)
	return intake.Convert(s.batch, convert, s.adjust), err
}

func convert(m *message.Message) inbox.Message {
	return inbox.Message{ID: m.UUID, Key: m.Metadata[intake.HeaderKey], Headers: m.Metadata, Payload: m.Payload}
}

func (s *source) Ack(context.Context) error {
	for _, m := range s.batch {
		m.Ack()
	}
	s.batch = nil
	return nil
}
