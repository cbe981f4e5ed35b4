package jetoutbox_test

import (
	"context"
	"database/sql"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/jetoutbox/outbox/internal/fixture"
	"github.com/jetoutbox/outbox/internal/testdb"
	"github.com/jetoutbox/outbox/jetoutbox"
	"github.com/jetoutbox/outbox/txctx"
)

var updateDumps = flag.Bool("update-dumps", false, "rewrite testdata/v1; only until version 1 of the schema is released")

// The calls in the dumps, by number.
const (
	v1Archived = iota + 1 // its unique key is retained
	v1Dead
	v1Retrying
	v1KeyFirst // retrying, with two parked behind it
	v1KeySecond
	v1KeyThird
	v1Leased // and first of its key
	v1BehindLeased
	v1Waiting
	v1Unique
	v1Delayed
	v1Paused
	v1NewOnKey // not in the dumps
)

type v1Order struct {
	N    int
	Note string
	At   time.Time
	Raw  []byte
}

// v1Time is when the dumps were made, by their database's clock.
func v1Time() time.Time { return time.Date(2027, 1, 1, 0, 10, 0, 0, time.UTC) }

func v1Call(n int) v1Order { return v1Order{n, `O'Neil's "café"`, v1Time(), []byte{0, 255}} }

func v1Events() []jetoutbox.Event {
	return []jetoutbox.Event{
		{Type: "placed", AggregateID: "7", PartitionKey: "é", Headers: map[string]string{"tenant": "a'b"}, Payload: []byte(`{"n":1}`)},
		{Type: "paid", AggregateID: "7", PartitionKey: "é", Payload: []byte("not JSON")},
	}
}

type v1Handler = func(context.Context, *txctx.Tx, v1Order) error

// v1App is the application of the dumps, with a task in each of three queues.
type v1App struct {
	*fixture.App
	main, slow, paused *jetoutbox.Task[v1Handler]
	ticks              chan time.Time
	advance            func(time.Duration)
}

func newV1App(t *testing.T, d *testdb.Database, at time.Time, cfg jetoutbox.Config, handle v1Handler) *v1App {
	base := time.Until(at)
	moved, advance := movableClock()
	cfg.ClockOffset = func() time.Duration { return base + moved() }
	cfg.Instance, cfg.Archive = "v1", 24*time.Hour
	a := &v1App{App: fixture.New(t, d, cfg), ticks: make(chan time.Time, 10), advance: advance}
	a.main = jetoutbox.MustRegister(a.Outbox, "main", handle)
	a.slow = jetoutbox.MustRegister(a.Outbox, "slow", handle, jetoutbox.InQueue("slow"))
	a.paused = jetoutbox.MustRegister(a.Outbox, "paused", handle, jetoutbox.InQueue("paused"))
	_, err := jetoutbox.Periodic(a.Outbox, "hourly", jetoutbox.Every(time.Hour), func(_ context.Context, tick time.Time) error {
		a.ticks <- tick
		return nil
	})
	require.NoError(t, err)
	return a
}

func (a *v1App) schedule(task *jetoutbox.Task[v1Handler], n int, opts ...jetoutbox.CallOption) error {
	return a.Txm.RunTx(a.T.Context(), func(ctx context.Context, tx *txctx.Tx) error {
		return task.With(opts...).Schedule(ctx, tx, v1Call(n))
	})
}

