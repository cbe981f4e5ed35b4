package kafkasink_test

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/jetoutbox/outbox/jetoutbox/sinks/internal/sinktest"
	"github.com/jetoutbox/outbox/jetoutbox/sinks/kafkasink"
)

// swallow makes the cluster read requests of one kind and never answer. It calls
// seen for each.
func swallow(cluster *kfake.Cluster, key kmsg.Key, seen func()) {
	cluster.ControlKey(key.Int16(), func(kmsg.Request) (kmsg.Response, error, bool) {
		cluster.KeepControl()
		seen()
		return nil, nil, true
	})
}

func TestDeadBrokerIsAnOutage(t *testing.T) {
	t.Parallel()
	cluster := start(t, 1)
	sink, batch := open(t, cluster, kafkasink.Config{Timeout: 2 * time.Second, Concurrency: 1}), sinktest.Batch("a:1 b:1")
	require.NoError(t, sink.Publish(t.Context(), batch))
	cluster.Close()

	err := sink.Publish(t.Context(), batch)
	assert.Equal(t, "outage", sinktest.Fates(batch, err))
	err = sink.Publish(t.Context(), batch)
	assert.Equal(t, "outage", sinktest.Fates(batch, err))
	assert.ErrorContains(t, err, "unable to dial")
}

func TestSilentBrokerIsGivenUpOn(t *testing.T) {
	t.Parallel()
	for _, key := range []kmsg.Key{kmsg.ApiVersions, kmsg.InitProducerID, kmsg.Produce} {
		// With the client's own timeouts out of reach, only the sink can end the wait.
		patient, batch := kgo.RequestTimeoutOverhead(15*time.Minute), sinktest.Batch("a:1 a:2")
		t.Run(key.Name()+" until the timeout", func(t *testing.T) {
			t.Parallel()
			cluster := start(t, 1)
			swallow(cluster, key, func() {})
			err := open(t, cluster, kafkasink.Config{Timeout: 300 * time.Millisecond}, patient).Publish(t.Context(), batch)
			assert.Equal(t, "outage", sinktest.Fates(batch, err))
			assert.ErrorIs(t, err, context.DeadlineExceeded)
		})
		t.Run(key.Name()+" until cancelled", func(t *testing.T) {
			t.Parallel()
			cluster := start(t, 1)
			ctx, cancel := context.WithCancel(t.Context())
			swallow(cluster, key, cancel)
			err := open(t, cluster, kafkasink.Config{Timeout: time.Hour}, patient).Publish(ctx, batch)
			assert.ErrorIs(t, err, context.Canceled)
		})
	}
}

func TestDeliveryResumesAfterAnOutageWithNothingLeftOver(t *testing.T) {
	t.Parallel()
	for _, code := range []*kerr.Error{kerr.NotEnoughReplicas, kerr.TopicAuthorizationFailed} {
		cluster := start(t, 1)
		sink := open(t, cluster, kafkasink.Config{Timeout: 2 * time.Second, Concurrency: 1})
		fault := cluster.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Produce}, Count: -1, Err: code})
		batch := sinktest.Batch("a:1 a:2")
		assert.Equal(t, "outage", sinktest.Fates(batch, sink.Publish(t.Context(), batch)))

		fault.Remove()
		require.NoError(t, sink.Publish(t.Context(), batch))
		assert.Equal(t, "a:1 a:2", ids(written(t, cluster)))
	}
}

func TestMissingTopicIsAnOutageThatSaysSo(t *testing.T) {
	t.Parallel()
	cluster := start(t, 1)
	require.NoError(t, cluster.DeleteTopic(topic))
	sink, batch := open(t, cluster, kafkasink.Config{Concurrency: 1}), sinktest.Batch("a:1")
	err := sink.Publish(t.Context(), batch)
	assert.Equal(t, "outage", sinktest.Fates(batch, err))
	assert.ErrorIs(t, err, kerr.UnknownTopicOrPartition)

	require.NoError(t, cluster.CreateTopic(topic, 1, nil))
	assert.NoError(t, sink.Publish(t.Context(), batch))
}

func TestTLSVerifiesTheBroker(t *testing.T) {
	t.Parallel()
	donor := httptest.NewTLSServer(nil) // for its certificate
	defer donor.Close()
	cluster := start(t, 1, kfake.NumBrokers(1), kfake.TLS(&tls.Config{Certificates: donor.TLS.Certificates}))
	batch := sinktest.Batch("a:1")
	assert.ErrorContains(t, open(t, cluster, kafkasink.Config{TLS: true}).Publish(t.Context(), batch), "certificate")

	roots := x509.NewCertPool()
	roots.AddCert(donor.Certificate())
	assert.NoError(t, open(t, cluster, kafkasink.Config{TLS: true}, kgo.DialTLSConfig(&tls.Config{RootCAs: roots})).Publish(t.Context(), batch))
}

func TestClosedSinkRefuses(t *testing.T) {
	t.Parallel()
	sink := open(t, start(t, 1), kafkasink.Config{})
	require.NoError(t, sink.Close())
	assert.ErrorContains(t, sink.Publish(t.Context(), sinktest.Batch("a:1")), "closed")
}
