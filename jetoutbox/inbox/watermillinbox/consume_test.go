package watermillinbox_test

import (
	"context"
	"crypto/rand"
	"fmt"
	"testing"

	"github.com/ThreeDotsLabs/watermill"
	"github.com/ThreeDotsLabs/watermill-amqp/v3/pkg/amqp"
	"github.com/ThreeDotsLabs/watermill/message"
	"github.com/ThreeDotsLabs/watermill/pubsub/gochannel"
	amqp091 "github.com/rabbitmq/amqp091-go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/jetoutbox/outbox/internal/fixture"
	"github.com/jetoutbox/outbox/internal/testdb"
	"github.com/jetoutbox/outbox/jetoutbox"
	"github.com/jetoutbox/outbox/jetoutbox/inbox"
	"github.com/jetoutbox/outbox/jetoutbox/inbox/internal/inboxtest"
	"github.com/jetoutbox/outbox/jetoutbox/inbox/watermillinbox"
	"github.com/jetoutbox/outbox/jetoutbox/sinks/watermillsink"
)

func TestAnOutboxsRecordsSurviveAStopAndAnOutageOnTheWayThroughRabbitMQ(t *testing.T) {
	t.Parallel()
	settings, topic := amqp.NewDurableQueueConfig(testdb.RabbitMQ(t)), "jetoutbox-"+rand.Text()
	settings.Queue.Arguments = amqp091.Table{"x-expires": int32(120_000)}
	settings.Publish.ConfirmDelivery = true
	publisher, err := amqp.NewPublisher(settings, watermill.NopLogger{})
	require.NoError(t, err)
	t.Cleanup(func() { publisher.Close() })
	subscriber, err := amqp.NewSubscriber(settings, watermill.NopLogger{})
	require.NoError(t, err)
	t.Cleanup(func() { subscriber.Close() })
	require.NoError(t, subscriber.SubscribeInitialize(topic))
	sink, err := watermillsink.New(publisher, watermillsink.Config{Topic: topic})
	require.NoError(t, err)
	require.NoError(t, sink.Publish(t.Context(), []jetoutbox.Record{{ID: "1", PartitionKey: "k", Payload: []byte("one")}}))

	a := inboxtest.New(t, testdb.New(t, testdb.SQLite))
	fetched := make(chan string, 100)
	cfg := watermillinbox.Config{Topic: topic, Adjust: func(m *message.Message, _ *inbox.Message) { fetched <- m.UUID }}
	consume := func(ctx context.Context) error { return watermillinbox.Consume(ctx, a.Inbox, subscriber, cfg) }
	allow, stop := a.Refuse(), inboxtest.Go(t, consume)
	fixture.Receive(t, fetched)
	stop()
	inboxtest.Go(t, consume)
	fixture.Receive(t, fetched)
	allow()
	a.Start()
	m := a.Next()
	assert.Equal(t, []string{"1", "k", "one"}, []string{m.ID, m.Key, string(m.Payload)})

	// The subscriber hands over the next only once the first is acknowledged.
	require.NoError(t, sink.Publish(t.Context(), []jetoutbox.Record{{ID: "1", PartitionKey: "k"}, {ID: "2", PartitionKey: "k"}}))
	assert.Equal(t, "2", a.Next().ID)
}

func TestSeveralSubscriptionsStoreEachMessageOnceUntilTheSubscriberCloses(t *testing.T) {
	t.Parallel()
	a := inboxtest.New(t, testdb.New(t, testdb.SQLite))
	broker := gochannel.NewGoChannel(gochannel.Config{Persistent: true}, watermill.NopLogger{})
	for id := range 30 {
		require.NoError(t, broker.Publish("topic", message.NewMessage(fmt.Sprint(id), nil)))
	}
	cfg, done := watermillinbox.Config{Topic: "topic", Subscriptions: 4}, make(chan error, 1)
	go func() { done <- watermillinbox.Consume(t.Context(), a.Inbox, broker, cfg) }()
	a.AwaitCount(jetoutbox.Filter{}, 30)
	require.NoError(t, broker.Close())
	require.ErrorIs(t, fixture.Receive(t, done), inbox.ErrClosed)
	assert.Equal(t, 30, a.MustDrain().Succeeded)

	assert.ErrorContains(t, watermillinbox.Consume(t.Context(), a.Inbox, broker, cfg), "subscribing to topic")
	assert.ErrorContains(t, watermillinbox.Consume(t.Context(), a.Inbox, broker, watermillinbox.Config{}), "a Topic")
}

// connecting is a subscriber whose broker never answers.
type connecting struct {
	message.Subscriber
	entered chan struct{}
}

func (c connecting) Subscribe(ctx context.Context, _ string) (<-chan *message.Message, error) {
	close(c.entered)
	<-ctx.Done()
	return nil, ctx.Err()
}

func TestAStopReachesASubscriberThatIsStillConnecting(t *testing.T) {
	t.Parallel()
	a, subscriber := inboxtest.New(t, testdb.New(t, testdb.SQLite)), connecting{entered: make(chan struct{})}
	ctx, stop := context.WithCancel(t.Context())
	done := make(chan error, 1)
	go func() {
		done <- watermillinbox.Consume(ctx, a.Inbox, subscriber, watermillinbox.Config{Topic: "topic"})
	}()
	fixture.Receive(t, subscriber.entered)
	stop()
	assert.NoError(t, fixture.Receive(t, done))
}
