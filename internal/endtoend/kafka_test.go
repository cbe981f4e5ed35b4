package endtoend_test

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"

	"github.com/jetoutbox/outbox/internal/fixture"
	"github.com/jetoutbox/outbox/internal/testdb"
	"github.com/jetoutbox/outbox/internal/testproc"
	"github.com/jetoutbox/outbox/jetoutbox"
	"github.com/jetoutbox/outbox/jetoutbox/sinks/kafkasink"
	"github.com/jetoutbox/outbox/txctx"
)

const (
	topic      = "events"
	partitions = 8
	producers  = 16
	// late is the type of the events after the first quarter, at which the victim hangs.
	late = "late"
)

func TestMain(m *testing.M) { testproc.Main(m, testproc.Roles{"publisher": publisher}) }

// publisher works the channel. As the victim it hangs once, between Kafka's
// acknowledgement of a batch and the batch's completion.
func publisher(ctx context.Context, args []string) error {
	instance, target, dsn, brokers := args[0], args[1], args[2], args[3:]
	db, dialect, err := testdb.Open(target, dsn)
	if err != nil {
		return err
	}
	defer db.Close()
	outbox, err := jetoutbox.New(ctx, txctx.NewManager(db, dialect), jetoutbox.Config{
		Instance: instance, Lease: 3 * time.Second, PollInterval: 20 * time.Millisecond,
	})
	if err != nil {
		return err
	}
	kafka, err := kafkasink.New(kafkasink.Config{Brokers: brokers, Topic: topic})
	if err != nil {
		return err
	}
	defer kafka.Close()
	var hung atomic.Bool
	_, err = jetoutbox.NewChannel(ctx, outbox, topic, jetoutbox.ChannelConfig{
		Sink: jetoutbox.SinkFunc(func(ctx context.Context, batch []jetoutbox.Record) error {
			err := kafka.Publish(ctx, batch)
			if err == nil && instance == "victim" && batch[0].Type == late && !hung.Swap(true) {
				testproc.Signal("holding %s", batch[0].ID)
				select {}
			}
			return err
		}),
	})
	if err != nil {
		return err
	}
	testproc.Signal("ready")
	return outbox.Run(ctx)
}

// JETOUTBOX_TEST_FULL=1 makes it 100,000 events over 1,000 keys.
func TestEveryEventReachesKafkaInCommitOrderThoughAPublisherIsKilled(t *testing.T) {
	t.Parallel()
	events, keys := testdb.Scaled(2000, 100_000), testdb.Scaled(50, 1000)
	testdb.Each(t, func(t *testing.T, d *testdb.Database) {
		cluster, err := kfake.NewCluster(kfake.SeedTopics(partitions, topic))
		require.NoError(t, err)
		t.Cleanup(cluster.Close)
		load := newLoad(t, d, events, keys)
		start := func(instance string) *testproc.Process {
			return testproc.Start(t, "publisher", append([]string{instance, d.Name, d.DSN}, cluster.ListenAddrs()...)...)
		}
		victim, survivor := start("victim"), start("survivor")
		victim.Await("ready")
		survivor.Await("ready")

		group, ctx := errgroup.WithContext(t.Context())
		for range producers {
			group.Go(func() error { return load.produce(ctx) })
		}
		select {
		case <-load.underWay:
		case <-ctx.Done():
			require.NoError(t, group.Wait())
		}
		held := victim.Await("holding")
		victim.Kill()
		require.NoError(t, group.Wait())
		load.awaitEmpty(t)
		require.Zero(t, survivor.Terminate(), survivor.Stderr())

		records := consumeAll(t, cluster)
		deliveries, firsts := map[string]int{}, make([]int, keys)
		for _, r := range records {
			id := header(r, kafkasink.HeaderID)
			if deliveries[id]++; deliveries[id] > 1 {
				continue
			}
			key, err := strconv.Atoi(string(r.Key))
			require.NoError(t, err)
			var place int
			require.NoError(t, json.Unmarshal(r.Value, &place))
			firsts[key]++
			require.Equal(t, firsts[key], place, "key %d is out of commit order", key)
		}
		assert.Equal(t, events, len(deliveries))
		assert.Equal(t, load.app.Ints("SELECT n FROM counters ORDER BY k"), firsts)
		assert.Greater(t, deliveries[held], 1, "what the victim held when it was killed is sent again")
		t.Logf("%d events over %d keys in %d transactions: %d reached Kafka in commit order, with %d repeats",
			events, keys, load.commits.Load(), len(deliveries), len(records)-len(deliveries))
	})
}

