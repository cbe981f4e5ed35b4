package watermillsink_test

import (
	"crypto/rand"
	"fmt"
	"strings"
	"testing"

	"github.com/ThreeDotsLabs/watermill"
	"github.com/ThreeDotsLabs/watermill-amqp/v3/pkg/amqp"
	amqp091 "github.com/rabbitmq/amqp091-go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/jetoutbox/outbox/internal/testdb"
	"github.com/jetoutbox/outbox/jetoutbox"
	"github.com/jetoutbox/outbox/jetoutbox/sinks/internal/sinktest"
	"github.com/jetoutbox/outbox/jetoutbox/sinks/watermillsink"
)

// rabbit is a queue of the test's own, and a sink that fills it.
type rabbit struct {
	*watermillsink.Sink
	publisher *amqp.Publisher
	channel   *amqp091.Channel
	queue     string
}

func newRabbit(t *testing.T, concurrency int, queueArgs amqp091.Table) *rabbit {
	t.Helper()
	url, r := testdb.RabbitMQ(t), &rabbit{queue: "jetoutbox-" + rand.Text()}
	conn, err := amqp091.Dial(url)
	require.NoError(t, err)
	t.Cleanup(func() { conn.Close() }) // which deletes the exclusive queue
	r.channel, err = conn.Channel()
	require.NoError(t, err)
	_, err = r.channel.QueueDeclare(r.queue, false, false, true, false, queueArgs)
	require.NoError(t, err)

	cfg := amqp.NewDurableQueueConfig(url)
	cfg.Publish.ConfirmDelivery = true
	r.publisher, err = amqp.NewPublisher(cfg, watermill.NopLogger{})
	require.NoError(t, err)
	t.Cleanup(func() { r.publisher.Close() })
	r.Sink, err = watermillsink.New(r.publisher, watermillsink.Config{Topic: r.queue, Concurrency: concurrency})
	require.NoError(t, err)
	return r
}

// drain takes all that the queue holds.
func (r *rabbit) drain(t *testing.T) (got []amqp091.Delivery) {
	t.Helper()
	for {
		d, ok, err := r.channel.Get(r.queue, true)
		require.NoError(t, err)
		if !ok {
			return got
		}
		got = append(got, d)
	}
}

func (r *rabbit) drainIDs(t *testing.T) string {
	t.Helper()
	var ids []string
	for _, d := range r.drain(t) {
		ids = append(ids, fmt.Sprint(d.Headers[watermillsink.HeaderID]))
	}
	return strings.Join(ids, " ")
}

func TestRecordsReachRabbitMQInEachKeysOrder(t *testing.T) {
	t.Parallel()
	r := newRabbit(t, 0, nil)
	var batch []jetoutbox.Record
	for i := range 200 {
		batch = append(batch, jetoutbox.Record{
			ID: fmt.Sprint(i), Type: "paid", AggregateID: "é", PartitionKey: fmt.Sprint(i % 10),
			Headers: map[string]string{"traceparent": "00"}, Payload: []byte{0, 255, byte(i)},
		})
	}
	require.NoError(t, r.Publish(t.Context(), batch))

	got, seen := r.drain(t), map[int]int{}
	require.Len(t, got, len(batch))
	for _, d := range got {
		key := int(d.Body[2]) % 10
		want := batch[seen[key]*10+key]
		seen[key]++
		require.Equal(t, want.Payload, d.Body)
		require.Equal(t, amqp091.Table{
			amqp.DefaultMessageUUIDHeaderKey: want.ID, "outbox-id": want.ID, "outbox-type": "paid",
			"outbox-aggregate-id": "é", "outbox-partition-key": want.PartitionKey, "traceparent": "00",
		}, d.Headers)
	}
}

func TestBadRecordStopsOnlyItsKey(t *testing.T) {
	t.Parallel()
	r := newRabbit(t, 1, nil)
	for _, c := range []struct{ name, value, fate string }{
		{strings.Repeat("n", 256), "", "dead"},
		{"huge", strings.Repeat("v", 200_000), "dead"},
		{"line", "a\r\nb", "dead"},
		{"binary", "\xff", "dead"},
		{"CC", "other-queue", "failed"}, // RabbitMQ itself refuses this one
	} {
		batch := sinktest.Batch("a:1 a:2 a:3 b:1")
		batch[1].Headers = map[string]string{c.name: c.value}
		assert.Equal(t, "ok "+c.fate+" held ok", sinktest.Fates(batch, r.Publish(t.Context(), batch)), c.name)
		assert.Equal(t, "a:1 b:1", r.drainIDs(t), c.name)
	}
}

func TestFullQueueAndLostConnectionChargeNobody(t *testing.T) {
	t.Parallel()
	r := newRabbit(t, 1, amqp091.Table{"x-max-length": 1, "x-overflow": "reject-publish"})
	batch := sinktest.Batch("a:1 b:1 c:1")
	assert.Equal(t, "ok snoozed+1s snoozed+1s", sinktest.Fates(batch, r.Publish(t.Context(), batch)))
	assert.Equal(t, "outage", sinktest.Fates(batch, r.Publish(t.Context(), batch)))
	assert.Equal(t, "a:1", r.drainIDs(t))

	require.NoError(t, r.publisher.Close())
	assert.Equal(t, "outage", sinktest.Fates(batch, r.Publish(t.Context(), batch)))
}
