package jetoutbox_test

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/jetoutbox/outbox/internal/fixture"
	"github.com/jetoutbox/outbox/internal/testdb"
	"github.com/jetoutbox/outbox/jetoutbox"
)

// The operator shares nothing with the worker but the database.
func TestAPauseReachesAnotherProcessAndTakesBackWhatItHolds(t *testing.T) {
	t.Parallel()
	testdb.Each(t, func(t *testing.T, d *testdb.Database) {
		ctx := t.Context()
		// With this lease, no entry comes back by expiry.
		worker := fixture.New(t, d, jetoutbox.Config{Workers: 1, PollInterval: 20 * time.Millisecond, Lease: time.Hour})
		operator := fixture.New(t, d, jetoutbox.Config{})
		var started atomic.Int64
		inside, release := make(chan struct{}, 100), make(chan struct{})
		job := jetoutbox.MustRegister(worker.Outbox, "job", func(ctx context.Context) error {
			started.Add(1)
			inside <- struct{}{}
			select {
			case <-release:
			case <-ctx.Done():
			}
			return nil
		})
		other := registerAdminTask(worker, "other", jetoutbox.InQueue("other"))
		worker.Commit(func(ctx context.Context) (err error) {
			for range 10 {
				err = errors.Join(err, job.Schedule(ctx))
			}
			return err
		})
		worker.Start()
		fixture.Receive(t, inside)
		running := jetoutbox.Filter{State: jetoutbox.Running}
		require.Greater(t, len(operator.Entries(running)), 1, "the worker holds entries that have not started")

		for range 2 {
			require.NoError(t, operator.Pause(ctx, "default"))
		}
		operator.AwaitCount(running, 1)
		n, err := operator.Discard(ctx, jetoutbox.Filter{IDs: adminIDs(operator.Entries(running))})
		require.NoError(t, err)
		assert.Zero(t, n, "a held entry is not discarded")

		close(release)
		worker.Commit(job.Schedule)
		scheduleOutcomes(worker, other, "ok")
		operator.AwaitCount(jetoutbox.Filter{}, 10)
		assert.EqualValues(t, 1, started.Load(), "the running handler finished, and no other started")
		for _, entry := range operator.Entries(jetoutbox.Filter{}) {
			assert.Equal(t, jetoutbox.Due, entry.State)
			assert.Zero(t, entry.Attempt)
		}

		require.NoError(t, operator.Resume(ctx, "default"))
		operator.AwaitCount(jetoutbox.Filter{}, 0)
		assert.EqualValues(t, 11, started.Load())
	})
}

func TestAPausedChannelStaysPausedForAProcessThatStartsLater(t *testing.T) {
	t.Parallel()
	testdb.Each(t, func(t *testing.T, d *testdb.Database) {
		operator := fixture.New(t, d, jetoutbox.Config{})
		require.NoError(t, operator.Pause(t.Context(), "@events"))

		relay := fixture.New(t, d, jetoutbox.Config{})
		accept := jetoutbox.SinkFunc(func(context.Context, []jetoutbox.Record) error { return nil })
		events, err := jetoutbox.NewChannel(t.Context(), relay.Outbox, "events", jetoutbox.ChannelConfig{Sink: accept})
		require.NoError(t, err)
		relay.Commit(func(ctx context.Context) error {
			return events.Append(ctx, jetoutbox.Event{PartitionKey: "k"}, jetoutbox.Event{})
		})
		assert.Zero(t, relay.MustDrain())

		require.NoError(t, operator.Resume(t.Context(), events.Queue()))
		assert.Equal(t, 2, relay.MustDrain().Succeeded)
	})
}
