package outboxtest_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/jetoutbox/outbox/internal/testdb"
	"github.com/jetoutbox/outbox/jetoutbox"
	"github.com/jetoutbox/outbox/jetoutbox/outboxtest"
	"github.com/jetoutbox/outbox/txctx"
)

// The manual quotes these tests.

func sendWelcome(context.Context, int64) error { return nil }

func TestSignUpSchedulesAWelcome(t *testing.T) {
	t.Parallel()
	kit := outboxtest.New(t)
	welcome := jetoutbox.MustRegister(kit.Outbox, "welcome", sendWelcome)

	kit.Commit(func(ctx context.Context) error { return welcome.Schedule(ctx, 42) })

	kit.AssertScheduled(welcome, 42)
	kit.AssertNotScheduled(welcome, 43)
	require.Equal(t, 1, kit.RunDue().Succeeded)
}

func TestTypedAssertions(t *testing.T) {
	t.Parallel()
	kit, ctx := outboxtest.New(t), t.Context()
	welcome := jetoutbox.MustRegister(kit.Outbox, "welcome", sendWelcome)
	kit.Commit(func(ctx context.Context) error { return welcome.Schedule(ctx, 42) })

	require.NoError(t, outboxtest.Expect(kit, welcome)(ctx, 42))

	var customers []int64
	outboxtest.Calls(kit, welcome, func(_ context.Context, id int64) error {
		customers = append(customers, id)
		return nil
	})
	require.Equal(t, []int64{42}, customers)
}

func TestChargeEndsDead(t *testing.T) {
	t.Parallel()
	kit := outboxtest.New(t)
	charge := jetoutbox.MustRegister(kit.Outbox, "charge", func(context.Context) error { return errors.New("the bank is down") })
	kit.Commit(charge.Schedule)

	require.Equal(t, jetoutbox.Summary{Failed: 24, Dead: 1}, kit.RunAll())
}

func TestEventReachesTheSink(t *testing.T) {
	t.Parallel()
	kit, sink := outboxtest.New(t), &outboxtest.Sink{}
	orders, err := jetoutbox.NewChannel(t.Context(), kit.Outbox, "orders", jetoutbox.ChannelConfig{Sink: sink})
	require.NoError(t, err)

	kit.Commit(func(ctx context.Context) error { return orders.Append(ctx, jetoutbox.Event{Type: "placed"}) })
	kit.RunDue()
	require.Equal(t, "placed", sink.Records()[0].Type)
}

func TestUniqueKeyIsFreeAfterAWeek(t *testing.T) {
	t.Parallel()
	testdb.Each(t, func(t *testing.T, d *testdb.Database) {
		db, dialect := d.Open(t), d.Dialect
		kit := outboxtest.On(t, txctx.NewManager(db, dialect))
		once := jetoutbox.MustRegister(kit.Outbox, "welcome", sendWelcome).With(jetoutbox.UniqueKey("42"))
		schedule := func(ctx context.Context) error { return once.Schedule(ctx, 42) }

		kit.Commit(schedule)
		kit.RunFor(6 * 24 * time.Hour)
		require.ErrorIs(t, kit.Manager().Run(t.Context(), schedule), jetoutbox.ErrDuplicate)
		kit.Advance(25 * time.Hour)
		kit.Commit(schedule)
	})
}

// cleanups ends a kit's life before its test's.
type cleanups struct {
	testing.TB
	list []func()
}

func (c *cleanups) Cleanup(fn func()) { c.list = append([]func(){fn}, c.list...) }

func (c *cleanups) end() {
	for _, fn := range c.list {
		fn()
	}
}

func BenchmarkNew(b *testing.B) {
	for b.Loop() {
		c := &cleanups{TB: b}
		outboxtest.New(c)
		c.end()
	}
}

func TestAHandlersErrorCanBeReadWithoutAnOutbox(t *testing.T) {
	charge := func(_ context.Context, cents int) error {
		if cents < 0 {
			return jetoutbox.Permanent(errors.New("a negative amount"))
		}
		return jetoutbox.RetryAfter(time.Minute, errors.New("the bank is busy"))
	}
	require.True(t, jetoutbox.IsPermanent(charge(t.Context(), -1)))
	delay, _ := jetoutbox.RetryDelay(charge(t.Context(), 100))
	require.Equal(t, time.Minute, delay)
}