// load appends events, each with its place in its key's commit order. That comes
// from a row of the test's own, which stays locked until the commit.
type load struct {
	app            *fixture.App
	channel        *jetoutbox.Channel
	events, keys   int
	taken, commits atomic.Int64
	underWay       chan struct{}
	once           sync.Once
}

func newLoad(t *testing.T, d *testdb.Database, events, keys int) *load {
	l := &load{app: fixture.New(t, d, jetoutbox.Config{}), events: events, keys: keys, underWay: make(chan struct{})}
	rows := make([]string, keys)
	for k := range rows {
		rows[k] = fmt.Sprintf("(%d, 0)", k)
	}
	l.app.Exec("CREATE TABLE counters (k integer PRIMARY KEY, n integer NOT NULL)")
	l.app.Exec("INSERT INTO counters VALUES " + strings.Join(rows, ", "))
	var err error
	l.channel, err = jetoutbox.NewChannel(t.Context(), l.app.Outbox, topic, jetoutbox.ChannelConfig{AppendOnly: true})
	require.NoError(t, err)
	return l
}

// produce commits one to four events of a random key at a time, until all are taken.
func (l *load) produce(ctx context.Context) error {
	for {
		n := 1 + rand.N(4)
		before := int(l.taken.Add(int64(n))) - n
		if n = min(n, l.events-before); n <= 0 {
			return nil
		}
		typ := "early"
		if before >= l.events/4 {
			typ = late
			l.once.Do(func() { close(l.underWay) })
		}
		if err := l.app.Txm.Run(ctx, func(ctx context.Context) error { return l.append(ctx, typ, rand.N(l.keys), n) }); err != nil {
			return err
		}
		l.commits.Add(1)
	}
}

func (l *load) append(ctx context.Context, typ string, key, n int) error {
	db := l.app.Txm.DB(ctx)
	if _, err := db.ExecContext(ctx, fmt.Sprintf("UPDATE counters SET n = n + %d WHERE k = %d", n, key)); err != nil {
		return err
	}
	var last int
	if err := db.QueryRowContext(ctx, fmt.Sprintf("SELECT n FROM counters WHERE k = %d", key)).Scan(&last); err != nil {
		return err
	}
	events := make([]jetoutbox.Event, n)
	for i := range events {
		events[i] = jetoutbox.Event{Type: typ, PartitionKey: strconv.Itoa(key), Payload: last - n + 1 + i}
	}
	return l.channel.Append(ctx, events...)
}

// awaitEmpty waits for as long as the table keeps shrinking.
func (l *load) awaitEmpty(t *testing.T) {
	for least, since := int64(l.events)+1, time.Now(); least > 0; time.Sleep(200 * time.Millisecond) {
		left, err := l.app.Count(t.Context(), jetoutbox.Filter{})
		require.NoError(t, err)
		if left < least {
			least, since = left, time.Now()
		}
		if time.Since(since) > fixture.Patience {
			t.Fatalf("%d events are stuck; the first are %+v", left, l.app.Entries(jetoutbox.Filter{Limit: 3}))
		}
	}
}

// consumeAll returns the topic's records, each partition's in order.
func consumeAll(t *testing.T, cluster *kfake.Cluster) (records []*kgo.Record) {
	var total int64
	for p := range int32(partitions) {
		total += cluster.PartitionInfo(topic, p).HighWatermark
	}
	client, err := kgo.NewClient(kgo.SeedBrokers(cluster.ListenAddrs()...), kgo.ConsumeTopics(topic))
	require.NoError(t, err)
	defer client.Close()
	ctx, cancel := context.WithTimeout(t.Context(), fixture.Patience)
	defer cancel()
	for int64(len(records)) < total {
		fetches := client.PollFetches(ctx)
		require.NoError(t, fetches.Err())
		records = append(records, fetches.Records()...)
	}
	return records
}

func header(r *kgo.Record, name string) string {
	for _, h := range r.Headers {
		if h.Key == name {
			return string(h.Value)
		}
	}
	return ""
}
