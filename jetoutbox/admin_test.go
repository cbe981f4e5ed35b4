package jetoutbox_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/jetoutbox/outbox/internal/fixture"
	"github.com/jetoutbox/outbox/internal/pinned"
	"github.com/jetoutbox/outbox/internal/store"
	"github.com/jetoutbox/outbox/internal/testdb"
	"github.com/jetoutbox/outbox/jetoutbox"
)

// insertFiller adds side² entries named "filler" in the state column given.
func insertFiller(app *fixture.App, side, state int, runAt time.Time) {
	shelf := runAt.UnixMicro()
	if state < 0 {
		shelf = store.ShelfDead
	}
	app.Exec(fmt.Sprintf(`INSERT INTO jetoutbox (nonce, created_at, run_at, shelf, state, attempts, name, queue, payload)
		WITH RECURSIVE d (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM d WHERE n < %d)
		SELECT 200000000000000, 0, %d, %d, %d, 3, 'filler', 'bulk', '["ok"]' FROM d a, d b`, side, runAt.UnixMicro(), shelf, state))
}

func adminIDs(entries []jetoutbox.Entry) (ids []string) {
	for _, e := range entries {
		ids = append(ids, e.ID)
	}
	return ids
}

func TestGetShowsAnEntryInAnyStateAndFromTheArchive(t *testing.T) {
	t.Parallel()
	testdb.Each(t, func(t *testing.T, d *testdb.Database) {
		ctx := t.Context()
		app := fixture.New(t, d, jetoutbox.Config{Archive: time.Hour})
		events, err := jetoutbox.NewChannel(ctx, app.Outbox, "events", jetoutbox.ChannelConfig{AppendOnly: true, Table: "own"})
		require.NoError(t, err)
		scheduleOutcomes(app, registerAdminTask(app, "mail"), "ok", "refused")
		headers := map[string]string{"tenant": "7"}
		app.Commit(func(ctx context.Context) error {
			return events.Append(ctx, jetoutbox.Event{Type: "paid", AggregateID: "order-1", Headers: headers, Payload: []byte{0, 255}})
		})
		listed := app.Entries(jetoutbox.Filter{OmitPayload: true})
		require.Len(t, listed, 3)
		app.MustDrain()

		var got []jetoutbox.Entry
		for i, state := range []jetoutbox.State{jetoutbox.Archived, jetoutbox.Dead, jetoutbox.Due} {
			assert.Nil(t, listed[i].Payload)
			entry, err := app.Get(ctx, listed[i].ID)
			require.NoError(t, err)
			assert.Equal(t, state, entry.State)
			got = append(got, entry)
		}
		assert.JSONEq(t, `["ok"]`, string(got[0].Payload))
		assert.Equal(t, "refused", got[1].LastError)
		assert.Equal(t, "order-1", got[2].AggregateID)
		assert.Equal(t, headers, got[2].Headers)
		assert.Equal(t, []byte{0, 255}, got[2].Payload)

		seq, _, _ := strings.Cut(listed[1].ID, "-")
		_, err = app.Get(ctx, seq+"-000000000000")
		assert.ErrorIs(t, err, jetoutbox.ErrNotFound)
		_, err = app.Get(ctx, "12")
		assert.ErrorIs(t, err, jetoutbox.ErrInvalidFilter)
	})
}

func TestFiltersFindTheSameEntriesHoweverManyLieBetween(t *testing.T) {
	t.Parallel()
	for _, side := range []int{1, 70, 100} {
		t.Run(fmt.Sprint(side*side), func(t *testing.T) {
			t.Parallel()
			testdb.Each(t, func(t *testing.T, d *testdb.Database) { filterAmongFiller(t, d, side) })
		})
	}
}

