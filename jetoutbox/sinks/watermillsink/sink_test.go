package watermillsink_test

import (
	"context"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/ThreeDotsLabs/watermill-amqp/v3/pkg/amqp"
	"github.com/ThreeDotsLabs/watermill/message"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/jetoutbox/outbox/jetoutbox/sinks/internal/sinktest"
	"github.com/jetoutbox/outbox/jetoutbox/sinks/watermillsink"
)

type publisherFunc func()

func (f publisherFunc) Publish(string, ...*message.Message) error { f(); return nil }
func (publisherFunc) Close() error                                { return nil }

func TestHungPublisherIsAnOutageAndPilesNothingUp(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		var calls atomic.Int32
		release := make(chan struct{})
		sink, err := watermillsink.New(publisherFunc(func() { calls.Add(1); <-release }), watermillsink.Config{Topic: "t", Concurrency: 2})
		require.NoError(t, err)
		batch := sinktest.Batch("a:1 b:1 c:1")
		for range 3 {
			err := sink.Publish(t.Context(), batch)
			assert.Equal(t, "outage", sinktest.Fates(batch, err))
			assert.ErrorIs(t, err, context.DeadlineExceeded)
		}
		assert.EqualValues(t, 2, calls.Load())

		close(release)
		assert.NoError(t, sink.Publish(t.Context(), batch))
	})
}

func TestPanickingPublisherIsAnError(t *testing.T) {
	t.Parallel()
	sink, err := watermillsink.New(publisherFunc(func() { panic("boom") }), watermillsink.Config{Topic: "t"})
	require.NoError(t, err)
	assert.ErrorContains(t, sink.Publish(t.Context(), sinktest.Batch("a:1")), "panicked: boom")
}

func TestConfigIsValidated(t *testing.T) {
	t.Parallel()
	_, err := watermillsink.New(nil, watermillsink.Config{Topic: "t"})
	assert.ErrorContains(t, err, "publisher is nil")
	_, err = watermillsink.New(publisherFunc(nil), watermillsink.Config{})
	assert.ErrorContains(t, err, "set Topic")
	_, err = watermillsink.New(publisherFunc(nil), watermillsink.Config{Topic: "t", Timeout: -1})
	assert.ErrorContains(t, err, "negative")
	_, err = watermillsink.New(publisherFunc(nil), watermillsink.Config{Topic: "t", Timeout: 15})
	assert.ErrorContains(t, err, "Timeout is 15ns")
}

func TestAnAMQPPublisherThatDoesNotWaitForTheBrokerIsRefused(t *testing.T) {
	t.Parallel()
	_, err := watermillsink.New(&amqp.Publisher{}, watermillsink.Config{Topic: "t"})
	assert.ErrorContains(t, err, "set Publish.ConfirmDelivery")
}
