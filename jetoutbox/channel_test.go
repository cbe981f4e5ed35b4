package jetoutbox_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/jetoutbox/outbox/internal/fixture"
	"github.com/jetoutbox/outbox/internal/testdb"
	"github.com/jetoutbox/outbox/jetoutbox"
	"github.com/jetoutbox/outbox/txctx"
)

func newChannel(app *fixture.App, name string, cfg jetoutbox.ChannelConfig, sink jetoutbox.SinkFunc) *jetoutbox.Channel {
	app.T.Helper()
	cfg.Sink = sink
	channel, err := jetoutbox.NewChannel(app.T.Context(), app.Outbox, name, cfg)
	require.NoError(app.T, err)
	return channel
}

// appendNumbers appends events that carry the numbers, over some keys or none.
func appendNumbers(app *fixture.App, channel *jetoutbox.Channel, keys int, numbers ...int) {
	app.T.Helper()
	events := make([]jetoutbox.Event, len(numbers))
	for i, n := range numbers {
		if events[i].Payload = n; keys > 0 {
			events[i].PartitionKey = fmt.Sprint("key", n%keys)
		}
	}
	app.Commit(func(ctx context.Context) error { return channel.Append(ctx, events...) })
}

func numbersOf(batch []jetoutbox.Record) []int {
	numbers := make([]int, len(batch))
	for i, r := range batch {
		numbers[i], _ = strconv.Atoi(string(r.Payload))
	}
	return numbers
}

func deliverTo(out chan int) jetoutbox.SinkFunc {
	return func(_ context.Context, batch []jetoutbox.Record) error {
		for _, n := range numbersOf(batch) {
			out <- n
		}
		return nil
	}
}

func TestEventsArriveAsAppended(t *testing.T) {
	everywhere(t, func(t *testing.T, d *testdb.Database) {
		app := fixture.New(t, d, noPoll())
		var got []jetoutbox.Record
		channel := newChannel(app, "", jetoutbox.ChannelConfig{Table: "events", Concurrency: 1}, func(_ context.Context, batch []jetoutbox.Record) error {
			got = append(got, batch...)
			return jetoutbox.BatchError{}
		})
		found, ok := app.Channel("default")
		assert.True(t, ok && found == channel)

		reused, large := []byte{0, 255}, strings.Repeat("x", 300<<10)
		require.NoError(t, app.Txm.RunTx(t.Context(), func(_ context.Context, tx *txctx.Tx) error {
			defer func() { reused[0] = 1 }()
			return channel.AppendTx(t.Context(), tx,
				jetoutbox.Event{Type: "paid", AggregateID: "7", Headers: map[string]string{"é": "\x00"}, Payload: struct{ N int }{1}},
				jetoutbox.Event{Payload: reused}, jetoutbox.Event{Payload: json.RawMessage(`{ "a" : 1 }`)},
				jetoutbox.Event{Payload: []byte(nil)}, jetoutbox.Event{Payload: `\ufffd`}, jetoutbox.Event{Payload: []byte(large)})
		}))
		assert.Equal(t, []int{6}, app.Ints("SELECT count(*) FROM events"))
		listed := app.Entries(jetoutbox.Filter{Queue: channel.Queue()})
		assert.Equal(t, jetoutbox.Summary{Succeeded: 6}, app.MustDrain())

		require.Len(t, got, 6)
		assert.Equal(t, jetoutbox.Record{
			ID: listed[0].ID, Type: "paid", AggregateID: "7", Headers: map[string]string{"é": "\x00"},
			Payload: []byte(`{"N":1}`), CreatedAt: listed[0].CreatedAt, Attempt: 1,
		}, got[0])
		for i, want := range []string{"\x00\xff", `{ "a" : 1 }`, "", `"\\ufffd"`, large} {
			assert.True(t, want == string(got[i+1].Payload), "payload %d", i+1)
			assert.Empty(t, got[i+1].Type)
		}
	})
}

