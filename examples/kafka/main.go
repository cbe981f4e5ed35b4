// Command kafka publishes order events through one channel to Kafka, and reads
// them back. The broker and the SQLite database live in the process:
//
//	go run ./examples/kafka
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"

	"github.com/jetoutbox/outbox/dialects/sqlitedialect"
	"github.com/jetoutbox/outbox/jetoutbox"
	"github.com/jetoutbox/outbox/jetoutbox/sinks/kafkasink"
	"github.com/jetoutbox/outbox/txctx"
)

const topic = "orders"

func main() {
	if err := run(context.Background(), os.Stdout); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, out io.Writer) error {
	cluster, err := kfake.NewCluster(kfake.SeedTopics(3, topic))
	if err != nil {
		return err
	}
	defer cluster.Close()
	brokers := cluster.ListenAddrs()

	db, err := sqlitedialect.Open(":memory:")
	if err != nil {
		return err
	}
	defer db.Close()
	if _, err := db.ExecContext(ctx, "CREATE TABLE orders (id TEXT PRIMARY KEY, status TEXT NOT NULL)"); err != nil {
		return err
	}
	txm := txctx.NewManager(db, sqlitedialect.New())
	outbox, err := jetoutbox.New(ctx, txm, jetoutbox.Config{})
	if err != nil {
		return err
	}

	sink, err := kafkasink.New(kafkasink.Config{Brokers: brokers, Topic: topic})
	if err != nil {
		return err
	}
	defer sink.Close() // after Run has returned
	orders, err := jetoutbox.NewChannel(ctx, outbox, "orders", jetoutbox.ChannelConfig{Sink: sink})
	if err != nil {
		return err
	}

	ctx, stop := context.WithTimeout(ctx, time.Minute)
	defer stop()
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return outbox.Run(ctx) })
	group.Go(func() error {
		defer stop()
		if err := (shop{txm, orders}).trade(ctx, out); err != nil {
			return err
		}
		return consume(ctx, out, brokers)
	})
	return group.Wait()
}

type shop struct {
	txm    *txctx.Manager
	orders *jetoutbox.Channel
}

type order struct {
	ID     string `json:"id"`
	Status string `json:"status"`
}

// setStatus stores the order and its event in the context's transaction.
func (s shop) setStatus(ctx context.Context, o order) error {
	if _, err := s.txm.DB(ctx).ExecContext(ctx, "REPLACE INTO orders VALUES (?, ?)", o.ID, o.Status); err != nil {
		return err
	}
	return s.orders.Append(ctx, jetoutbox.Event{Type: "order." + o.Status, AggregateID: o.ID, PartitionKey: o.ID, Payload: o})
}

var errTooLate = errors.New("it is already paid")

// trade takes one order through its life. One step is rolled back after its event was appended.
func (s shop) trade(ctx context.Context, out io.Writer) error {
	for _, status := range []string{"placed", "paid", "cancelled", "shipped"} {
		err := s.txm.Run(ctx, func(ctx context.Context) error {
			if err := s.setStatus(ctx, order{"order-7", status}); err != nil {
				return err
			}
			if status == "cancelled" {
				return errTooLate
			}
			return nil
		})
		if errors.Is(err, errTooLate) {
			fmt.Fprintf(out, "not %s: %v\n", status, err)
		} else if err != nil {
			return err
		}
	}
	return nil
}

// consume prints the first three records of the topic.
func consume(ctx context.Context, out io.Writer, brokers []string) error {
	client, err := kgo.NewClient(kgo.SeedBrokers(brokers...), kgo.ConsumeTopics(topic))
	if err != nil {
		return err
	}
	defer client.Close()
	for seen := 0; seen < 3; {
		fetches := client.PollFetches(ctx)
		if err := fetches.Err(); err != nil {
			return fmt.Errorf("reading the topic: %w", err)
		}
		for _, r := range fetches.Records() {
			fmt.Fprintf(out, "Kafka offset %d, key %s: %s\n", r.Offset, r.Key, r.Value)
			seen++
		}
	}
	return nil
}