// Every release must pass this with the dumps as they are.
func TestADatabaseOfSchemaVersion1IsFinished(t *testing.T) {
	if *updateDumps {
		for _, target := range []string{testdb.SQLite, testdb.Postgres, testdb.MySQL} {
			t.Run("update "+target, func(t *testing.T) { writeV1Dump(t, testdb.New(t, target)) })
		}
	}
	everywhere(t, func(t *testing.T, d *testdb.Database) {
		dump, err := os.ReadFile(v1DumpPath(d))
		require.NoError(t, err)
		db := d.Open(t)
		for statement := range strings.SplitSeq(strings.TrimSuffix(string(dump), ";\n"), ";\n\n") {
			_, err := db.ExecContext(t.Context(), statement)
			require.NoError(t, err, statement)
		}

		// Past the lease and one tick, and short of the delay and the backoff.
		cfg := jetoutbox.Config{Lease: 2 * time.Second, PollInterval: 50 * time.Millisecond}
		app := newV1App(t, d, v1Time().Add(time.Hour), cfg, func(ctx context.Context, tx *txctx.Tx, order v1Order) error {
			assert.Equal(t, v1Call(order.N), order)
			_, err := tx.ExecContext(ctx, fmt.Sprintf("INSERT INTO effects SELECT %d + 100 * count(*) FROM effects", order.N))
			return err
		})
		withEffects(app.App)
		// An effect is its call's number, plus 100 for each effect before it.
		ran := func() (calls []int) {
			for _, n := range effects(app.App) {
				calls = append(calls, n%100)
			}
			return calls
		}
		records := make(chan jetoutbox.Record, 10)
		_, err = jetoutbox.NewChannel(t.Context(), app.Outbox, "orders", jetoutbox.ChannelConfig{
			Sink: jetoutbox.SinkFunc(func(_ context.Context, batch []jetoutbox.Record) error {
				for _, record := range batch {
					records <- record
				}
				return nil
			}),
		})
		require.NoError(t, err)

		for state, want := range map[jetoutbox.State]int{jetoutbox.Archived: 1, jetoutbox.Retrying: 2, jetoutbox.Delayed: 1} {
			assert.Len(t, app.Entries(jetoutbox.Filter{State: state}), want, state)
		}
		dead := app.Entries(jetoutbox.Filter{State: jetoutbox.Dead})
		require.Len(t, dead, 1)
		assert.Equal(t, "no such customer", dead[0].LastError)
		require.Len(t, dead[0].Errors, 1)
		assert.WithinDuration(t, v1Time(), dead[0].Errors[0].At, 10*time.Minute)
		for _, key := range []string{"retained", "in use"} {
			assert.ErrorIs(t, app.schedule(app.main, 0, jetoutbox.UniqueKey(key)), jetoutbox.ErrDuplicate, key)
		}
		require.NoError(t, app.schedule(app.main, v1NewOnKey, jetoutbox.Ordered("blocked")))

		stop := app.Start()
		assert.Equal(t, v1Time().Truncate(time.Hour).Add(time.Hour), fixture.Receive(t, app.ticks))
		for _, want := range v1Events() {
			got := fixture.Receive(t, records)
			assert.Equal(t, want, jetoutbox.Event{
				Type: got.Type, AggregateID: got.AggregateID, PartitionKey: got.PartitionKey, Headers: got.Headers, Payload: got.Payload,
			})
		}
		early := []int{v1Leased, v1BehindLeased, v1Waiting, v1Unique}
		late := []int{v1Dead, v1Retrying, v1KeyFirst, v1KeySecond, v1KeyThird, v1Delayed, v1Paused, v1NewOnKey}
		app.AwaitCount(jetoutbox.Filter{}, int64(len(late)))
		stop()
		app.MustDrain()
		assert.ElementsMatch(t, early, ran())

		app.advance(3 * time.Hour)
		app.MustDrain()
		assert.Len(t, app.Entries(jetoutbox.Filter{}), 2, "the dead and the paused call stay")
		require.NoError(t, app.Resume(t.Context(), "paused"))
		_, err = app.Retry(t.Context(), jetoutbox.Filter{})
		require.NoError(t, err)
		app.MustDrain()
		assert.Empty(t, app.Entries(jetoutbox.Filter{}))
		assert.Empty(t, pending(records))
		assert.ElementsMatch(t, append(early, late...), ran())
		assert.Regexp(t, fmt.Sprintf(`\b%d\b.*\b%d\b.*\b%d\b.*\b%d\b`, v1KeyFirst, v1KeySecond, v1KeyThird, v1NewOnKey), fmt.Sprint(ran()))
		assert.Regexp(t, fmt.Sprintf(`\b%d\b.*\b%d\b`, v1Leased, v1BehindLeased), fmt.Sprint(ran()))

		app.advance(8 * 24 * time.Hour)
		for _, key := range []string{"retained", "in use"} {
			assert.NoError(t, app.schedule(app.main, 0, jetoutbox.UniqueKey(key)), "the retention of %q has passed", key)
		}
	})
}

func v1DumpPath(d *testdb.Database) string {
	return filepath.Join("testdata", "v1", d.Dialect.Name()+".sql")
}

