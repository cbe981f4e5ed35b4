package amqpinbox_test

import (
	"context"
	"crypto/rand"
	"fmt"
	"net/url"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/jetoutbox/outbox/internal/faultproxy"
	"github.com/jetoutbox/outbox/internal/fixture"
	"github.com/jetoutbox/outbox/internal/testdb"
	"github.com/jetoutbox/outbox/jetoutbox/inbox"
	"github.com/jetoutbox/outbox/jetoutbox/inbox/amqpinbox"
	"github.com/jetoutbox/outbox/jetoutbox/inbox/internal/inboxtest"
)

type queue struct {
	amqpinbox.Config
	t       testing.TB
	channel *amqp.Channel
}

func newQueue(t testing.TB) *queue {
	q := &queue{t: t, Config: amqpinbox.Config{URL: testdb.RabbitMQ(t), Queue: "jetoutbox-" + rand.Text()}}
	conn, err := amqp.Dial(q.URL)
	require.NoError(t, err)
	t.Cleanup(func() { conn.Close() })
	q.channel, err = conn.Channel()
	require.NoError(t, err)
	_, err = q.channel.QueueDeclare(q.Queue, true, false, false, false, nil)
	require.NoError(t, err)
	t.Cleanup(func() { _, _ = q.channel.QueueDelete(q.Queue, false, false, false) })
	require.NoError(t, q.channel.Confirm(false))
	return q
}

func (q *queue) put(messages ...amqp.Publishing) {
	var last *amqp.DeferredConfirmation
	for _, m := range messages {
		var err error
		last, err = q.channel.PublishWithDeferredConfirm("", q.Queue, true, false, m)
		require.NoError(q.t, err)
	}
	require.True(q.t, last.Wait())
}

func numbered(first, n int) (messages []amqp.Publishing) {
	for id := first; id < first+n; id++ {
		messages = append(messages, amqp.Publishing{MessageId: fmt.Sprint(id), Headers: amqp.Table{"outbox-partition-key": "k"}, DeliveryMode: amqp.Persistent})
	}
	return messages
}

func (q *queue) consume(a *inboxtest.App) (stop func()) {
	return inboxtest.Go(q.t, func(ctx context.Context) error { return amqpinbox.Consume(ctx, a.Inbox, q.Config) })
}

func TestMessagesAreAcknowledgedOnlyAfterTheCommit(t *testing.T) {
	t.Parallel()
	q, a := newQueue(t), inboxtest.New(t, testdb.New(t, testdb.SQLite))
	fetched := make(chan string, 10)
	q.Adjust = func(_ amqp.Delivery, m *inbox.Message) { fetched <- m.ID }
	q.put(amqp.Publishing{MessageId: "m", ContentType: "text/plain", Body: []byte("body"), Headers: amqp.Table{
		"outbox-id": "1", "number": int32(7), "bytes": []byte{0xff}, "table": amqp.Table{"a": true}, "void": nil,
	}})
	allow, stop := a.Refuse(), q.consume(a)
	fixture.Receive(t, fetched)
	stop()
	allow()

	a.Start()
	stop = q.consume(a)
	assert.Equal(t, inbox.Message{ID: "1", Payload: []byte("body"), Headers: map[string]string{
		"outbox-id": "1", "number": "7", "bytes": "\xff", "table": `{"a":true}`, "void": "", "content-type": "text/plain",
	}}, a.Next())
	assert.Equal(t, "1", fixture.Receive(t, fetched))
	stop()

	q.put(numbered(2, 1)...)
	q.consume(a)
	assert.Equal(t, "2", fixture.Receive(t, fetched), "the stored message must not come again")
}

func TestALostConnectionIsMadeAgainAndOrderKept(t *testing.T) {
	t.Parallel()
	q, a := newQueue(t), inboxtest.New(t, testdb.New(t, testdb.SQLite))
	address, err := url.Parse(q.URL)
	require.NoError(t, err)
	proxy := faultproxy.New(t, address.Host)
	address.Host = proxy.Addr()
	q.URL, q.BatchSize = address.String(), 10
	q.Connection.Dial, q.Connection.Recovery = amqp.DefaultDial(fixture.Patience), &amqp.Recovery{}
	a.Start()
	q.consume(a)
	for first := 0; first < 600; first += 200 {
		q.put(numbered(first, 200)...)
		for id := first; id < first+200; id++ {
			require.Equal(t, fmt.Sprint(id), a.Next().ID)
			if id == first+5 {
				proxy.CutAll()
			}
		}
	}
}

func TestBadSettingsAreRefused(t *testing.T) {
	t.Parallel()
	q, a := newQueue(t), inboxtest.New(t, testdb.New(t, testdb.SQLite))
	for want, cfg := range map[string]amqpinbox.Config{
		"needs an inbox, a Queue": {URL: q.URL},
		"URL is not":              {URL: "amqp://user:secret@%", Queue: q.Queue},
		"NOT_FOUND":               {URL: q.URL, Queue: q.Queue + "-missing"},
	} {
		err := amqpinbox.Consume(t.Context(), a.Inbox, cfg)
		require.ErrorContains(t, err, want)
		assert.NotContains(t, err.Error(), "secret")
	}
}

// Run the benchmarks with -benchtime 50000x.
func BenchmarkInbox(b *testing.B) {
	inboxtest.Benchmark(b, func(b *testing.B) func(context.Context, *inbox.Inbox) error {
		q := newQueue(b)
		q.put(numbered(0, b.N)...)
		return func(ctx context.Context, in *inbox.Inbox) error { return amqpinbox.Consume(ctx, in, q.Config) }
	})
}

func BenchmarkOnlyAcknowledging(b *testing.B) {
	q := newQueue(b)
	q.put(numbered(0, b.N)...)
	require.NoError(b, q.channel.Qos(2000, 0, false))
	b.ResetTimer()
	deliveries, err := q.channel.Consume(q.Queue, "", false, false, false, false, nil)
	require.NoError(b, err)
	for range b.N {
		require.NoError(b, (<-deliveries).Ack(false))
	}
}
