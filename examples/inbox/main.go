// Command inbox shows a transacted queue on RabbitMQ, in three steps:
//
//	go run ./examples/inbox put      # put a payment on the queue
//	go run ./examples/inbox consume  # it fails, as its account is unknown, until it is dead
//	go run ./examples/inbox replay   # open the account and send it through again
package main

import (
	"context"
	"crypto/rand"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"log/slog"
	"os"
	"os/signal"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
	"golang.org/x/sync/errgroup"

	"github.com/jetoutbox/outbox/dialects/sqlitedialect"
	"github.com/jetoutbox/outbox/jetoutbox"
	"github.com/jetoutbox/outbox/jetoutbox/inbox"
	"github.com/jetoutbox/outbox/jetoutbox/inbox/amqpinbox"
	"github.com/jetoutbox/outbox/listener"
	"github.com/jetoutbox/outbox/txctx"
)

// Payment is a message's payload.
type Payment struct {
	Account string
	Cents   int64
}

type program struct {
	url, queue, file string
	out              io.Writer
}

func main() {
	p := program{out: os.Stdout}
	flag.StringVar(&p.url, "amqp", "amqp://localhost", "RabbitMQ's URL")
	flag.StringVar(&p.queue, "queue", "payments", "the queue")
	flag.StringVar(&p.file, "db", "inbox.db", "the SQLite file")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	if err := p.run(ctx, flag.Arg(0)); err != nil {
		log.Fatal(err)
	}
}

func (p program) run(ctx context.Context, step string) error {
	switch step {
	case "put":
		return p.put(ctx)
	case "consume":
		return p.withInbox(ctx, p.consume)
	case "replay":
		return p.withInbox(ctx, p.replay)
	}
	return errors.New("say put, consume or replay")
}

func (p program) put(ctx context.Context) error {
	conn, err := amqp.Dial(p.url)
	if err != nil {
		return err
	}
	defer conn.Close()
	channel, err := conn.Channel()
	if err != nil {
		return err
	}
	_, err = channel.QueueDeclare(p.queue, true, false, false, false, nil)
	if err = errors.Join(err, channel.Confirm(false)); err != nil {
		return err
	}
	confirmation, err := channel.PublishWithDeferredConfirmWithContext(ctx, "", p.queue, false, false, amqp.Publishing{
		MessageId: rand.Text(), DeliveryMode: amqp.Persistent, Body: []byte(`{"Account": "main", "Cents": 1200}`),
	})
	if err != nil {
		return err
	}
	if !confirmation.Wait() {
		return errors.New("the broker did not take the message")
	}
	fmt.Fprintln(p.out, "put a payment of 1200 cents")
	return nil
}

func credit(ctx context.Context, tx *txctx.Tx, _ inbox.Message, p Payment) error {
	result, err := tx.ExecContext(ctx, "UPDATE accounts SET cents = cents + ? WHERE name = ?", p.Cents, p.Account)
	if err != nil {
		return err
	}
	if n, err := result.RowsAffected(); err != nil || n == 0 {
		return errors.Join(err, errors.New("the account is unknown"))
	}
	return nil
}

// withInbox runs a step, whose context ends once a message is dead or done.
func (p program) withInbox(ctx context.Context, step func(context.Context, *jetoutbox.Outbox, *inbox.Inbox) error) error {
	db, err := sqlitedialect.Open(p.file)
	if err != nil {
		return err
	}
	defer db.Close()
	if _, err := db.ExecContext(ctx, "CREATE TABLE IF NOT EXISTS accounts (name TEXT PRIMARY KEY, cents INTEGER NOT NULL)"); err != nil {
		return err
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	say := func(e jetoutbox.Entry, outcome ...any) {
		fmt.Fprintln(p.out, append([]any{"attempt", e.Attempt}, outcome...)...)
	}
	outbox, err := jetoutbox.New(ctx, txctx.NewManager(db, sqlitedialect.New()), jetoutbox.Config{
		Backoff: jetoutbox.ExponentialBackoff(100*time.Millisecond, time.Second),
		Logger:  slog.New(slog.DiscardHandler),
		Listeners: []listener.EntryListener{{
			Failed:    func(_ context.Context, e jetoutbox.Entry, err error) { say(e, "failed:", err) },
			Dead:      func(_ context.Context, e jetoutbox.Entry, err error) { say(e, "made a dead letter:", err); stop() },
			Succeeded: func(_ context.Context, e jetoutbox.Entry) { say(e, "succeeded"); stop() },
		}},
	})
	if err != nil {
		return err
	}
	payments, err := inbox.New(outbox, "payments", inbox.JSON(credit), jetoutbox.MaxAttempts(3))
	if err != nil {
		return err
	}
	return step(ctx, outbox, payments)
}

func (p program) consume(ctx context.Context, outbox *jetoutbox.Outbox, payments *inbox.Inbox) error {
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return outbox.Run(ctx) })
	group.Go(func() error { return amqpinbox.Consume(ctx, payments, amqpinbox.Config{URL: p.url, Queue: p.queue}) })
	return group.Wait()
}

func (p program) replay(ctx context.Context, outbox *jetoutbox.Outbox, payments *inbox.Inbox) error {
	ctx, db := context.WithoutCancel(ctx), outbox.Manager().Pool()
	if _, err := db.ExecContext(ctx, "INSERT OR IGNORE INTO accounts VALUES ('main', 0)"); err != nil {
		return err
	}
	n, err := outbox.Retry(ctx, jetoutbox.Filter{Name: payments.Name()})
	if err != nil {
		return err
	}
	fmt.Fprintln(p.out, "opened the account; dead letters to replay:", n)
	if _, err := outbox.Drain(ctx); err != nil {
		return err
	}
	var cents int64
	if err := db.QueryRowContext(ctx, "SELECT cents FROM accounts WHERE name = 'main'").Scan(&cents); err != nil {
		return err
	}
	fmt.Fprintln(p.out, "the account holds", cents, "cents")
	return nil
}
