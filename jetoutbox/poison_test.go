package jetoutbox_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/jetoutbox/outbox/internal/fixture"
	"github.com/jetoutbox/outbox/internal/testdb"
	"github.com/jetoutbox/outbox/jetoutbox"
	"github.com/jetoutbox/outbox/txctx"
)

func TestALoneRecordRestsWhereAnOperatorCanDiscardIt(t *testing.T) {
	everywhere(t, func(t *testing.T, d *testdb.Database) {
		app := fixture.New(t, d, noPoll())
		channel := newChannel(app, "c", jetoutbox.ChannelConfig{BatchSize: 1}, func(context.Context, []jetoutbox.Record) error {
			return jetoutbox.RetryAfter(time.Hour, errBoom)
		})
		appendNumbers(app, channel, 1, 0, 1)
		app.Start()
		retrying := jetoutbox.Filter{State: jetoutbox.Retrying}
		app.AwaitCount(retrying, 1)
		assert.Zero(t, app.Entries(retrying)[0].Attempt)

		blocked, err := app.BlockedKeys(t.Context(), 10)
		require.NoError(t, err)
		assert.Len(t, blocked, 1)
		n, err := app.Discard(t.Context(), retrying)
		require.NoError(t, err)
		assert.EqualValues(t, 1, n)
	})
}

// No other record succeeds here, so only its earlier charge speaks against it.
func TestAChargedRecordThatKeepsDrawingRetryAfterEndsDead(t *testing.T) {
	everywhere(t, func(t *testing.T, d *testdb.Database) {
		app := fixture.New(t, d, noPoll())
		channel := newChannel(app, "c", jetoutbox.ChannelConfig{MaxAttempts: 3}, func(_ context.Context, batch []jetoutbox.Record) error {
			if batch[0].Attempt == 1 {
				return jetoutbox.BatchError{0: errBoom}
			}
			return jetoutbox.RetryAfter(0, errBoom)
		})
		appendNumbers(app, channel, 0, 1)
		assert.Equal(t, jetoutbox.Summary{Failed: 2, Dead: 1}, app.MustDrain())
	})
}

func TestASinksOwnUnknownCommitIsAFailure(t *testing.T) {
	everywhere(t, func(t *testing.T, d *testdb.Database) {
		app := fixture.New(t, d, noPoll())
		channel := newChannel(app, "c", jetoutbox.ChannelConfig{}, func(context.Context, []jetoutbox.Record) error {
			return fmt.Errorf("the other database: %w", txctx.ErrCommitUnknown)
		})
		appendNumbers(app, channel, 0, 1)
		assert.Equal(t, jetoutbox.Summary{Failed: 1}, app.MustDrain())
		assert.Contains(t, app.Entries(jetoutbox.Filter{})[0].LastError, "the other database")
	})
}
