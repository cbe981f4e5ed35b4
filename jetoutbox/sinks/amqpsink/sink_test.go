package amqpsink_test

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/jetoutbox/outbox/internal/fixture"
	"github.com/jetoutbox/outbox/internal/testdb"
	"github.com/jetoutbox/outbox/jetoutbox"
	"github.com/jetoutbox/outbox/jetoutbox/inbox"
	"github.com/jetoutbox/outbox/jetoutbox/inbox/amqpinbox"
	"github.com/jetoutbox/outbox/jetoutbox/sinks/amqpsink"
	"github.com/jetoutbox/outbox/jetoutbox/sinks/internal/sinktest"
	"github.com/jetoutbox/outbox/txctx"
)

// rabbit is the settings for a queue of the test's own, which does not exist yet.
type rabbit struct {
	amqpsink.Config
	t       *testing.T
	channel *amqp.Channel
}

func newRabbit(t *testing.T) *rabbit {
	t.Helper()
	r := &rabbit{t: t, Config: amqpsink.Config{URL: testdb.RabbitMQ(t), RoutingKey: "jetoutbox-" + rand.Text(), Concurrency: 1}}
	conn, err := amqp.Dial(r.URL)
	require.NoError(t, err)
	t.Cleanup(func() { conn.Close() })
	r.channel, err = conn.Channel()
	require.NoError(t, err)
	return r
}

func (r *rabbit) declare(args amqp.Table) *rabbit {
	r.t.Helper()
	_, err := r.channel.QueueDeclare(r.RoutingKey, true, false, false, false, args)
	require.NoError(r.t, err)
	r.t.Cleanup(func() { _, _ = r.channel.QueueDelete(r.RoutingKey, false, false, false) })
	return r
}

func (r *rabbit) sink() *amqpsink.Sink {
	r.t.Helper()
	sink, err := amqpsink.New(r.Config)
	require.NoError(r.t, err)
	r.t.Cleanup(func() { sink.Close() })
	return sink
}

func (r *rabbit) fates(sink *amqpsink.Sink, batch []jetoutbox.Record) string {
	return sinktest.Fates(batch, sink.Publish(r.t.Context(), batch))
}

// drain takes all that the queue holds.
func (r *rabbit) drain() (got []amqp.Delivery) {
	r.t.Helper()
	for {
		d, ok, err := r.channel.Get(r.RoutingKey, true)
		if require.NoError(r.t, err); !ok {
			return got
		}
		got = append(got, d)
	}
}

// drainIDs sorts them, since different keys arrive in any order.
func (r *rabbit) drainIDs() (ids []string) {
	for _, d := range r.drain() {
		ids = append(ids, d.MessageId)
	}
	slices.Sort(ids)
	return ids
}

func TestRecordsArrivePersistentAndInEachKeysOrder(t *testing.T) {
	t.Parallel()
	r := newRabbit(t).declare(nil)
	r.ContentType, r.Concurrency = "application/json", 0
	sink, created := r.sink(), time.Unix(1_700_000_000, 0)
	var batch []jetoutbox.Record
	for i := range 200 {
		batch = append(batch, jetoutbox.Record{
			ID: fmt.Sprint(i), Type: "paid", AggregateID: "é", PartitionKey: fmt.Sprint(i % 10), CreatedAt: created,
			Headers: map[string]string{"note": "a\r\n\xff"}, Payload: []byte{0, 255, byte(i)},
		})
	}
	require.NoError(t, sink.Publish(t.Context(), batch))

	got, seen := r.drain(), map[int]int{}
	require.Len(t, got, len(batch))
	for _, d := range got {
		key := int(d.Body[2]) % 10
		want := batch[seen[key]*10+key]
		seen[key]++
		require.Equal(t, []any{want.Payload, want.ID, amqp.Persistent, "application/json", created},
			[]any{d.Body, d.MessageId, d.DeliveryMode, d.ContentType, d.Timestamp})
		require.Equal(t, amqp.Table{
			"outbox-id": want.ID, "outbox-type": "paid", "outbox-aggregate-id": "é", "outbox-partition-key": want.PartitionKey, "note": "a\r\n\xff",
		}, d.Headers)
	}
	require.NoError(t, sink.Close())
	assert.ErrorContains(t, sink.Publish(t.Context(), batch), "amqpsink: the sink is closed")
}

func TestNothingIsDeliveredUntilAQueueIsBound(t *testing.T) {
	t.Parallel()
	r := newRabbit(t)
	sink := r.sink()
	var words strings.Builder
	for i := range 1500 { // more than may be in flight
		fmt.Fprintf(&words, ":%d ", i)
	}
	for _, batch := range []string{"a:1", "a:1 a:2 b:1", words.String()} {
		err := sink.Publish(t.Context(), sinktest.Batch(batch))
		require.ErrorContains(t, err, "no queue is bound")
		assert.Equal(t, "outage", sinktest.Fates(nil, err))
	}
	r.declare(nil)
	assert.Equal(t, "ok ok ok", r.fates(sink, sinktest.Batch("a:1 a:2 b:1")))
	assert.Equal(t, []string{"a:1", "a:2", "b:1"}, r.drainIDs())
}

