package jetoutbox_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"time"

	"github.com/jetoutbox/outbox/dialects/sqlitedialect"
	"github.com/jetoutbox/outbox/jetoutbox"
	"github.com/jetoutbox/outbox/txctx"
)

// outboxForChannelExample returns an outbox on an empty database.
func outboxForChannelExample(ctx context.Context) (*jetoutbox.Outbox, *txctx.Manager) {
	db, err := sqlitedialect.Open(":memory:")
	if err != nil {
		log.Fatal(err)
	}
	txm := txctx.NewManager(db, sqlitedialect.New())
	outbox, err := jetoutbox.New(ctx, txm, jetoutbox.Config{Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		log.Fatal(err)
	}
	return outbox, txm
}

func ExampleNewChannel() {
	ctx := context.Background()
	outbox, txm := outboxForChannelExample(ctx)
	defer txm.Pool().Close()

	orders, err := jetoutbox.NewChannel(ctx, outbox, "orders", jetoutbox.ChannelConfig{
		Sink: jetoutbox.SinkFunc(func(_ context.Context, batch []jetoutbox.Record) error {
			for _, r := range batch {
				fmt.Println(r.PartitionKey, r.Type, string(r.Payload))
			}
			return nil
		}),
	})
	if err != nil {
		log.Fatal(err)
	}

	err = txm.Run(ctx, func(ctx context.Context) error {
		// Write the order here, through txm.DB(ctx).
		return orders.Append(ctx,
			jetoutbox.Event{Type: "order.placed", PartitionKey: "order-7", Payload: map[string]int{"total": 12}},
			jetoutbox.Event{Type: "order.paid", PartitionKey: "order-7", Payload: []byte("sent as it is")})
	})
	if err != nil {
		log.Fatal(err)
	}

	if _, err := outbox.Drain(ctx); err != nil { // a service calls Run instead
		log.Fatal(err)
	}
	// Output:
	// order-7 order.placed {"total":12}
	// order-7 order.paid sent as it is
}

func ExampleBatchError() {
	ctx := context.Background()
	outbox, txm := outboxForChannelExample(ctx)
	defer txm.Pool().Close()

	sink := jetoutbox.SinkFunc(func(_ context.Context, batch []jetoutbox.Record) error {
		failed, stopped := jetoutbox.BatchError{}, map[string]bool{}
		for i, r := range batch {
			switch {
			case stopped[r.PartitionKey]: // it must not overtake the failed record of its key
			case r.Type == "":
				failed[i] = jetoutbox.Permanent(errors.New("the event has no type"))
				stopped[r.PartitionKey] = r.PartitionKey != ""
			default:
				fmt.Println("sent", r.PartitionKey, r.Type)
			}
		}
		return failed // empty means success
	})
	orders, err := jetoutbox.NewChannel(ctx, outbox, "orders", jetoutbox.ChannelConfig{Sink: sink})
	if err != nil {
		log.Fatal(err)
	}
	err = txm.Run(ctx, func(ctx context.Context) error {
		return orders.Append(ctx,
			jetoutbox.Event{PartitionKey: "order-7"},
			jetoutbox.Event{PartitionKey: "order-7", Type: "order.paid"},
			jetoutbox.Event{PartitionKey: "order-8", Type: "order.placed"})
	})
	if err != nil {
		log.Fatal(err)
	}
	if _, err := outbox.Drain(ctx); err != nil {
		log.Fatal(err)
	}

	dead, err := outbox.List(ctx, jetoutbox.Filter{Queue: orders.Queue(), State: jetoutbox.Dead})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("dead:", dead[0].OrderKey, dead[0].LastError)

	// Discarding it frees its key.
	if _, err := outbox.Discard(ctx, jetoutbox.Filter{IDs: []string{dead[0].ID}}); err != nil {
		log.Fatal(err)
	}
	if _, err := outbox.Drain(ctx); err != nil {
		log.Fatal(err)
	}
	// Output:
	// sent order-8 order.placed
	// dead: order-7 the event has no type
	// sent order-7 order.paid
}

func ExampleOutbox_Channel() {
	ctx := context.Background()
	outbox, txm := outboxForChannelExample(ctx)
	defer txm.Pool().Close()

	// At start-up, in a process that leaves the publishing to others:
	if _, err := jetoutbox.NewChannel(ctx, outbox, "audit", jetoutbox.ChannelConfig{AppendOnly: true, Table: "audit_outbox"}); err != nil {
		log.Fatal(err)
	}

	// Anywhere else:
	audit, _ := outbox.Channel("audit")
	err := txm.RunTx(ctx, func(ctx context.Context, tx *txctx.Tx) error {
		return audit.AppendTx(ctx, tx, jetoutbox.Event{Type: "user.signed_in"})
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(outbox.Count(ctx, jetoutbox.Filter{Queue: audit.Queue()}))
	// Output: 1 <nil>
}

func ExampleOutbox_HealthHandler() {
	ctx, mux := context.Background(), http.NewServeMux()
	outbox, txm := outboxForChannelExample(ctx)
	defer txm.Pool().Close()

	mux.Handle("GET /health", outbox.HealthHandler(jetoutbox.HealthConfig{RequireRun: true, MaxLag: time.Minute}))

	page := httptest.NewRecorder()
	mux.ServeHTTP(page, httptest.NewRequest(http.MethodGet, "/health", nil))
	fmt.Println("before Run:", page.Code)
	// Output: before Run: 503
}
