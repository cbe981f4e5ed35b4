package kafkasink_test

import (
	"context"
	"crypto/rand"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/jetoutbox/outbox/jetoutbox"
	"github.com/jetoutbox/outbox/jetoutbox/sinks/internal/sinktest"
	"github.com/jetoutbox/outbox/jetoutbox/sinks/kafkasink"
)

const topic = "events"

func start(t *testing.T, partitions int32, opts ...kfake.Opt) *kfake.Cluster {
	t.Helper()
	cluster, err := kfake.NewCluster(append(opts, kfake.SeedTopics(partitions, topic))...)
	require.NoError(t, err)
	t.Cleanup(cluster.Close)
	return cluster
}

func open(t *testing.T, cluster *kfake.Cluster, cfg kafkasink.Config, opts ...kgo.Opt) *kafkasink.Sink {
	t.Helper()
	cfg.Brokers, cfg.Topic = cluster.ListenAddrs(), topic
	sink, err := kafkasink.New(cfg, opts...)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, sink.Close()) })
	return sink
}

// written returns all that the topic holds.
func written(t *testing.T, cluster *kfake.Cluster) (records []*kgo.Record) {
	t.Helper()
	var total int
	for _, p := range cluster.PartitionInfos(topic) {
		total += int(p.HighWatermark)
	}
	client, err := kgo.NewClient(kgo.SeedBrokers(cluster.ListenAddrs()...), kgo.ConsumeTopics(topic))
	require.NoError(t, err)
	defer client.Close()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	for len(records) < total {
		fetches := client.PollFetches(ctx)
		require.NoError(t, fetches.Err())
		records = append(records, fetches.Records()...)
	}
	return records
}

func headersOf(r *kgo.Record) map[string]string {
	headers := map[string]string{}
	for _, h := range r.Headers {
		headers[h.Key] = string(h.Value)
	}
	return headers
}

func ids(records []*kgo.Record) string {
	var ids []string
	for _, r := range records {
		ids = append(ids, headersOf(r)[kafkasink.HeaderID])
	}
	return strings.Join(ids, " ")
}

func noise(n int) []byte {
	b := make([]byte, n)
	_, _ = rand.Read(b)
	return b
}

func TestRecordArrivesWithKeyAndHeaders(t *testing.T) {
	t.Parallel()
	cluster := start(t, 1)
	weak := cluster.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Produce}, Count: -1, When: func(req kmsg.Request) bool {
		produce, _ := req.(*kmsg.ProduceRequest)
		var batch kmsg.RecordBatch
		return batch.ReadFrom(produce.Topics[0].Partitions[0].Records) != nil || batch.ProducerID < 0 || produce.Acks != -1
	}})
	sink := open(t, cluster, kafkasink.Config{CloudEventsSource: "/shop"}, kgo.RequiredAcks(kgo.NoAck()))
	require.NoError(t, sink.Publish(t.Context(), []jetoutbox.Record{
		{
			ID: "1", Type: "paid", AggregateID: "order 7", PartitionKey: "k\x00", Payload: []byte{0, 255},
			Headers: map[string]string{"note": "a\r\nb"}, CreatedAt: time.Unix(0, 0),
		},
		{ID: "2", Type: "bare"},
	}))
	assert.Zero(t, weak.Hits(), "every write is idempotent and waits for all replicas")

	got := written(t, cluster)
	require.Len(t, got, 2)
	assert.Equal(t, "k\x00", string(got[0].Key))
	assert.Equal(t, []byte{0, 255}, got[0].Value)
	assert.Equal(t, map[string]string{
		"outbox-id": "1", "outbox-type": "paid", "outbox-aggregate-id": "order 7", "note": "a\r\nb",
		"ce_specversion": "1.0", "ce_id": "1", "ce_source": "/shop", "ce_type": "paid", "ce_subject": "order 7",
		"ce_time": "1970-01-01T00:00:00Z", "content-type": "application/json",
	}, headersOf(got[0]))
	assert.Nil(t, got[1].Key)
	assert.Equal(t, []byte{}, got[1].Value, "not a tombstone")
}

func TestConcurrentBatchesKeepEachKeysOrder(t *testing.T) {
	t.Parallel()
	cluster := start(t, 5)
	sink := open(t, cluster, kafkasink.Config{})
	var publishers sync.WaitGroup
	for p := range 6 {
		publishers.Go(func() {
			for round := range 4 {
				var batch []jetoutbox.Record
				for i := range 250 {
					batch = append(batch, jetoutbox.Record{ID: fmt.Sprint(round*50 + i/5), PartitionKey: fmt.Sprint(p, "/", i%5)})
				}
				assert.NoError(t, sink.Publish(t.Context(), batch))
			}
		})
	}
	publishers.Wait()

	got, next := written(t, cluster), map[string]int{}
	require.Len(t, got, 6000)
	for _, r := range got {
		require.Equal(t, fmt.Sprint(next[string(r.Key)]), headersOf(r)[kafkasink.HeaderID])
		next[string(r.Key)]++
	}
}

func TestOneKeysBatchTakesOneRequest(t *testing.T) {
	t.Parallel()
	cluster := start(t, 3)
	sink := open(t, cluster, kafkasink.Config{Concurrency: 1})
	require.NoError(t, sink.Publish(t.Context(), sinktest.Batch("a:0")))
	requests := cluster.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Produce}, Count: -1, Observe: true})
	require.NoError(t, sink.Publish(t.Context(), sinktest.Batch(strings.Repeat("a:1 ", 250))))
	assert.EqualValues(t, 1, requests.Hits())
}