func TestBadChannelsAndEventsAreRefused(t *testing.T) {
	t.Parallel()
	app := fixture.New(t, testdb.New(t, testdb.SQLite), noPoll())
	channel := newChannel(app, "taken", jetoutbox.ChannelConfig{AppendOnly: true}, nil)
	for want, cfg := range map[string]jetoutbox.ChannelConfig{
		"needs a Sink":    {},
		"BatchSize is -1": {AppendOnly: true, BatchSize: -1},
		"table name":      {AppendOnly: true, Table: "No"},
	} {
		_, err := jetoutbox.NewChannel(t.Context(), app.Outbox, "new", cfg)
		assert.ErrorContains(t, err, want)
	}
	_, err := jetoutbox.NewChannel(t.Context(), app.Outbox, "taken", jetoutbox.ChannelConfig{AppendOnly: true})
	assert.ErrorContains(t, err, "used twice")
	assert.ErrorIs(t, channel.Append(t.Context(), jetoutbox.Event{}), txctx.ErrNoTransaction)
	app.Commit(func(ctx context.Context) error {
		for want, event := range map[string]jetoutbox.Event{
			"partition key":      {PartitionKey: "\xff"},
			"Type":               {Type: "\xff"},
			`header "h"`:         {Headers: map[string]string{"h": "\xff"}},
			"may have 32768":     {Headers: map[string]string{"h": strings.Repeat("v", jetoutbox.MaxMetadata)}},
			"unsupported type":   {Payload: make(chan int)},
			"JSON would change":  {Payload: []string{"\xff"}},
			"over the limit of ": {Payload: make([]byte, jetoutbox.MaxPayload+1)},
		} {
			err := channel.Append(ctx, jetoutbox.Event{}, event)
			assert.ErrorContains(t, err, "event 1")
			assert.ErrorContains(t, err, want)
		}
		return channel.Append(ctx, jetoutbox.Event{})
	})
	assert.Equal(t, jetoutbox.Summary{}, app.MustDrain(), "it only appends")
	assert.Len(t, app.Entries(jetoutbox.Filter{}), 1)
}

func TestForwardedJSONMayHoldAReplacementCharacter(t *testing.T) {
	t.Parallel()
	type envelope struct {
		Note    string
		Data    map[string][]*json.RawMessage
		Skipped json.RawMessage `json:"-"`
	}
	app := fixture.New(t, testdb.New(t, testdb.SQLite), noPoll())
	channel := newChannel(app, "c", jetoutbox.ChannelConfig{AppendOnly: true}, nil)
	raw := json.RawMessage(`"\ufffd"`)
	forwarded := envelope{Data: map[string][]*json.RawMessage{"a": {&raw, nil}}, Skipped: raw}
	app.Commit(func(ctx context.Context) error {
		damaged := forwarded
		damaged.Note = "\xff"
		assert.ErrorContains(t, channel.Append(ctx, jetoutbox.Event{Payload: damaged}), "JSON would change")
		return channel.Append(ctx, jetoutbox.Event{Payload: &forwarded})
	})
	assert.JSONEq(t, `{"Note":"","Data":{"a":["\ufffd",null]}}`, string(app.Entries(jetoutbox.Filter{})[0].Payload))
}

func TestOneKeyFillsBatchesInOrder(t *testing.T) {
	everywhere(t, func(t *testing.T, d *testdb.Database) {
		app := fixture.New(t, d, noPoll())
		var sizes, got []int
		channel := newChannel(app, "c", jetoutbox.ChannelConfig{}, func(_ context.Context, batch []jetoutbox.Record) error {
			sizes, got = append(sizes, len(batch)), append(got, numbersOf(batch)...)
			return nil
		})
		appendNumbers(app, channel, 1, upTo(3000)...)
		app.MustDrain()
		assert.Equal(t, upTo(3000), got)
		assert.Equal(t, 250, slices.Max(sizes))
		assert.Less(t, len(sizes), 40)
	})
}

func TestBatchWaitsToFillAndCapacityNeverBlocksTheApplication(t *testing.T) {
	everywhere(t, func(t *testing.T, d *testdb.Database) {
		app := fixture.New(t, d, noPoll())
		batches, proceed := make(chan []int, 100), make(chan struct{})
		channel := newChannel(app, "c", jetoutbox.ChannelConfig{BatchSize: 5, BatchWait: time.Hour, Capacity: 10}, func(_ context.Context, batch []jetoutbox.Record) error {
			batches <- numbersOf(batch)
			<-proceed
			return nil
		})
		brief := make(chan int, 1)
		hasty := newChannel(app, "hasty", jetoutbox.ChannelConfig{BatchWait: 30 * time.Millisecond}, deliverTo(brief))
		app.Start()
		appendNumbers(app, hasty, 0, 7)
		assert.Equal(t, 7, fixture.Receive(t, brief))

		for n := range 30 {
			appendNumbers(app, channel, 0, n)
		}
		got := receiveN(t, batches, 2)
		app.AwaitCount(jetoutbox.Filter{State: jetoutbox.Due}, 20)
		close(proceed)
		got = append(got, receiveN(t, batches, 4)...)
		assert.Equal(t, upTo(30), sorted(slices.Concat(got...)))
	})
}

