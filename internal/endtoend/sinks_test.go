package endtoend_test

import (
	"context"
	"crypto/rand"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"sync"
	"testing"

	"github.com/ThreeDotsLabs/watermill"
	"github.com/ThreeDotsLabs/watermill-amqp/v3/pkg/amqp"
	amqp091 "github.com/rabbitmq/amqp091-go"
	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/jetoutbox/outbox/internal/fixture"
	"github.com/jetoutbox/outbox/internal/testdb"
	"github.com/jetoutbox/outbox/jetoutbox"
	"github.com/jetoutbox/outbox/jetoutbox/sinks/watermillsink"
	"github.com/jetoutbox/outbox/jetoutbox/sinks/webhooksink"
)

const sent = 60

// publishThrough delivers numbered events of four keys, and returns each key's
// payloads. The key is also the aggregate id.
func publishThrough(t *testing.T, d *testdb.Database, sink jetoutbox.Sink) map[string][]string {
	app := fixture.New(t, d, jetoutbox.Config{Backoff: fixture.NoBackoff})
	channel, err := jetoutbox.NewChannel(t.Context(), app.Outbox, "", jetoutbox.ChannelConfig{Sink: sink})
	require.NoError(t, err)
	stop := app.Start()
	defer stop()
	want := map[string][]string{}
	for n := range sent {
		key := "key" + strconv.Itoa(n%4)
		want[key] = append(want[key], strconv.Itoa(n))
		app.Commit(func(ctx context.Context) error {
			return channel.Append(ctx, jetoutbox.Event{Type: "counted", AggregateID: key, PartitionKey: key, Payload: n})
		})
	}
	app.AwaitCount(jetoutbox.Filter{}, 0)
	return want
}

func TestWebhooksArriveSignedAndInOrderThroughRefusalsAndOutages(t *testing.T) {
	t.Parallel()
	const secret = "whsec_ZXhhbXBsZSBvbmx5LCBub3QgYSBzZWNyZXQ="
	verifier, err := standardwebhooks.NewWebhook(secret)
	require.NoError(t, err)
	testdb.Each(t, func(t *testing.T, d *testdb.Database) {
		var mu sync.Mutex
		got := map[string][]string{}
		failOnce := map[string]int{"7": http.StatusBadRequest, "22": http.StatusServiceUnavailable, "41": http.StatusInternalServerError}
		receiver := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			body, err := io.ReadAll(r.Body)
			assert.NoError(t, err)
			assert.NoError(t, verifier.Verify(body, r.Header))
			mu.Lock()
			defer mu.Unlock()
			if status := failOnce[string(body)]; status != 0 {
				delete(failOnce, string(body))
				w.WriteHeader(status)
				return
			}
			key := r.Header.Get(webhooksink.HeaderAggregateID)
			got[key] = append(got[key], string(body))
		}))
		t.Cleanup(receiver.Close)
		sink, err := webhooksink.New(webhooksink.Config{URL: receiver.URL, Secret: secret})
		require.NoError(t, err)
		t.Cleanup(func() { sink.Close() })

		want := publishThrough(t, d, sink)
		mu.Lock()
		defer mu.Unlock()
		assert.Equal(t, want, got)
		assert.Empty(t, failOnce)
	})
}

func TestEventsReachRabbitMQInOrder(t *testing.T) {
	t.Parallel()
	testdb.Each(t, func(t *testing.T, d *testdb.Database) {
		url, queue := testdb.RabbitMQ(t), "jetoutbox-"+rand.Text()
		conn, err := amqp091.Dial(url)
		require.NoError(t, err)
		t.Cleanup(func() { conn.Close() }) // which deletes the exclusive queue
		channel, err := conn.Channel()
		require.NoError(t, err)
		_, err = channel.QueueDeclare(queue, false, false, true, false, nil)
		require.NoError(t, err)
		deliveries, err := channel.Consume(queue, "", true, false, false, false, nil)
		require.NoError(t, err)

		cfg := amqp.NewDurableQueueConfig(url)
		cfg.Publish.ConfirmDelivery = true
		publisher, err := amqp.NewPublisher(cfg, watermill.NopLogger{})
		require.NoError(t, err)
		t.Cleanup(func() { publisher.Close() })
		sink, err := watermillsink.New(publisher, watermillsink.Config{Topic: queue})
		require.NoError(t, err)

		want, got := publishThrough(t, d, sink), map[string][]string{}
		for range sent {
			delivery := fixture.Receive(t, deliveries)
			key, _ := delivery.Headers[watermillsink.HeaderPartitionKey].(string)
			got[key] = append(got[key], string(delivery.Body))
		}
		assert.Equal(t, want, got)
	})
}
