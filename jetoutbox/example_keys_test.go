package jetoutbox_test

import (
	"context"
	"errors"
	"fmt"
	"time"
	_ "time/tzdata"

	"github.com/jetoutbox/outbox/jetoutbox"
)

func ExampleOrdered() {
	d := newDemo(jetoutbox.Config{})
	defer d.close()
	pack := jetoutbox.MustRegister(d.outbox, "pack", func(ctx context.Context, order int) error {
		if entry, _ := jetoutbox.EntryFrom(ctx); entry.Attempt == 1 {
			fmt.Println("out of boxes")
			return errors.New("out of boxes")
		}
		fmt.Println("packed", order)
		return nil
	})
	ship := jetoutbox.MustRegister(d.outbox, "ship", func(_ context.Context, order int) error {
		fmt.Println("shipped", order)
		return nil
	})

	d.commit(func(ctx context.Context) error {
		key := jetoutbox.Ordered("order-7")
		return errors.Join(pack.With(key).Schedule(ctx, 7), ship.With(key).Schedule(ctx, 7))
	})
	d.drain()
	d.drainAfter(time.Minute)
	// Output:
	// out of boxes
	// packed 7
	// shipped 7
}

func ExampleUniqueKey() {
	d := newDemo(jetoutbox.Config{})
	defer d.close()
	receipt := jetoutbox.MustRegister(d.outbox, "receipt", printText)

	d.commit(func(ctx context.Context) error {
		once := receipt.With(jetoutbox.UniqueKey("order-7"))
		exitOn(once.Schedule(ctx, "first"))
		if err := once.Schedule(ctx, "second"); errors.Is(err, jetoutbox.ErrDuplicate) {
			fmt.Println("a duplicate") // the transaction can still commit
		}
		return once.With(jetoutbox.SkipDuplicate()).Schedule(ctx, "third") // nil, and does nothing
	})
	d.drain()
	// Output:
	// a duplicate
	// first
}

func ExampleTask_Cancel() {
	d := newDemo(jetoutbox.Config{})
	defer d.close()
	remind := jetoutbox.MustRegister(d.outbox, "remind", printText)
	d.commit(func(ctx context.Context) error {
		return remind.With(jetoutbox.UniqueKey("order-7"), jetoutbox.Delay(24*time.Hour)).Schedule(ctx, "please pay")
	})

	d.commit(func(ctx context.Context) error {
		// The order is paid in this transaction.
		cancelled, err := remind.Cancel(ctx, "order-7")
		fmt.Println("cancelled:", cancelled)
		return err
	})
	d.drainAfter(48 * time.Hour)
	// Output: cancelled: true
}

func ExampleDelay() {
	d := newDemo(jetoutbox.Config{})
	defer d.close()
	remind := jetoutbox.MustRegister(d.outbox, "remind", printText)
	deadline := time.Now().Add(36 * time.Hour)

	d.commit(func(ctx context.Context) error {
		return errors.Join(
			remind.With(jetoutbox.Delay(time.Hour)).Schedule(ctx, "after an hour"),
			remind.With(jetoutbox.At(deadline)).Schedule(ctx, "at the deadline"),
		)
	})
	for day := 1; day <= 2; day++ {
		fmt.Println("day", day)
		d.drainAfter(24 * time.Hour)
	}
	// Output:
	// day 1
	// after an hour
	// day 2
	// at the deadline
}

func ExamplePeriodic() {
	d := newDemo(jetoutbox.Config{})
	defer d.close()
	outbox := d.outbox
	report := jetoutbox.MustRegister(outbox, "report", printText)

	berlin, err := time.LoadLocation("Europe/Berlin")
	exitOn(err)
	_, err = jetoutbox.Periodic(outbox, "morning", jetoutbox.Cron("30 6 * * *", berlin), func(ctx context.Context, tick time.Time) error {
		return report.Schedule(ctx, "sales until "+tick.In(berlin).Format("15:04"))
	})
	exitOn(err)

	d.drainAfter(7 * 24 * time.Hour) // a week's downtime is made up by one run
	// Output: sales until 06:30
}

func ExampleEvery() {
	d := newDemo(jetoutbox.Config{})
	defer d.close()
	_, err := jetoutbox.Periodic(d.outbox, "sweep", jetoutbox.Every(time.Hour), func(_ context.Context, tick time.Time) error {
		fmt.Println("sweeping at minute", tick.Minute())
		return nil
	})
	exitOn(err)
	d.drainAfter(time.Hour)
	d.drainAfter(time.Hour)
	// Output:
	// sweeping at minute 0
	// sweeping at minute 0
}
