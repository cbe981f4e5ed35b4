package jetoutbox_test

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jetoutbox/outbox/dialects/sqlitedialect"
	"github.com/jetoutbox/outbox/jetoutbox"
	"github.com/jetoutbox/outbox/txctx"
)

func Example() {
	ctx := context.Background()
	db, err := sqlitedialect.Open(":memory:")
	exitOn(err)
	defer db.Close()
	txm := txctx.NewManager(db, sqlitedialect.New())
	outbox, err := jetoutbox.New(ctx, txm, jetoutbox.Config{})
	exitOn(err)

	welcome := jetoutbox.MustRegister(outbox, "welcome", func(ctx context.Context, customer int64) error {
		fmt.Println("welcome, customer", customer)
		return nil
	})

	err = txm.Run(ctx, func(ctx context.Context) error {
		// Write the customer here, through txm.DB(ctx).
		return welcome.Schedule(ctx, 42)
	})
	exitOn(err)

	fmt.Println(txm.Run(ctx, func(ctx context.Context) error {
		return errors.Join(welcome.Schedule(ctx, 43), errors.New("rolled back"))
	}))

	_, err = outbox.Drain(ctx) // a server calls outbox.Run instead
	exitOn(err)
	// Output:
	// rolled back
	// welcome, customer 42
}

func Example_explicitTransaction() {
	d := newDemo(jetoutbox.Config{})
	defer d.close()
	ctx, outbox, txm := context.Background(), d.outbox, d.txm
	_, err := txm.Pool().ExecContext(ctx, "CREATE TABLE invoices (cents integer)")
	exitOn(err)

	invoice := jetoutbox.MustRegister(outbox, "invoice", func(ctx context.Context, tx *txctx.Tx, cents int) error {
		_, err := tx.ExecContext(ctx, "INSERT INTO invoices VALUES (?)", cents)
		return err
	})
	err = txm.RunTx(ctx, func(ctx context.Context, tx *txctx.Tx) error {
		return invoice.Schedule(ctx, tx, 1999)
	})
	exitOn(err)

	d.drain()
	var total int
	exitOn(txm.Pool().QueryRowContext(ctx, "SELECT SUM(cents) FROM invoices").Scan(&total))
	fmt.Println(total)
	// Output: 1999
}

func ExampleOutbox_Run() {
	d := newDemo(jetoutbox.Config{})
	defer d.close()
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	last := jetoutbox.MustRegister(d.outbox, "last", func(context.Context) error {
		fmt.Println("working")
		stop()
		return nil
	})
	d.commit(last.Schedule)

	fmt.Println("stopped:", d.outbox.Run(ctx))
	// Output:
	// working
	// stopped: <nil>
}

func ExampleDeclare() {
	d := newDemo(jetoutbox.Config{})
	defer d.close()
	outbox := d.outbox

	resize, err := jetoutbox.Declare[func(ctx context.Context, path string) error](outbox, "resize")
	exitOn(err)
	d.commit(func(ctx context.Context) error { return resize.Schedule(ctx, "cat.png") })
	fmt.Println("without a handler:", d.drain().Succeeded)

	exitOn(resize.Handle(func(_ context.Context, path string) error {
		fmt.Println("resizing", path)
		return nil
	}))
	d.drain()
	// Output:
	// without a handler: 0
	// resizing cat.png
}

func ExampleRegister_refusedArgument() {
	d := newDemo(jetoutbox.Config{})
	defer d.close()
	_, err := jetoutbox.Register(d.outbox, "notify", func(context.Context, chan int) error { return nil })
	fmt.Println(err)
	// Output: jetoutbox: task notify: argument 2 (chan int) cannot be stored: JSON has no form for a chan
}

func Example_retries() {
	d := newDemo(jetoutbox.Config{})
	defer d.close()
	outbox := d.outbox

	charge := jetoutbox.MustRegister(outbox, "charge", func(ctx context.Context) error {
		entry, _ := jetoutbox.EntryFrom(ctx)
		fmt.Println("attempt", entry.Attempt)
		if entry.Attempt < 3 {
			return errors.New("the bank is down")
		}
		return nil
	}, jetoutbox.MaxAttempts(5), jetoutbox.Timeout(30*time.Second), jetoutbox.Backoff(jetoutbox.ExponentialBackoff(time.Minute, time.Hour)))

	d.commit(charge.Schedule)
	for range 3 {
		d.drainAfter(time.Hour)
	}
	// Output:
	// attempt 1
	// attempt 2
	// attempt 3
}

