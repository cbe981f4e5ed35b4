package jetoutbox_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/jetoutbox/outbox/internal/fixture"
	"github.com/jetoutbox/outbox/internal/testdb"
	"github.com/jetoutbox/outbox/jetoutbox"
)

// Every kind of entry shares one table and one engine, so they are tried together too.
func TestAllKindsOfEntryShareOneTable(t *testing.T) {
	t.Parallel()
	for _, mode := range []string{"run", "drain"} {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			testdb.Each(t, func(t *testing.T, d *testdb.Database) { allKinds(t, d, mode == "run") })
		})
	}
}

func allKinds(t *testing.T, d *testdb.Database, live bool) {
	app := fixture.New(t, d, jetoutbox.Config{Backoff: fixture.NoBackoff, PollInterval: time.Hour, Lease: time.Hour, Archive: time.Hour})
	app.Exec("CREATE TABLE effects (n integer)")
	var mu sync.Mutex
	seen := map[string][]int{}
	note := func(key string, n int) {
		mu.Lock()
		defer mu.Unlock()
		seen[key] = append(seen[key], n)
	}
	step := func(ctx context.Context, key string, n int, _ string) error {
		if entry, _ := jetoutbox.EntryFrom(ctx); n%7 == 0 && entry.Attempt == 1 {
			return errors.New("not yet")
		}
		if n%5 == 0 {
			if _, err := app.Txm.DB(ctx).ExecContext(ctx, fmt.Sprintf("INSERT INTO effects VALUES (%d)", n)); err != nil {
				return err
			}
		}
		note(key, n)
		return nil
	}
	tasks := []*jetoutbox.Task[func(context.Context, string, int, string) error]{
		jetoutbox.MustRegister(app.Outbox, "a", step),
		jetoutbox.MustRegister(app.Outbox, "b", step),
		jetoutbox.MustRegister(app.Outbox, "c", step, jetoutbox.InQueue("other")),
	}
	channel, err := jetoutbox.NewChannel(t.Context(), app.Outbox, "", jetoutbox.ChannelConfig{
		MaxAttempts: 2,
		Sink: jetoutbox.SinkFunc(func(_ context.Context, batch []jetoutbox.Record) error {
			for _, r := range batch {
				if r.Type == "poison" {
					return errors.New("refused")
				}
			}
			for _, r := range batch {
				note("event "+r.PartitionKey, int(r.Payload[0]))
			}
			return nil
		}),
	})
	require.NoError(t, err)
	if live {
		app.Start()
	}

	const rounds = 60
	want := map[string][]int{}
	for n := range rounds {
		key := fmt.Sprint("key", n%4)
		want[key], want["event "+key] = append(want[key], n), append(want["event "+key], n)
		app.Commit(func(ctx context.Context) error {
			unique := tasks[0].With(jetoutbox.UniqueKey(fmt.Sprint(n)), jetoutbox.SkipDuplicate())
			events := []jetoutbox.Event{{PartitionKey: key, Payload: []byte{byte(n)}}}
			if n == 10 {
				events = append(events, jetoutbox.Event{Type: "poison"})
			}
			return errors.Join(
				tasks[n%3].With(jetoutbox.Ordered(key)).Schedule(ctx, key, n, ""),
				tasks[0].Schedule(ctx, "plain", n, strings.Repeat("é'\\", n*200)),
				unique.Schedule(ctx, "unique", n, ""), unique.Schedule(ctx, "unique", n, ""),
				channel.Append(ctx, events...))
		})
	}
	if !live {
		summary := app.MustDrain()
		assert.Equal(t, 4*rounds, summary.Succeeded)
		assert.Equal(t, 1, summary.Dead)
	}
	app.AwaitCount(jetoutbox.Filter{State: jetoutbox.Archived}, 4*rounds)
	if live { // others must get through after it for the sink to be cleared of blame
		app.Commit(func(ctx context.Context) error { return channel.Append(ctx, jetoutbox.Event{Payload: []byte{0}}) })
	}
	app.AwaitCount(jetoutbox.Filter{State: jetoutbox.Dead}, 1)
	app.AwaitCount(jetoutbox.Filter{}, 1)

	mu.Lock()
	defer mu.Unlock()
	for key, order := range want {
		assert.Equal(t, order, seen[key], key)
	}
	assert.Len(t, seen["plain"], rounds)
	assert.Len(t, seen["unique"], rounds)
	assert.Len(t, app.Ints("SELECT n FROM effects"), 3*rounds/5)

	n, err := app.Discard(t.Context(), jetoutbox.Filter{State: jetoutbox.Dead})
	require.NoError(t, err)
	assert.EqualValues(t, 1, n)
}
