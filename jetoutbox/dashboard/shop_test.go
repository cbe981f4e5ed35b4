package dashboard_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/jetoutbox/outbox/jetoutbox"
	"github.com/jetoutbox/outbox/jetoutbox/dashboard"
)

type order struct {
	ID       int64
	Customer string
	Cents    int64
}

// busyShop has something to show on every page.
func busyShop(t *testing.T) *site {
	s := sqliteSite(t, dashboard.Config{Auth: dashboard.AlreadyProtected(), Title: "shop, production", Refresh: 200 * time.Millisecond})
	charge := jetoutbox.MustRegister(s.Outbox, "charge-card", func(ctx context.Context, o order) error {
		if o.ID%2 == 1 {
			return jetoutbox.RetryAfter(time.Hour, errors.New("payment gateway: 429 Too Many Requests"))
		}
		entry, _ := jetoutbox.EntryFrom(ctx)
		return jetoutbox.RetryAfter(0, fmt.Errorf("payment gateway: 503 Service Unavailable\nrequest %d-%d", o.ID, entry.Attempt))
	}, jetoutbox.InQueue("billing"), jetoutbox.MaxAttempts(3))
	s.Commit(func(ctx context.Context) (err error) {
		for i := range int64(14) {
			o := order{1040 + i, fmt.Sprint("customer-", 311+i%5), 1999 + 250*i}
			err = errors.Join(err, charge.With(jetoutbox.Ordered(o.Customer)).Schedule(ctx, o))
		}
		return err
	})
	s.schedule(s.mail, 23, "smtp: 550 5.1.1 mailbox unavailable", "ada@example.com")
	s.schedule(s.mail, 4, `template "welcome": no such field Coupon`, "grace@example.com")
	s.schedule(s.mail.With(jetoutbox.Delay(time.Hour)), 312, "", "")
	s.schedule(s.register("export", jetoutbox.InQueue("reports")), 9, "", "")
	require.NoError(t, s.Pause(t.Context(), "reports"))
	s.MustDrain()
	if *screenshots != "" {
		recordABurst(s)
	}
	return s
}

// recordABurst gives the charts half a minute of a sink that falls behind and catches up.
func recordABurst(s *site) {
	events, err := jetoutbox.NewChannel(s.t.Context(), s.Outbox, "orders", jetoutbox.ChannelConfig{
		BatchSize: 25, Concurrency: 1,
		Sink: jetoutbox.SinkFunc(func(context.Context, []jetoutbox.Record) error {
			time.Sleep(100 * time.Millisecond)
			return nil
		}),
	})
	require.NoError(s.t, err)
	_, err = s.Discard(s.t.Context(), jetoutbox.Filter{State: jetoutbox.Due, Queue: "reports"})
	require.NoError(s.t, err)
	s.Start()
	for _, rate := range []int{20, 24, 70, 130, 150, 90, 40, 20, 15, 30} {
		for range 15 {
			s.Commit(func(ctx context.Context) error { return events.Append(ctx, make([]jetoutbox.Event, rate)...) })
			s.get("")
			time.Sleep(200 * time.Millisecond)
		}
	}
}