// writeV1Dump brings entries into each state through the public API, and dumps the tables.
func writeV1Dump(t *testing.T, d *testdb.Database) {
	scripts, err := jetoutbox.Migrations(d.Dialect, jetoutbox.Config{})
	require.NoError(t, err)
	require.Len(t, scripts, 1, "the schema is past version 1, whose dumps must stay as they are")

	started := make(chan struct{}, 1)
	handle := func(ctx context.Context, _ *txctx.Tx, order v1Order) error {
		switch order.N {
		case v1Archived:
			return nil
		case v1Dead:
			return jetoutbox.Permanent(errors.New("no such customer"))
		case v1Leased:
			started <- struct{}{}
			<-ctx.Done()
		}
		return jetoutbox.RetryAfter(2*time.Hour, errors.New("try later"))
	}
	app := newV1App(t, d, v1Time(), jetoutbox.Config{}, handle)
	require.NoError(t, errors.Join(
		app.schedule(app.main, v1Archived, jetoutbox.UniqueKey("retained")),
		app.schedule(app.main, v1Dead),
		app.schedule(app.main, v1Retrying),
		app.schedule(app.main, v1KeyFirst, jetoutbox.Ordered("blocked")),
		app.schedule(app.slow, v1KeySecond, jetoutbox.Ordered("blocked")),
		app.schedule(app.main, v1KeyThird, jetoutbox.Ordered("blocked")),
	))
	app.MustDrain()

	channel, err := jetoutbox.NewChannel(t.Context(), app.Outbox, "orders", jetoutbox.ChannelConfig{AppendOnly: true})
	require.NoError(t, err)
	app.Commit(func(ctx context.Context) error { return channel.Append(ctx, v1Events()...) })
	require.NoError(t, errors.Join(
		app.Pause(t.Context(), "paused"),
		app.schedule(app.slow, v1Leased, jetoutbox.Ordered("held")),
		app.schedule(app.main, v1BehindLeased, jetoutbox.Ordered("held")),
		app.schedule(app.main, v1Waiting),
		app.schedule(app.main, v1Unique, jetoutbox.UniqueKey("in use")),
		app.schedule(app.main, v1Delayed, jetoutbox.Delay(2*time.Hour)),
		app.schedule(app.paused, v1Paused),
	))
	// To the dump, a worker in mid-handler is one that died there.
	newV1App(t, d, v1Time().Add(time.Minute), jetoutbox.Config{Work: []string{"slow"}, ShutdownGrace: time.Second}, handle).Start()
	fixture.Receive(t, started)
	require.Len(t, app.Ints("SELECT id FROM jetoutbox WHERE state = order_hash AND last_error IS NULL"), 2, "parked followers")

	dump := "-- Schema version 1 with entries in every state. Later releases must finish it unchanged.\n" + scripts[0]
	for _, source := range []string{"jetoutbox", "jetoutbox_unique", "jetoutbox_archive", "jetoutbox_control WHERE kind <> 'version'"} {
		dump += dumpRows(t, app.DB, d.Name, source)
	}
	if d.Name == testdb.Postgres {
		dump += "\nSELECT setval(pg_get_serial_sequence('jetoutbox', 'id'), max(id)) FROM jetoutbox;\n"
	}
	require.NoError(t, os.MkdirAll(filepath.Dir(v1DumpPath(d)), 0o755))
	require.NoError(t, os.WriteFile(v1DumpPath(d), []byte(dump), 0o644))
}

func dumpRows(t *testing.T, db *sql.DB, target, source string) string {
	rows, err := db.QueryContext(t.Context(), "SELECT * FROM "+source+" ORDER BY 1, 2")
	require.NoError(t, err)
	defer rows.Close()
	columns, err := rows.Columns()
	require.NoError(t, err)
	var tuples []string
	for rows.Next() {
		values, literals := make([]any, len(columns)), make([]string, len(columns))
		for i := range values {
			values[i] = &values[i]
		}
		require.NoError(t, rows.Scan(values...))
		for i, value := range values {
			literals[i] = dumpLiteral(target, value)
		}
		tuples = append(tuples, "("+strings.Join(literals, ", ")+")")
	}
	require.NoError(t, rows.Err())
	return fmt.Sprintf("\nINSERT INTO %s (%s) VALUES\n%s;\n", strings.Fields(source)[0], strings.Join(columns, ", "), strings.Join(tuples, ",\n"))
}

func dumpLiteral(target string, value any) string {
	switch value := value.(type) {
	case nil:
		return "NULL"
	case string:
		return "'" + strings.ReplaceAll(value, "'", "''") + "'"
	case []byte:
		text := dumpLiteral(target, string(value))
		return map[string]string{
			testdb.SQLite:   "CAST(" + text + " AS BLOB)",
			testdb.Postgres: "convert_to(" + text + ", 'UTF8')",
			testdb.MySQL:    strings.ReplaceAll(text, `\`, `\\`),
		}[target]
	}
	return fmt.Sprint(value)
}
