package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"strconv"

	amqp "github.com/rabbitmq/amqp091-go"
	"golang.org/x/sync/errgroup"

	"github.com/jetoutbox/outbox/jetoutbox"
	"github.com/jetoutbox/outbox/jetoutbox/inbox"
	"github.com/jetoutbox/outbox/jetoutbox/inbox/amqpinbox"
	"github.com/jetoutbox/outbox/txctx"
)

// rabbitQueue is a durable queue of persistent messages. By itself it is the
// consumer that only acknowledges.
type rabbitQueue struct {
	t       *trial
	config  amqpinbox.Config
	channel *amqp.Channel
}

func openRabbit(t *trial) (*rabbitQueue, error) {
	url, err := serverDSN("rabbitmq")
	if err != nil {
		return nil, err
	}
	conn, err := amqp.Dial(url)
	if err != nil {
		return nil, err
	}
	t.atEnd(conn.Close)
	q := &rabbitQueue{t: t, config: amqpinbox.Config{URL: url, Queue: "bench-" + rand.Text()}}
	if q.channel, err = conn.Channel(); err != nil {
		return nil, err
	}
	t.atEnd(func() error { _, err := q.channel.QueueDelete(q.config.Queue, false, false, false); return err })
	_, err = q.channel.QueueDeclare(q.config.Queue, true, false, false, false, nil)
	return q, cmp.Or(err, q.channel.Confirm(false))
}

func openAckOnly(_ context.Context, t *trial) (system, error) { return openRabbit(t) }

func (q *rabbitQueue) commit(_ context.Context, b batch) (err error) {
	for seq := b.first; seq < b.first+b.n; seq++ {
		message := amqp.Publishing{MessageId: strconv.Itoa(seq), Body: q.t.encode(seq), DeliveryMode: amqp.Persistent}
		confirmation, err := q.channel.PublishWithDeferredConfirm("", q.config.Queue, true, false, message)
		if err != nil {
			return err
		}
		if seq == b.first+b.n-1 && !confirmation.Wait() {
			return errors.New("RabbitMQ refused a message")
		}
	}
	return nil
}

func (q *rabbitQueue) work(ctx context.Context) error {
	if err := q.channel.Qos(2000, 0, false); err != nil { // as the inbox does
		return err
	}
	deliveries, err := q.channel.Consume(q.config.Queue, "", false, false, false, false, nil)
	for err == nil {
		select {
		case d := <-deliveries:
			err = cmp.Or(q.t.handleJSON(d.Body, nil), d.Ack(false))
		case <-ctx.Done():
			return nil
		}
	}
	return err
}

func (*rabbitQueue) table() string      { return "business" }
func (*rabbitQueue) unfinished() string { return noOutbox{}.unfinished() }

// inboxSystem stores the queue's messages and handles them.
type inboxSystem struct {
	*rabbitQueue
	outbox *jetoutbox.Outbox
	inbox  *inbox.Inbox
}

func openInbox(ctx context.Context, t *trial) (_ system, err error) {
	var s inboxSystem
	if s.rabbitQueue, err = openRabbit(t); err != nil {
		return nil, err
	}
	db, err := t.dialectPool()
	if err != nil {
		return nil, err
	}
	if s.outbox, err = jetoutbox.New(ctx, txctx.NewManager(db, t.db.dialect), jetoutbox.Config{}); err != nil {
		return nil, err
	}
	s.inbox, err = inbox.New(s.outbox, "jobs", func(_ context.Context, _ *txctx.Tx, m inbox.Message) error {
		return t.handleJSON(m.Payload, nil)
	})
	return s, err
}

func (s inboxSystem) work(ctx context.Context) error {
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return s.outbox.Run(ctx) })
	group.Go(func() error { return amqpinbox.Consume(ctx, s.inbox, s.config) })
	return group.Wait()
}

func (inboxSystem) unfinished() string { return new(ourSystem).unfinished() }