func TestARecordThatAloneHasNoQueueStopsOnlyItsKey(t *testing.T) {
	t.Parallel()
	r := newRabbit(t).declare(nil)
	r.Exchange = "amq.headers"
	require.NoError(t, r.channel.QueueBind(r.RoutingKey, "", r.Exchange, false, amqp.Table{amqpsink.HeaderType: r.RoutingKey}))
	batch := sinktest.Batch("a:1 a:2 a:3 b:1 b:2")
	for _, i := range []int{0, 2, 3, 4} {
		batch[i].Type = r.RoutingKey
	}
	assert.Equal(t, "ok failed held ok ok", r.fates(r.sink(), batch))
	assert.Equal(t, []string{"a:1", "b:1", "b:2"}, r.drainIDs())
}

func TestAFullQueueChargesNobody(t *testing.T) {
	t.Parallel()
	r := newRabbit(t).declare(amqp.Table{"x-max-length": 1, "x-overflow": "reject-publish"})
	sink, batch := r.sink(), sinktest.Batch("a:1 a:2 a:3")
	assert.Equal(t, "ok snoozed+1s snoozed+1s", r.fates(sink, batch))
	assert.Equal(t, "outage", r.fates(sink, batch[1:]))
	assert.Equal(t, []string{"a:1"}, r.drainIDs())
}

func TestARecordThatAMQPCannotCarryFailsAlone(t *testing.T) {
	t.Parallel()
	r := newRabbit(t).declare(nil)
	sink, long := r.sink(), strings.Repeat("n", 256)
	for name, value := range map[string]string{long: "v", "huge": strings.Repeat("v", 200_000), "Content-Type": long, "CC": "q", "BCC": "q"} {
		batch := sinktest.Batch("a:1 a:2 a:3 b:1")
		batch[1].Headers = map[string]string{name: value}
		assert.Equal(t, "ok dead held ok", r.fates(sink, batch), name)
		assert.Equal(t, []string{"a:1", "b:1"}, r.drainIDs(), name)
	}
	assert.Equal(t, "dead ok", r.fates(sink, sinktest.Batch(":"+long+" b:1")))
}

func TestARecordThatTheBrokerRefusesFailsAlone(t *testing.T) {
	t.Parallel()
	r := newRabbit(t).declare(nil)
	sink, batch := r.sink(), sinktest.Batch("a:1 a:2 b:1 b:2 c:1 c:2 c:3 d:1 e:1")
	require.NoError(t, sink.LeaveHeadersToTheBroker(t.Context()))
	batch[0].Headers, batch[5].Headers = map[string]string{"CC": "q"}, map[string]string{"CC": "q"}
	for range 5 {
		assert.Equal(t, "failed held ok ok ok failed held ok ok", r.fates(sink, batch))
		assert.Equal(t, []string{"b:1", "b:2", "c:1", "d:1", "e:1"}, slices.Compact(r.drainIDs()))
	}
}

func TestAnInboxReadsTheRecordsIDAndKey(t *testing.T) {
	t.Parallel()
	r, app := newRabbit(t).declare(nil), fixture.New(t, testdb.New(t, testdb.SQLite), jetoutbox.Config{})
	handled := make(chan inbox.Message, 1)
	in, err := inbox.New(app.Outbox, "orders", func(_ context.Context, _ *txctx.Tx, m inbox.Message) error {
		handled <- m
		return nil
	})
	require.NoError(t, err)
	app.Start()
	var consumer sync.WaitGroup
	t.Cleanup(consumer.Wait)
	consumer.Go(func() {
		assert.NoError(t, amqpinbox.Consume(t.Context(), in, amqpinbox.Config{URL: r.URL, Queue: r.RoutingKey}))
	})

	batch := sinktest.Batch("a:1")
	batch[0].Headers = map[string]string{"Content-Type": "text/plain"}
	require.NoError(t, r.sink().Publish(t.Context(), batch))
	assert.Equal(t, inbox.Message{ID: "a:1", Key: "a", Payload: []byte("{}"), Headers: map[string]string{
		"outbox-id": "a:1", "outbox-type": "test", "outbox-partition-key": "a", "content-type": "text/plain",
	}}, fixture.Receive(t, handled))
}

func TestBadSettingsAreRefusedWithoutThePassword(t *testing.T) {
	t.Parallel()
	const url = "amqp://u:hunter2@broker/"
	refused := func(cfg amqpsink.Config, want string) {
		_, err := amqpsink.New(cfg)
		require.ErrorContains(t, err, want)
		assert.NotContains(t, err.Error(), "hunter2")
	}
	refused(amqpsink.Config{URL: url}, "set RoutingKey")
	refused(amqpsink.Config{URL: url, Exchange: strings.Repeat("x", 256)}, "255 bytes")
	refused(amqpsink.Config{URL: url, Exchange: "x", Concurrency: -1}, "negative")
	refused(amqpsink.Config{URL: url, Exchange: "x", Timeout: 15}, "at least 1ms")
	for _, bad := range []string{
		"", "amqp:u:hunter2@broker", "http://u:hunter2@broker", "amqp://u:hunter2%@broker",
		"amqp://u:1/hunter2@broker", "amqp://u:1?hunter2@broker", "amqp://u:1#hunter2@broker",
	} {
		refused(amqpsink.Config{URL: bad, Exchange: "x"}, "URL is not")
	}
}

func TestABatchThatRepeatsAnIDIsRefused(t *testing.T) {
	t.Parallel()
	r := newRabbit(t).declare(nil)
	assert.ErrorContains(t, r.sink().Publish(t.Context(), []jetoutbox.Record{{ID: "1"}, {ID: "1"}}), `have the ID "1"`)
	assert.Empty(t, r.drain())
}