func ExampleSnooze() {
	d := newDemo(jetoutbox.Config{})
	defer d.close()
	answers := []error{jetoutbox.Snooze(time.Minute), jetoutbox.RetryAfter(time.Minute, errors.New("rate limited")), nil}
	fetch := jetoutbox.MustRegister(d.outbox, "fetch", func(ctx context.Context) (err error) {
		entry, _ := jetoutbox.EntryFrom(ctx)
		err, answers = answers[0], answers[1:]
		fmt.Println("attempt", entry.Attempt, err)
		return err
	})
	d.commit(fetch.Schedule)
	for range 3 {
		d.drainAfter(2 * time.Minute)
	}
	// Output:
	// attempt 1 snoozed for 1m0s
	// attempt 1 rate limited
	// attempt 2 <nil>
}

func Example_deadLetters() {
	d := newDemo(jetoutbox.Config{})
	defer d.close()
	ctx, outbox := context.Background(), d.outbox
	failure := errors.New("no such mailbox")
	mail := jetoutbox.MustRegister(outbox, "mail", func(context.Context) error { return jetoutbox.Permanent(failure) })
	d.commit(mail.Schedule)
	d.drain()
	failure = nil

	dead, err := outbox.List(ctx, jetoutbox.Filter{State: jetoutbox.Dead})
	exitOn(err)
	for _, entry := range dead {
		fmt.Println(entry.Name, "failed:", entry.LastError)
	}
	retried, err := outbox.Retry(ctx, jetoutbox.Filter{Name: "mail"})
	exitOn(err)
	fmt.Println(retried, "retried,", d.drain().Succeeded, "succeeded")
	// Output:
	// mail failed: no such mailbox
	// 1 retried, 1 succeeded
}

func ExampleAlias() {
	d := newDemo(jetoutbox.Config{})
	defer d.close()
	old, err := jetoutbox.Declare[func(context.Context, string) error](d.outbox, "email")
	exitOn(err)
	d.commit(func(ctx context.Context) error { return old.Schedule(ctx, "a call from the last release") })

	outbox, err := jetoutbox.New(context.Background(), d.txm, jetoutbox.Config{})
	exitOn(err)
	jetoutbox.MustRegister(outbox, "send-mail", printText, jetoutbox.Alias("email"))
	_, err = outbox.Drain(context.Background())
	exitOn(err)
	// Output: a call from the last release
}

func ExampleInQueue() {
	cfg := jetoutbox.Config{
		Queues: map[string]jetoutbox.QueueConfig{"reports": {Workers: 2}},
		Work:   []string{jetoutbox.DefaultQueue}, // other processes work "reports"
	}
	d := newDemo(cfg)
	defer d.close()
	report := jetoutbox.MustRegister(d.outbox, "report", printText, jetoutbox.InQueue("reports"))
	alert := jetoutbox.MustRegister(d.outbox, "alert", printText)

	d.commit(func(ctx context.Context) error {
		return errors.Join(report.Schedule(ctx, "slow"), alert.Schedule(ctx, "urgent"))
	})
	d.drain()
	// Output: urgent
}

func Example_archive() {
	d := newDemo(jetoutbox.Config{Archive: 30 * 24 * time.Hour})
	defer d.close()
	d.commit(jetoutbox.MustRegister(d.outbox, "ping", func(context.Context) error { return nil }).Schedule)
	for _, wait := range []time.Duration{0, 31 * 24 * time.Hour} {
		d.drainAfter(wait)
		n, err := d.outbox.Count(context.Background(), jetoutbox.Filter{State: jetoutbox.Archived})
		exitOn(err)
		fmt.Println(n, "archived")
	}
	// Output:
	// 1 archived
	// 0 archived
}

func printText(_ context.Context, text string) error {
	fmt.Println(text)
	return nil
}