func TestFailedRecordLetsNoLaterOneOfItsKeyThrough(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		spoil func(*jetoutbox.Record)
		fate  string
	}{
		"too large for the sink":   {func(r *jetoutbox.Record) { r.Payload = noise(1 << 20) }, "dead"},
		"too large for the broker": {func(r *jetoutbox.Record) { r.Payload = noise(20_000) }, "failed"},
		"forged header":            {func(r *jetoutbox.Record) { r.Headers = map[string]string{"outbox-id": "x"} }, "dead"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			cluster := start(t, 1, kfake.BrokerConfigs(map[string]string{"message.max.bytes": "10000"}))
			batch := sinktest.Batch("c:1 c:2 a:1 b:1 a:2 b:2 a:3 :1 b:3")
			c.spoil(&batch[0])
			c.spoil(&batch[4])
			err := open(t, cluster, kafkasink.Config{}).Publish(t.Context(), batch)
			assert.Equal(t, c.fate+" held ok ok "+c.fate+" ok held ok ok", sinktest.Fates(batch, err))
			assert.Equal(t, "a:1 b:1 b:2 :1 b:3", ids(written(t, cluster)))
		})
	}
}

func TestRefusedWriteTakesThoseInFlightBehindItAlong(t *testing.T) {
	t.Parallel()
	cluster := start(t, 1, kfake.BrokerConfigs(map[string]string{"message.max.bytes": "10000"}))
	sink := open(t, cluster, kafkasink.Config{MaxMessageBytes: 12_000, Concurrency: 1})
	require.NoError(t, sink.Publish(t.Context(), sinktest.Batch("a:1 a:2")))
	batch := sinktest.Batch("a:3 a:4 a:5 a:6 b:1")
	for i, size := range []int{7000, 11_000, 7000, 7000, 7000} { // no two share a Kafka batch
		batch[i].Payload = noise(size)
	}
	assert.Equal(t, "ok failed held held ok", sinktest.Fates(batch, sink.Publish(t.Context(), batch)))
	assert.Equal(t, "a:1 a:2 a:3 b:1", ids(written(t, cluster)))
}

func TestSizeCheckIsNeverLaxerThanTheClients(t *testing.T) {
	t.Parallel()
	sink := open(t, start(t, 1), kafkasink.Config{MaxMessageBytes: 1024, Concurrency: 1})
	fates := map[string]bool{}
	for size := 800; size <= 1024; size++ {
		batch := []jetoutbox.Record{{PartitionKey: "k", Payload: noise(size)}}
		fates[sinktest.Fates(batch, sink.Publish(t.Context(), batch))] = true
	}
	assert.Equal(t, map[string]bool{"ok": true, "dead": true}, fates)
}

func TestConfigIsValidated(t *testing.T) {
	t.Parallel()
	brokers := start(t, 1).ListenAddrs()
	for want, cfg := range map[string]kafkasink.Config{
		"set Brokers":       {Topic: topic},
		"by itself":         {Brokers: []string{brokers[0] + "," + brokers[0]}, Topic: topic},
		"no scheme":         {Brokers: []string{"PLAINTEXT://" + brokers[0]}, Topic: topic},
		"Timeout is 10ns":   {Brokers: brokers, Topic: topic, Timeout: 10},
		"set Topic":         {Brokers: brokers, Topic: "a b"},
		"negative":          {Brokers: brokers, Topic: topic, Timeout: -1},
		"together":          {Brokers: brokers, Topic: topic, Password: "p"},
		"SCRAM-SHA-512":     {Brokers: brokers, Topic: topic, SASLMechanism: "x", Username: "u", Password: "p"},
		"CloudEventsSource": {Brokers: brokers, Topic: topic, CloudEventsSource: "%"},
		"batch bytes":       {Brokers: brokers, Topic: topic, MaxMessageBytes: 1},
	} {
		_, err := kafkasink.New(cfg)
		assert.ErrorContains(t, err, want)
	}
	for _, opt := range []kgo.Opt{kgo.DisableIdempotentWrite(), kgo.TransactionalID("t")} {
		_, err := kafkasink.New(kafkasink.Config{Brokers: brokers, Topic: topic}, opt)
		assert.ErrorContains(t, err, "idempotent")
	}
}

func TestSASL(t *testing.T) {
	t.Parallel()
	for _, mechanism := range []string{"PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"} {
		cluster := start(t, 1, kfake.NumBrokers(1), kfake.EnableSASL(), kfake.Superuser(mechanism, "shop", "right"))
		cfg, batch := kafkasink.Config{SASLMechanism: mechanism, Username: "shop", Password: "right"}, sinktest.Batch("a:1")
		require.NoError(t, open(t, cluster, cfg).Publish(t.Context(), batch))

		cfg.Password = "hunter2"
		err := open(t, cluster, cfg).Publish(t.Context(), batch)
		require.Equal(t, "outage", sinktest.Fates(batch, err))
		assert.NotContains(t, err.Error(), "hunter2")
	}
}

func TestFailingPartitionSnoozesOnlyItsRecords(t *testing.T) {
	t.Parallel()
	cluster := start(t, 2)
	byKey := kgo.BasicConsistentPartitioner(func(string) func(*kgo.Record, int) int {
		return func(r *kgo.Record, _ int) int { return int(r.Key[0] - 'a') }
	})
	sink := open(t, cluster, kafkasink.Config{}, kgo.RecordPartitioner(byKey))
	cluster.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Produce}, Partitions: []int32{1}, Count: -1, Err: kerr.UnknownServerError})
	batch := sinktest.Batch("a:1 b:1 a:2 b:2")
	assert.Equal(t, "ok snoozed+1s ok snoozed+1s", sinktest.Fates(batch, sink.Publish(t.Context(), batch)))
	assert.Equal(t, "a:1 a:2", ids(written(t, cluster)))
}
