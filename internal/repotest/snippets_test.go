package repotest

import (
	"context"
	"log/slog"
	"os"

	"github.com/jetoutbox/outbox/dialects/pgdialect"
	"github.com/jetoutbox/outbox/examples/shop/gen/postgres/table"
	"github.com/jetoutbox/outbox/jetoutbox"
	"github.com/jetoutbox/outbox/jetoutbox/sinks/kafkasink"
	"github.com/jetoutbox/outbox/listener"
	"github.com/jetoutbox/outbox/txctx"
)

// The manual's code that needs a server of the reader's. It is compiled, not run.

func _(ctx context.Context, order struct{}, check func(error)) error {
	Orders := table.Orders

	db, err := pgdialect.Open(os.Getenv("DATABASE_URL"))
	check(err)
	txm := txctx.NewManager(db, pgdialect.New())

	err = txm.Run(ctx, func(ctx context.Context) error {
		_, err := Orders.INSERT(Orders.MutableColumns).MODEL(order).ExecContext(ctx, txm.DB(ctx))
		return err
	})
	{
		txm := txctx.NewManager(db, pgdialect.New(), listener.Func(func(ctx context.Context, e listener.TxEvent) {
			slog.DebugContext(ctx, "transaction", "event", e.Kind, "id", e.ID, "elapsed", e.Elapsed, "error", e.Err)
		}))
		_ = txm
	}
	return err
}

func _(ctx context.Context, outbox *jetoutbox.Outbox) error {
	sink, err := kafkasink.New(kafkasink.Config{Brokers: []string{"localhost:9092"}, Topic: "orders"})
	if err != nil {
		return err
	}
	defer sink.Close() // after Run has returned
	orders, err := jetoutbox.NewChannel(ctx, outbox, "orders", jetoutbox.ChannelConfig{Sink: sink})
	_ = orders
	return err
}
