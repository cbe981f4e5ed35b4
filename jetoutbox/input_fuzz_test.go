package jetoutbox_test

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/jetoutbox/outbox/internal/fixture"
	"github.com/jetoutbox/outbox/internal/testdb"
	"github.com/jetoutbox/outbox/jetoutbox"
)

func FuzzFiltersOnSQLite(f *testing.F)   { fuzzFilters(f, testdb.SQLite) }
func FuzzFiltersOnPostgres(f *testing.F) { fuzzFilters(f, testdb.Postgres) }
func FuzzFiltersOnMySQL(f *testing.F)    { fuzzFilters(f, testdb.MySQL) }
func FuzzFiltersOnMariaDB(f *testing.F)  { fuzzFilters(f, testdb.MariaDB) }

// fuzzFilters has one dead entry, which a filter must select by its exact values and by no others.
func fuzzFilters(f *testing.F, target string) {
	const name, key, reason = "task", `Ké'y\`, "100% b_d"
	app := fixture.New(f, testdb.New(f, target), jetoutbox.Config{})
	task := jetoutbox.MustRegister(app.Outbox, name, func(context.Context) error {
		return jetoutbox.Permanent(errors.New(reason + "\nmore"))
	})
	app.Commit(task.With(jetoutbox.Ordered(key), jetoutbox.UniqueKey(key)).Schedule)
	app.MustDrain()
	id := app.Entries(jetoutbox.Filter{})[0].ID

	fields := []struct {
		matching string
		filter   func(string) jetoutbox.Filter
	}{
		{"dead", func(s string) jetoutbox.Filter { return jetoutbox.Filter{State: jetoutbox.State(s)} }},
		{name, func(s string) jetoutbox.Filter { return jetoutbox.Filter{Name: s} }},
		{jetoutbox.DefaultQueue, func(s string) jetoutbox.Filter { return jetoutbox.Filter{Queue: s} }},
		{key, func(s string) jetoutbox.Filter { return jetoutbox.Filter{OrderKey: s} }},
		{key, func(s string) jetoutbox.Filter { return jetoutbox.Filter{UniqueKey: s} }},
		{reason, func(s string) jetoutbox.Filter { return jetoutbox.Filter{Error: s} }},
		{id, func(s string) jetoutbox.Filter { return jetoutbox.Filter{IDs: []string{s}} }},
	}
	for i, field := range fields {
		for _, text := range []string{
			field.matching, field.matching + " ", field.matching + "\n", field.matching + "\nmore", field.matching[:2],
			"KE'Y\\", "TASK", "%", "100% bad", "' OR ''='", "#t0#", "$1?", "\x00", "\xff", "1-800000000000",
		} {
			f.Add(uint8(i), text)
		}
	}
	f.Fuzz(func(t *testing.T, which uint8, text string) {
		field := fields[int(which)%len(fields)]
		filter := field.filter(text)
		matches := text == field.matching || text == "" && filter.IDs == nil
		if filter.IDs != nil { // its numbers may be spelt in other ways
			matches = strings.EqualFold(strings.TrimLeft(text, "+0"), id)
		}
		entries, err := app.List(t.Context(), filter)
		if err != nil {
			require.ErrorIs(t, err, jetoutbox.ErrInvalidFilter)
			require.NotEqual(t, field.matching, text)
			return
		}
		require.Equal(t, matches, len(entries) == 1, "%+v", filter)
		count, err := app.Count(t.Context(), filter)
		require.NoError(t, err)
		require.EqualValues(t, len(entries), count)
	})
}

// Anything may be published on a shared Redis or PostgreSQL channel.
func FuzzAWakeUpStillWorksAfterAnyMessage(f *testing.F) {
	d, cfg := testdb.New(f, testdb.SQLite), noPoll()
	cfg.WakeUp, cfg.Logger = jetoutbox.MemoryWakeUp(), slog.New(slog.DiscardHandler)
	producer, worker := fixture.New(f, d, cfg), fixture.New(f, d, cfg)
	task, _ := echo(producer, "echo")
	_, ran := echo(worker, "echo")
	worker.Start()
	for _, seed := range []string{"", " ", "jetoutbox", "jetoutbox echo", "jetoutbox  echo echo @", "other echo", "\x00\xff\n", strings.Repeat("jetoutbox ", 1000)} {
		f.Add(seed)
	}
	n := 0
	f.Fuzz(func(t *testing.T, message string) {
		require.NoError(t, cfg.WakeUp.Notify(t.Context(), message))
		n++
		require.NoError(t, producer.Txm.Run(t.Context(), func(ctx context.Context) error { return task.Schedule(ctx, n) }))
		require.Equal(t, n, fixture.Receive(t, ran))
	})
}