func filterAmongFiller(t *testing.T, d *testdb.Database, side int) {
	app := fixture.New(t, d, jetoutbox.Config{})
	mail, old := registerAdminTask(app, "mail"), declareAdminTask(app, "old", jetoutbox.InQueue("legacy"))
	events, err := jetoutbox.NewChannel(t.Context(), app.Outbox, "events", jetoutbox.ChannelConfig{AppendOnly: true})
	require.NoError(t, err)
	var all []jetoutbox.Entry
	for round := range 2 {
		scheduleOutcomes(app, mail, "refused", "retry")
		scheduleOutcomes(app, mail.With(jetoutbox.Ordered("k")), "stuck", "ok")
		scheduleOutcomes(app, old.With(jetoutbox.UniqueKey(fmt.Sprint("u", round))), "ok")
		scheduleOutcomes(app, old.With(jetoutbox.Delay(time.Hour)), "ok")
		app.Commit(func(ctx context.Context) error {
			return events.Append(ctx, jetoutbox.Event{PartitionKey: "k", Payload: 1})
		})
		app.MustDrain()
		if round == 0 {
			insertFiller(app, side, 0, time.Now().Add(time.Hour))
		}
	}
	for _, seq := range app.Ints("SELECT id FROM jetoutbox WHERE name <> 'filler' ORDER BY id") {
		entry, err := app.Get(t.Context(), fmt.Sprintf("%d-%x", seq, app.Ints(fmt.Sprint("SELECT nonce FROM jetoutbox WHERE id = ", seq))[0]))
		require.NoError(t, err)
		all = append(all, entry)
	}
	require.Len(t, all, 14)
	stats := adminStats(app)
	assert.Equal(t, jetoutbox.QueueStats{Name: "bulk", Delayed: int64(side * side)}, stats.Queues[1])
	assert.Contains(t, stats.Unhandled, jetoutbox.NameStats{Name: "old", Queue: "legacy", Waiting: 4})
	assert.Equal(t, side*side, len(app.Entries(jetoutbox.Filter{Name: "filler", Limit: side*side + 1, OmitPayload: true})))

	for _, c := range []struct {
		filter jetoutbox.Filter
		want   []int
	}{
		{jetoutbox.Filter{State: jetoutbox.Dead}, []int{0, 2, 7}},
		{jetoutbox.Filter{State: jetoutbox.Retrying}, []int{1, 8}},
		{jetoutbox.Filter{State: jetoutbox.Due}, []int{3, 4, 6, 9, 10, 11, 13}},
		{jetoutbox.Filter{State: jetoutbox.Delayed, Name: "old"}, []int{5, 12}},
		{jetoutbox.Filter{State: jetoutbox.Delayed, Queue: "legacy"}, []int{5, 12}},
		{jetoutbox.Filter{State: jetoutbox.Running}, nil},
		{jetoutbox.Filter{Name: "mail"}, []int{3, 9, 10, 1, 8, 0, 2, 7}},
		{jetoutbox.Filter{Queue: "legacy"}, []int{4, 11, 5, 12}},
		{jetoutbox.Filter{Queue: "@events"}, []int{6, 13}},
		{jetoutbox.Filter{OrderKey: "k"}, []int{2, 3, 6, 9, 10, 13}},
		{jetoutbox.Filter{OrderKey: "k", Queue: "default"}, []int{2, 3, 9, 10}},
		{jetoutbox.Filter{OrderKey: "k", Name: "@events"}, []int{6, 13}},
		{jetoutbox.Filter{UniqueKey: "u1"}, []int{11}},
		{jetoutbox.Filter{Error: "refused"}, []int{0, 7}},
		{jetoutbox.Filter{State: jetoutbox.Dead, Error: "refused"}, []int{0, 7}},
		{jetoutbox.Filter{IDs: []string{all[13].ID, all[0].ID}}, []int{0, 13}},
		{jetoutbox.Filter{IDs: []string{}}, nil},
	} {
		var want []string
		for _, i := range c.want {
			want = append(want, all[i].ID)
		}
		count, err := app.Count(t.Context(), c.filter)
		require.NoError(t, err)
		assert.EqualValues(t, len(want), count, "%+v", c.filter)
		var got []jetoutbox.Entry
		for c.filter.Limit = 3; ; c.filter.After = got[len(got)-1] {
			page := app.Entries(c.filter)
			if got = append(got, page...); len(page) < 3 {
				break
			}
		}
		assert.Equal(t, want, adminIDs(got), "%+v", c.filter)
	}
}

