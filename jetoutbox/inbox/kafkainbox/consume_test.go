package kafkainbox_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/jetoutbox/outbox/internal/fixture"
	"github.com/jetoutbox/outbox/internal/testdb"
	"github.com/jetoutbox/outbox/jetoutbox"
	"github.com/jetoutbox/outbox/jetoutbox/inbox"
	"github.com/jetoutbox/outbox/jetoutbox/inbox/internal/inboxtest"
	"github.com/jetoutbox/outbox/jetoutbox/inbox/kafkainbox"
)

const topic = "events"

func config(brokers ...string) kafkainbox.Config {
	return kafkainbox.Config{Brokers: brokers, Group: "group", Topics: []string{topic}}
}

// broker returns a cluster's consumer settings, and a function that fills its topic.
func broker(t testing.TB, partitions int32) (kafkainbox.Config, func(...*kgo.Record)) {
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(partitions, topic), kfake.GroupMinSessionTimeout(time.Second))
	require.NoError(t, err)
	t.Cleanup(cluster.Close)
	client, err := kgo.NewClient(kgo.SeedBrokers(cluster.ListenAddrs()...), kgo.DefaultProduceTopic(topic))
	require.NoError(t, err)
	t.Cleanup(client.Close)
	return config(cluster.ListenAddrs()...), func(records ...*kgo.Record) {
		require.NoError(t, client.ProduceSync(t.Context(), records...).FirstErr())
	}
}

func record(id, key int) *kgo.Record {
	return &kgo.Record{Key: fmt.Append(nil, key), Value: fmt.Append(nil, id), Headers: []kgo.RecordHeader{{Key: "outbox-id", Value: fmt.Append(nil, id)}}}
}

func consume(a *inboxtest.App, cfg kafkainbox.Config) (stop func()) {
	return inboxtest.Go(a.T, func(ctx context.Context) error {
		return kafkainbox.Consume(ctx, a.Inbox, cfg, kgo.HeartbeatInterval(100*time.Millisecond), kgo.FetchMaxWait(100*time.Millisecond))
	})
}

func TestOffsetsAreCommittedOnlyAfterTheDatabasesCommit(t *testing.T) {
	t.Parallel()
	a := inboxtest.New(t, testdb.New(t, testdb.SQLite))
	cfg, produce := broker(t, 1)
	fetched := make(chan string, 10)
	cfg.Adjust = func(_ *kgo.Record, m *inbox.Message) { fetched <- m.ID }
	produce(&kgo.Record{Timestamp: time.UnixMilli(1700000000000), Key: []byte{0xff}, Value: []byte("v"), Headers: []kgo.RecordHeader{{Key: "h", Value: []byte{0xfe}}}})

	allow, stop := a.Refuse(), consume(a, cfg)
	fixture.Receive(t, fetched)
	stop()
	allow()
	a.Start()
	stop = consume(a, cfg)
	assert.Equal(t, "events/0/0/1700000000000", fixture.Receive(t, fetched))
	assert.Equal(t, inbox.Message{ID: "events/0/0/1700000000000", Key: "\xff", Payload: []byte("v"), Headers: map[string]string{"h": "\xfe"}}, a.Next())
	produce(record(1, 1))
	assert.Equal(t, "1", fixture.Receive(t, fetched))
	a.Next()
	a.AwaitCount(jetoutbox.Filter{}, 0)
	stop()

	produce(&kgo.Record{Headers: []kgo.RecordHeader{{Key: "ce_id", Value: []byte("7")}, {Key: "ce_source", Value: []byte("/shop")}}})
	consume(a, cfg)
	assert.Equal(t, "/shop 7", fixture.Receive(t, fetched), "the stored records must not come again")
}

func TestKeysKeepTheirOrderAcrossRebalances(t *testing.T) {
	t.Parallel()
	a := inboxtest.New(t, testdb.New(t, testdb.SQLite))
	a.Start()
	cfg, produce := broker(t, 4)
	cfg.BatchSize = 10
	const keys, round = 8, 200
	next, stop := map[string]int{}, func() {}
	for first := 0; first < 3*round; first += round {
		var records []*kgo.Record
		for id := first; id < first+round; id++ {
			records = append(records, record(id, id%keys))
		}
		produce(records...)
		previous := stop
		stop = consume(a, cfg)
		for i := range round {
			if i == round/4 {
				previous()
			}
			m := a.Next()
			require.Equal(t, fmt.Sprint(next[m.Key]*keys+int(m.Key[0]-'0')), m.ID)
			next[m.Key]++
		}
	}
}

func TestBadSettingsAreRefused(t *testing.T) {
	t.Parallel()
	a := inboxtest.New(t, testdb.New(t, testdb.SQLite))
	cfg, _ := broker(t, 1)
	assert.ErrorContains(t, kafkainbox.Consume(t.Context(), a.Inbox, kafkainbox.Config{}), "needs an inbox, Brokers")
	assert.ErrorContains(t, kafkainbox.Consume(t.Context(), a.Inbox, cfg, kgo.GreedyAutoCommit()), "autocommit")
}

// Run the benchmarks with -benchtime 50000x.
func fill(b *testing.B) kafkainbox.Config {
	cfg, produce := broker(b, 4)
	records := make([]*kgo.Record, b.N)
	for i := range records {
		records[i] = record(i, i%100)
	}
	produce(records...)
	return cfg
}

func BenchmarkInbox(b *testing.B) {
	inboxtest.Benchmark(b, func(b *testing.B) func(context.Context, *inbox.Inbox) error {
		cfg := fill(b)
		return func(ctx context.Context, in *inbox.Inbox) error { return kafkainbox.Consume(ctx, in, cfg) }
	})
}

func BenchmarkOnlyAcknowledging(b *testing.B) {
	cfg := fill(b)
	b.ResetTimer()
	client, err := kgo.NewClient(kgo.SeedBrokers(cfg.Brokers...), kgo.ConsumerGroup(cfg.Group), kgo.ConsumeTopics(topic), kgo.DisableAutoCommit())
	require.NoError(b, err)
	b.Cleanup(client.Close)
	for n := 0; n < b.N; {
		records := client.PollRecords(b.Context(), 1000).Records()
		require.NoError(b, client.CommitRecords(b.Context(), records...))
		n += len(records)
	}
}
