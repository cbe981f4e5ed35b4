// Command poller sends the rows of a messages table to their subscribers. One
// subscriber is down: a message of its locks at 2 errors, and it locks at 3.
// Once it is back, both are unlocked and nothing is lost.
package main

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"log"
	"log/slog"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"

	. "github.com/go-jet/jet/v2/sqlite"

	"github.com/jetoutbox/outbox/dialects/sqlitedialect"
	"github.com/jetoutbox/outbox/examples/poller/gen/model"
	. "github.com/jetoutbox/outbox/examples/poller/gen/table" //nolint:staticcheck // how jet's tables are meant to be used
	"github.com/jetoutbox/outbox/jetoutbox"
	"github.com/jetoutbox/outbox/jetoutbox/poller"
	"github.com/jetoutbox/outbox/txctx"
)

//go:generate go run generate.go

//go:embed schema.sql
var schema string

// Delivery is a message with its subscriber.
type Delivery struct {
	model.Messages
	Subscriber model.Subscribers
}

func main() {
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) error {
	dir, err := os.MkdirTemp("", "poller")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir) //nolint:errcheck // a temporary directory
	db, err := sqlitedialect.Open(filepath.Join(dir, "messages.db"))
	if err != nil {
		return err
	}
	defer db.Close()
	if _, err := db.ExecContext(ctx, schema); err != nil {
		return err
	}
	txm := txctx.NewManager(db, sqlitedialect.New())
	outbox, err := jetoutbox.New(ctx, txm, jetoutbox.Config{
		Workers: 1, Backoff: jetoutbox.ExponentialBackoff(20*time.Millisecond, time.Second), Logger: slog.New(slog.DiscardHandler),
	})
	if err != nil {
		return err
	}

	var shippingIsUp atomic.Bool
	events := make(chan string, 10)
	send := func(_ context.Context, _ *txctx.Tx, d Delivery) error {
		if d.Subscriber.Name == "shipping" && !shippingIsUp.Load() {
			return errors.New("shipping is down")
		}
		events <- fmt.Sprintf("sent %q to %s", d.Body, d.Subscriber.Name)
		return nil
	}
	report := func(_ context.Context, d Delivery, err error) { events <- fmt.Sprintf("%q failed: %v", d.Body, err) }

	p, err := poller.New(ctx, outbox, "messages", poller.Config[Delivery]{
		Table:   Messages,
		ID:      Messages.ID,
		State:   poller.TextState(Messages.State, "new", "sending", "sent"),
		Columns: ProjectionList{Messages.AllColumns, Subscribers.Name},
		Joins:   []poller.Join{{Table: Subscribers, On: Subscribers.ID.EQ(Messages.SubscriberID)}},
		Where:   Subscribers.Locked.IS_FALSE(),
		Archive: SentMessages,
		Counters: []poller.Counter{
			{Table: Messages, ID: Messages.ID, Errors: Messages.Errors, Locked: Messages.Locked, Limit: 2},
			{Table: Subscribers, ID: Subscribers.ID, Key: Messages.SubscriberID, Errors: Subscribers.Errors, Locked: Subscribers.Locked, Limit: 3},
		},
		Handler: send,
		OnError: report,
	})
	if err != nil {
		return err
	}
	if err := p.Start(ctx); err != nil {
		return err
	}
	defer p.Stop()

	const billing, shipping = 1, 2
	// step commits a change, and prints what comes of it.
	step := func(title string, outcomes int, change func(context.Context) error) {
		if err == nil {
			fmt.Println(title)
			err = txm.Run(ctx, change)
		}
		for ; outcomes > 0 && err == nil; outcomes-- {
			fmt.Println("  ", <-events)
		}
	}
	put := func(subscriber int, body string) func(context.Context) error {
		return func(ctx context.Context) error {
			p.Wake(ctx)
			_, err := Messages.INSERT(Messages.SubscriberID, Messages.Body).VALUES(subscriber, body).ExecContext(ctx, txm.DB(ctx))
			return err
		}
	}
	step("a message locks at 2 errors", 2, put(shipping, "parcel 1"))
	step("its subscriber locks at 3", 1, put(shipping, "parcel 2"))
	step("other subscribers go on", 1, put(billing, "invoice 1"))
	shippingIsUp.Store(true)
	step("unlock the subscriber", 1, func(ctx context.Context) error {
		_, err := p.Unlock(ctx, Subscribers.Locked, shipping)
		return err
	})
	step("unlock the message", 1, func(ctx context.Context) error {
		_, err := p.Unlock(ctx, Messages.Locked, 1)
		return err
	})
	if p.Stop(); err != nil {
		return err
	}
	var sent []model.SentMessages
	err = SELECT(SentMessages.ID).FROM(SentMessages).QueryContext(ctx, db, &sent)
	fmt.Println(len(sent), "messages are in the archive")
	return err
}