func TestAPageIsFullThoughAnEntryFinishesWhileItIsRead(t *testing.T) {
	t.Parallel()
	testdb.Each(t, func(t *testing.T, d *testdb.Database) {
		worker := fixture.New(t, d, jetoutbox.Config{})
		insertFiller(worker, 4, 0, time.Now())
		// The clock is read before each statement, which lets the test act between two.
		var statements atomic.Int64
		app := fixture.New(t, d, jetoutbox.Config{ClockOffset: func() time.Duration {
			if statements.Add(-1) == 0 {
				worker.Exec(fmt.Sprint("DELETE FROM jetoutbox WHERE id = ", worker.Ints("SELECT min(id) FROM jetoutbox")[0]))
			}
			return 0
		}})
		for before := int64(1); statements.Load() <= 0; before++ {
			statements.Store(before)
			assert.Len(t, app.Entries(jetoutbox.Filter{Limit: 3}), 3, "an entry went before statement %d", before)
		}
		assert.Less(t, len(worker.Entries(jetoutbox.Filter{})), 15)
	})
}

func TestADiscardEndsThoughEntriesKeepComing(t *testing.T) {
	t.Parallel()
	testdb.Each(t, func(t *testing.T, d *testdb.Database) {
		app := fixture.New(t, d, jetoutbox.Config{})
		insertFiller(app, 50, -1, time.Now())
		var later int64
		n, err := app.Discard(t.Context(), jetoutbox.Filter{State: jetoutbox.Dead, Progress: func(int64) {
			insertFiller(app, 3, -1, time.Now())
			later += 3 * 3
		}})
		require.NoError(t, err)
		assert.EqualValues(t, 50*50, n)
		app.AwaitCount(jetoutbox.Filter{}, later)
	})
}

func TestPagesRunThroughEveryTable(t *testing.T) {
	t.Parallel()
	testdb.Each(t, func(t *testing.T, d *testdb.Database) {
		app := fixture.New(t, d, jetoutbox.Config{})
		for _, table := range []string{"a", "z"} {
			channel, err := jetoutbox.NewChannel(t.Context(), app.Outbox, table, jetoutbox.ChannelConfig{AppendOnly: true, Table: table})
			require.NoError(t, err)
			app.Commit(func(ctx context.Context) error { return channel.Append(ctx, make([]jetoutbox.Event, 3)...) })
		}
		scheduleOutcomes(app, declareAdminTask(app, "mail"), "ok", "ok")
		var tables []string
		for f := (jetoutbox.Filter{Limit: 2}); len(app.Entries(f)) > 0; {
			for _, f.After = range app.Entries(f) {
				tables = append(tables, f.After.Table)
			}
		}
		assert.Equal(t, []string{"a", "a", "a", "jetoutbox", "jetoutbox", "z", "z", "z"}, tables)
	})
}

func TestRetryAndDiscardWorkInBoundedBatchesAndTellTheirProgress(t *testing.T) {
	t.Parallel()
	testdb.Each(t, func(t *testing.T, d *testdb.Database) {
		const total, maxBatch = 71 * 71, 2000
		app := fixture.New(t, d, jetoutbox.Config{})
		insertFiller(app, 71, -1, time.Now())
		dead := jetoutbox.Filter{State: jetoutbox.Dead}

		// Each batch is committed, so one that is interrupted can be repeated for the rest.
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		first, err := app.Retry(ctx, jetoutbox.Filter{Progress: func(int64) { cancel() }})
		require.ErrorIs(t, err, context.Canceled)
		assert.Positive(t, first)
		assert.LessOrEqual(t, first, int64(maxBatch))
		app.AwaitCount(dead, total-first)
		rest, err := app.Retry(t.Context(), jetoutbox.Filter{})
		require.NoError(t, err)
		assert.EqualValues(t, total, first+rest)
		assert.Equal(t, []int{0}, app.Ints("SELECT max(attempts) FROM jetoutbox"))

		steps := []int64{0}
		n, err := app.Discard(t.Context(), jetoutbox.Filter{State: jetoutbox.Due, Progress: func(done int64) {
			assert.LessOrEqual(t, done-steps[len(steps)-1], int64(maxBatch))
			app.AwaitCount(jetoutbox.Filter{}, total-done)
			steps = append(steps, done)
		}})
		require.NoError(t, err)
		assert.EqualValues(t, total, n)
		assert.EqualValues(t, total, slices.Max(steps))
	})
}

