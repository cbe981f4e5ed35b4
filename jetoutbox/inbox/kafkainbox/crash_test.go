package kafkainbox_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/jetoutbox/outbox/internal/fixture"
	"github.com/jetoutbox/outbox/internal/testdb"
	"github.com/jetoutbox/outbox/internal/testproc"
	"github.com/jetoutbox/outbox/jetoutbox"
	"github.com/jetoutbox/outbox/jetoutbox/inbox"
	"github.com/jetoutbox/outbox/jetoutbox/inbox/kafkainbox"
	"github.com/jetoutbox/outbox/txctx"
)

func TestMain(m *testing.M) { testproc.Main(m, testproc.Roles{"consumer": consumer}) }

// consumer stores and handles messages. Given a fourth argument, it hangs in
// that fetch, so that the kill finds it with part of the topic.
func consumer(ctx context.Context, args []string) error {
	db, dialect, err := testdb.Open(args[0], args[1])
	if err != nil {
		return err
	}
	defer db.Close()
	outbox, err := jetoutbox.New(ctx, txctx.NewManager(db, dialect), jetoutbox.Config{Lease: 2 * time.Second})
	if err != nil {
		return err
	}
	var handled, fetched atomic.Int64
	in, err := inbox.New(outbox, "test", inbox.JSON(func(ctx context.Context, tx *txctx.Tx, _ inbox.Message, n int) error {
		_, err := tx.ExecContext(ctx, fmt.Sprintf("INSERT INTO effects VALUES (%d)", n))
		if n := handled.Add(1); n%50 == 0 {
			testproc.Signal("handled %d messages", n)
		}
		return err
	}))
	if err != nil {
		return err
	}
	cfg := config(args[2])
	cfg.BatchSize = 100
	cfg.Adjust = func(_ *kgo.Record, _ *inbox.Message) {
		if len(args) > 3 && fmt.Sprint(fetched.Add(1)) == args[3] {
			<-ctx.Done()
		}
	}
	done := make(chan error)
	go func() { done <- outbox.Run(ctx) }()
	return errors.Join(kafkainbox.Consume(ctx, in, cfg, kgo.SessionTimeout(3*time.Second), kgo.HeartbeatInterval(200*time.Millisecond)), <-done)
}

// committed returns a function that counts the records that the group has acknowledged.
func committed(t *testing.T, cfg kafkainbox.Config) func() int {
	client, err := kgo.NewClient(kgo.SeedBrokers(cfg.Brokers...))
	require.NoError(t, err)
	t.Cleanup(client.Close)
	return func() (total int) {
		request := kmsg.NewPtrOffsetFetchRequest()
		request.Group = cfg.Group
		response, err := request.RequestWith(t.Context(), client)
		require.NoError(t, err)
		for _, topic := range response.Topics {
			for _, p := range topic.Partitions {
				total += int(max(p.Offset, 0))
			}
		}
		return total
	}
}

func TestMessagesDeliveredTwiceWithAConsumerKilledTakeEffectOnce(t *testing.T) {
	t.Parallel()
	const keys = 20
	messages := 500
	if os.Getenv("JETOUTBOX_TEST_FULL") != "" {
		messages = 10_000
	}
	testdb.Each(t, func(t *testing.T, d *testdb.Database) {
		app := fixture.New(t, d, jetoutbox.Config{})
		app.Exec("CREATE TABLE effects (n integer)")
		cfg, produce := broker(t, 4)
		var records []*kgo.Record
		for i := range 2 * messages {
			records = append(records, record(i%messages, i%keys))
		}
		produce(records...)

		victim := testproc.Start(t, "consumer", d.Name, d.DSN, cfg.Brokers[0], fmt.Sprint(messages*4/5))
		victim.Await(fmt.Sprintf("handled %d messages", messages/10))
		victim.Kill()
		before := app.Ints("SELECT count(*) FROM effects")
		survivor := testproc.Start(t, "consumer", d.Name, d.DSN, cfg.Brokers[0])
		acknowledged := committed(t, cfg)
		// Patient for as long as it moves.
		for done, moved := 0, time.Now(); done < 3*messages && time.Since(moved) < fixture.Patience; time.Sleep(50 * time.Millisecond) {
			if n := app.Ints("SELECT count(*) FROM effects")[0] + acknowledged(); n > done {
				done, moved = n, time.Now()
			}
		}
		assert.Zero(t, survivor.Terminate())
		var counts []int
		for _, what := range []string{"count(*) FROM effects", "count(DISTINCT n) FROM effects", "count(*) FROM jetoutbox"} {
			counts = append(counts, app.Ints("SELECT "+what)...)
		}
		t.Logf("effects at the kill: %v; effects, distinct, entries left: %v", before, counts)
		assert.Equal(t, 2*messages, acknowledged())
		assert.Less(t, before[0], messages)
		assert.Equal(t, []int{messages, messages, 0}, counts)
	})
}