func TestPoisonousRecordsDieWithoutTheirNeighbours(t *testing.T) {
	for name, c := range map[string]struct {
		poison []int
		keys   int
		err    error
	}{
		"one of 100":       {[]int{37}, 0, errBoom},
		"first, with keys": {[]int{0}, 10, errBoom},
		"three":            {[]int{3, 37, 99}, 100, errBoom},
		"permanent":        {[]int{37}, 10, jetoutbox.Permanent(errBoom)},
		"retry after":      {[]int{37}, 10, jetoutbox.RetryAfter(time.Millisecond, errBoom)},
	} {
		t.Run(name, func(t *testing.T) {
			everywhere(t, func(t *testing.T, d *testdb.Database) {
				app := fixture.New(t, d, noPoll())
				arrived := make(chan int, 200)
				channel := newChannel(app, "c", jetoutbox.ChannelConfig{MaxAttempts: 3}, func(ctx context.Context, batch []jetoutbox.Record) error {
					if slices.ContainsFunc(numbersOf(batch), func(n int) bool { return slices.Contains(c.poison, n) }) {
						return c.err
					}
					return deliverTo(arrived)(ctx, batch)
				})
				appendNumbers(app, channel, c.keys, upTo(100)...)
				app.Start()
				want := slices.DeleteFunc(upTo(100), func(n int) bool {
					return slices.Contains(c.poison, n) || c.keys == 10 && n > c.poison[0] && n%10 == c.poison[0]%10
				})
				assert.Equal(t, want, sorted(receiveN(t, arrived, len(want))))
				app.AwaitCount(jetoutbox.Filter{State: jetoutbox.Dead}, int64(len(c.poison)))
				app.AwaitCount(jetoutbox.Filter{}, int64(100-len(want)))
				for _, entry := range app.Entries(jetoutbox.Filter{}) {
					n, _ := strconv.Atoi(string(entry.Payload))
					assert.Equal(t, slices.Contains(c.poison, n), entry.Attempt > 0, "record %d", n)
				}
			})
		})
	}
}

func TestNamedFailureHoldsBackTheRestOfItsKey(t *testing.T) {
	for _, writes := range []bool{false, true} {
		t.Run(fmt.Sprint("sink writes: ", writes), func(t *testing.T) {
			everywhere(t, func(t *testing.T, d *testdb.Database) {
				app := withEffects(fixture.New(t, d, jetoutbox.Config{Backoff: func(int) time.Duration { return time.Hour }}))
				broken := true
				channel := newChannel(app, "c", jetoutbox.ChannelConfig{}, func(ctx context.Context, batch []jetoutbox.Record) error {
					failed := jetoutbox.BatchError{}
					for i, n := range numbersOf(batch) {
						if writes {
							failed[i] = effect(ctx, app.Txm.DB(ctx), n)
						}
						if n == 4 && broken {
							failed[i] = errBoom
						}
					}
					return failed
				})
				appendNumbers(app, channel, 2, upTo(10)...)
				assert.Equal(t, jetoutbox.Summary{Succeeded: 7, Failed: 1}, app.MustDrain())
				var left []string
				for _, entry := range app.Entries(jetoutbox.Filter{}) {
					left = append(left, fmt.Sprintf("%s after %d", entry.Payload, entry.Attempt))
				}
				assert.Equal(t, []string{"4 after 1", "6 after 0", "8 after 0"}, left)

				broken = false
				_, err := app.Retry(t.Context(), jetoutbox.Filter{State: jetoutbox.Retrying})
				require.NoError(t, err)
				assert.Equal(t, jetoutbox.Summary{Succeeded: 3}, app.MustDrain())
				if writes {
					assert.Equal(t, upTo(10), effects(app))
				}
			})
		})
	}
}

func TestSinkThatIsDownIsBackedOffAndKillsNothing(t *testing.T) {
	everywhere(t, func(t *testing.T, d *testdb.Database) {
		app := fixture.New(t, d, noPoll())
		var down atomic.Bool
		var mu sync.Mutex
		var calls []time.Time
		arrived, elsewhere, tried := make(chan int, 1000), make(chan int, 10), make(chan int, 10_000)
		channel := newChannel(app, "down", jetoutbox.ChannelConfig{MaxAttempts: 1}, func(ctx context.Context, batch []jetoutbox.Record) error {
			if !down.Load() {
				return deliverTo(arrived)(ctx, batch)
			}
			mu.Lock()
			defer mu.Unlock()
			calls = append(calls, time.Now())
			tried <- len(batch)
			return errBoom
		})
		other := newChannel(app, "other", jetoutbox.ChannelConfig{}, deliverTo(elsewhere))
		app.Start()
		appendNumbers(app, channel, 0, -1)
		fixture.Receive(t, arrived)

		down.Store(true)
		appendNumbers(app, channel, 5, upTo(300)...)
		end := time.Now().Add(testdb.Scaled(0, time.Minute))
		receiveN(t, tried, 10)
		for time.Now().Before(end) {
			fixture.Receive(t, tried)
		}
		appendNumbers(app, other, 5, 0) // the same key, in another channel
		fixture.Receive(t, elsewhere)
		mu.Lock()
		assert.Greater(t, calls[9].Sub(calls[0]), 500*time.Millisecond)
		assert.Less(t, len(calls), 200)
		mu.Unlock()
		app.AwaitCount(jetoutbox.Filter{State: jetoutbox.Dead}, 0)

		down.Store(false)
		got := receiveN(t, arrived, 300)
		for key := range 5 {
			assert.True(t, slices.IsSorted(slices.DeleteFunc(slices.Clone(got), func(n int) bool { return n%5 != key })))
		}
		app.AwaitCount(jetoutbox.Filter{}, 0)
	})
}