func TestRetryRunsADelayedOrRetryingEntryNowOnlyWhenAskedForThatState(t *testing.T) {
	t.Parallel()
	testdb.Each(t, func(t *testing.T, d *testdb.Database) {
		app := fixture.New(t, d, jetoutbox.Config{})
		task := registerAdminTask(app, "mail")
		scheduleOutcomes(app, task.With(jetoutbox.Delay(time.Hour)), "ok", "ok")
		scheduleOutcomes(app, task, "retry")
		app.MustDrain()
		ids := adminIDs(app.Entries(jetoutbox.Filter{}))
		for _, c := range []struct {
			filter jetoutbox.Filter
			want   jetoutbox.Summary
		}{
			{jetoutbox.Filter{IDs: ids}, jetoutbox.Summary{}},
			{jetoutbox.Filter{IDs: ids[:1], State: jetoutbox.Delayed}, jetoutbox.Summary{Succeeded: 1}},
			{jetoutbox.Filter{State: jetoutbox.Retrying}, jetoutbox.Summary{Failed: 1}},
		} {
			_, err := app.Retry(t.Context(), c.filter)
			require.NoError(t, err)
			assert.Equal(t, c.want, app.MustDrain())
		}
		assert.Equal(t, 2, app.Entries(jetoutbox.Filter{State: jetoutbox.Retrying})[0].Attempt, "only the dead get their attempts back")
	})
}

func TestAFilterThatCannotBeUsedChangesNothing(t *testing.T) {
	t.Parallel()
	app := fixture.New(t, testdb.New(t, testdb.SQLite), jetoutbox.Config{})
	scheduleOutcomes(app, declareAdminTask(app, "mail"), "ok")
	for want, f := range map[string]jetoutbox.Filter{
		"discard everything":   {OmitPayload: true, Progress: func(int64) {}},
		"none of due":          {State: "gone"},
		"cannot be retried":    {State: jetoutbox.Running},
		"applies only to":      {Name: "mail", Limit: 1},
		"Limit or After":       {State: jetoutbox.Dead, After: jetoutbox.Entry{ID: "1-800000000000"}},
		"is not an entry id":   {IDs: []string{"1"}},
		"contains a NUL":       {Name: "mail\x00"},
		"is not valid UTF-8":   {Error: "\xff"},
		"the number of IDs is": {IDs: slices.Repeat([]string{"1-800000000000"}, 10_001)},
	} {
		_, err := app.Discard(t.Context(), f)
		assert.ErrorIs(t, err, jetoutbox.ErrInvalidFilter)
		assert.ErrorContains(t, err, want)
	}
	for _, partial := range []jetoutbox.Entry{{ID: "1-800000000000", State: jetoutbox.Due}, {ID: "1-800000000000", RunAt: time.Now()}} {
		_, err := app.List(t.Context(), jetoutbox.Filter{Name: "mail", After: partial})
		assert.ErrorContains(t, err, "in order of time")
	}
	assert.ErrorIs(t, app.Pause(t.Context(), "two words"), jetoutbox.ErrInvalidFilter)
	assert.Len(t, app.Entries(jetoutbox.Filter{}), 1)
}

func TestADiscardOfABlockedKeyLetsNoneOfItRun(t *testing.T) {
	t.Parallel()
	testdb.Each(t, func(t *testing.T, d *testdb.Database) {
		const followers = 2500 // more than a batch
		app := fixture.New(t, d, jetoutbox.Config{})
		task := registerAdminTask(app, "step").With(jetoutbox.Ordered("k"))
		for way, discard := range map[string]func(jetoutbox.Filter) (int64, error){
			"at once": func(f jetoutbox.Filter) (int64, error) { return app.Discard(t.Context(), f) },
			"after a question": func(f jetoutbox.Filter) (int64, error) {
				ids, _, err := pinned.IDs(t.Context(), app.Outbox, f)
				require.NoError(t, err)
				return pinned.Discard(t.Context(), app.Outbox, f, ids)
			},
		} {
			scheduleOutcomes(app, task, append([]string{"refused"}, slices.Repeat([]string{"ok"}, followers)...)...)
			app.MustDrain()
			n, err := discard(jetoutbox.Filter{OrderKey: "k", Progress: func(int64) { assert.Zero(t, app.MustDrain().Succeeded, way) }})
			require.NoError(t, err)
			assert.EqualValues(t, 1+followers, n, way)
		}
	})
}