func TestDrainLeavesASinkThatIsDownUntilTheAgeLimit(t *testing.T) {
	everywhere(t, func(t *testing.T, d *testdb.Database) {
		offset, advance := movableClock()
		var log bytes.Buffer
		app := fixture.New(t, d, jetoutbox.Config{ClockOffset: offset, Logger: slog.New(slog.NewTextHandler(&log, nil))})
		var result error
		channel := newChannel(app, "c", jetoutbox.ChannelConfig{MaxAttempts: 1}, func(context.Context, []jetoutbox.Record) error { return result })
		appendNumbers(app, channel, 0, 1)
		for _, result = range []error{errBoom, jetoutbox.RetryAfter(time.Hour, errBoom), jetoutbox.BatchError{5: errBoom}, errors.Join(jetoutbox.BatchError{0: errBoom}, errBoom)} {
			assert.Equal(t, jetoutbox.Summary{Failed: 1}, app.MustDrain())
		}
		assert.Regexp(t, `publishing to @c failed; its records stay stored" error=boom`, log.String())
		entry := app.Entries(jetoutbox.Filter{})[0]
		assert.Zero(t, entry.Attempt)
		assert.Contains(t, entry.LastError, "boom")
		advance(73 * time.Hour)
		assert.Equal(t, jetoutbox.Summary{Dead: 1}, app.MustDrain())
		_, err := app.Retry(t.Context(), jetoutbox.Filter{})
		require.NoError(t, err)
		assert.Equal(t, jetoutbox.Summary{Failed: 1}, app.MustDrain(), "a retry starts the age anew")

		appendNumbers(app, channel, 0, upTo(2000)...)
		summary := app.MustDrain()
		assert.Positive(t, summary.Failed)
		assert.Zero(t, summary.Dead)
	})
}

func TestRecordWithCorruptMetadataDiesAlone(t *testing.T) {
	everywhere(t, func(t *testing.T, d *testdb.Database) {
		app := fixture.New(t, d, noPoll())
		arrived := make(chan int, 10)
		appendNumbers(app, newChannel(app, "c", jetoutbox.ChannelConfig{}, deliverTo(arrived)), 2, upTo(6)...)
		app.Exec("UPDATE jetoutbox SET meta = '{' WHERE id = 3")
		assert.Equal(t, jetoutbox.Summary{Succeeded: 4, Dead: 1}, app.MustDrain())
		assert.Equal(t, []int{0, 1, 3, 5}, sorted(pending(arrived)))
		assert.Contains(t, app.Entries(jetoutbox.Filter{})[0].LastError, "metadata is corrupt")
	})
}

func TestJoinedBatchErrorsAllCount(t *testing.T) {
	everywhere(t, func(t *testing.T, d *testdb.Database) {
		app := fixture.New(t, d, jetoutbox.Config{MaxAttempts: 1})
		appendNumbers(app, newChannel(app, "c", jetoutbox.ChannelConfig{}, func(context.Context, []jetoutbox.Record) error {
			return errors.Join(jetoutbox.BatchError{0: errBoom}, fmt.Errorf("second: %w", jetoutbox.BatchError{2: errBoom}))
		}), 0, upTo(3)...)
		assert.Equal(t, jetoutbox.Summary{Succeeded: 1, Dead: 2}, app.MustDrain())
	})
}

func TestAToolFindsTheTablesOfOtherProcessesChannels(t *testing.T) {
	everywhere(t, func(t *testing.T, d *testdb.Database) {
		app, tool := fixture.New(t, d, noPoll()), fixture.New(t, d, noPoll())
		appendNumbers(app, newChannel(app, "kept", jetoutbox.ChannelConfig{AppendOnly: true, Table: "kept"}, nil), 0, 1)
		newChannel(app, "dropped", jetoutbox.ChannelConfig{AppendOnly: true, Table: "dropped"}, nil)
		app.Exec("DROP TABLE dropped")
		assert.Empty(t, tool.Entries(jetoutbox.Filter{}))
		require.NoError(t, tool.AttachChannelTables(t.Context()))
		assert.Len(t, tool.Entries(jetoutbox.Filter{Queue: "@kept"}), 1)
	})
}
