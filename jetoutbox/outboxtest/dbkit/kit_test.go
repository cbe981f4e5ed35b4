package dbkit_test

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"runtime"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/jetoutbox/outbox/internal/testdb"
	"github.com/jetoutbox/outbox/jetoutbox"
	"github.com/jetoutbox/outbox/jetoutbox/outboxtest/dbkit"
	"github.com/jetoutbox/outbox/txctx"
)

// spy takes the failures that a kit reports.
type spy struct {
	testing.TB
	message string
}

func (s *spy) Fatalf(format string, args ...any) {
	s.message = fmt.Sprintf(format, args...)
	runtime.Goexit()
}

func (s *spy) failure(fn func()) string {
	s.message = ""
	var group sync.WaitGroup
	group.Go(fn)
	group.Wait()
	return s.message
}

func manager(t *testing.T, d *testdb.Database) *txctx.Manager {
	return txctx.NewManager(d.Open(t), d.Dialect)
}

func TestFailedAssertionsShowWhatWasScheduled(t *testing.T) {
	t.Parallel()
	s, ctx := &spy{TB: t}, t.Context()
	kit := dbkit.On(s, manager(t, testdb.New(t, testdb.SQLite)))
	tag := jetoutbox.MustRegister(kit.Outbox, "tag", func(context.Context, *txctx.Tx, int64, ...string) error { return nil })
	other := jetoutbox.MustRegister(kit.Outbox, "other", func(context.Context) error { return nil })
	assert.Equal(t, "outboxtest: tag was not scheduled; committed instead: nothing", s.failure(func() { kit.AssertScheduled(tag) }))

	require.NoError(t, kit.Manager().RunTx(ctx, func(ctx context.Context, tx *txctx.Tx) error { return tag.Schedule(ctx, tx, 1, "a", "b") }))
	require.Error(t, kit.Manager().Run(ctx, func(ctx context.Context) error { return errors.Join(other.Schedule(ctx), errors.New("undo")) }))
	kit.RunDue()
	assert.Empty(t, s.failure(func() {
		assert.Equal(t, jetoutbox.Archived, kit.AssertScheduled(tag, 1, "a", "b").State)
		assert.NoError(t, dbkit.Expect(kit, tag)(ctx, nil, 1, "a", "b"))
		kit.AssertNotScheduled(tag, 1, "a")
		kit.AssertNotScheduled(other)
	}))
	const actual = "\n\ttag [1,[\"a\",\"b\"]] (archived)"
	for want, fn := range map[string]func(){
		`tag [2,["a"]] was not scheduled; committed instead:` + actual: func() { kit.AssertScheduled(tag, 2, "a") },
		`tag [3,["a"]] was not scheduled`:                              func() { _ = dbkit.Expect(kit, tag)(ctx, nil, 3, "a") },
		"other was not scheduled; committed instead:" + actual:         func() { kit.AssertScheduled(other) },
		"tag was scheduled, and should not have been:" + actual:        func() { kit.AssertNotScheduled(tag) },
		"do not fit task tag":                                          func() { kit.AssertNotScheduled(tag, "one") },
		"cannot go back":                                               func() { kit.Advance(-time.Second) },
		"at most one":                                                  func() { dbkit.On(s, kit.Manager(), jetoutbox.Config{}, jetoutbox.Config{}) },
		"saw 1 [a b]": func() {
			dbkit.Calls(kit, tag, func(_ context.Context, _ *txctx.Tx, id int64, tags ...string) error {
				return fmt.Errorf("saw %d %v", id, tags)
			})
		},
	} {
		assert.Contains(t, s.failure(fn), want)
	}
}

func TestClockStopsForEveryTickDelayAndRetry(t *testing.T) {
	t.Parallel()
	testdb.Each(t, func(t *testing.T, d *testdb.Database) {
		kit := dbkit.On(t, manager(t, d), jetoutbox.Config{Workers: 1, MaxAttempts: 3, Backoff: func(int) time.Duration { return 2 * time.Hour }})
		start := kit.Now().Truncate(time.Hour).Add(70 * time.Minute)
		kit.RunUntil(start)
		var seen []string
		_, err := jetoutbox.Periodic(kit.Outbox, "hourly", jetoutbox.Cron("@hourly", time.UTC), func(context.Context, time.Time) error {
			seen = append(seen, "tick")
			return nil
		})
		require.NoError(t, err)
		task := jetoutbox.MustRegister(kit.Outbox, "task", func(context.Context) error {
			seen = append(seen, "try")
			return errors.New("no")
		})
		unhandled, err := jetoutbox.Declare[func(context.Context) error](kit.Outbox, "unhandled")
		require.NoError(t, err)
		kit.Commit(unhandled.Schedule)
		kit.Commit(task.With(jetoutbox.Delay(time.Hour)).Schedule)

		assert.Zero(t, kit.RunDue())
		assert.Equal(t, jetoutbox.Summary{Succeeded: 2, Failed: 1}, kit.RunFor(2*time.Hour))
		assert.Equal(t, jetoutbox.Summary{Succeeded: 3, Failed: 1, Dead: 1}, kit.RunAll())
		assert.Equal(t, []string{"tick", "try", "tick", "tick", "try", "tick", "tick", "try"}, seen)
		assert.WithinDuration(t, start.Add(5*time.Hour), kit.Now(), 10*time.Minute)
		kit.Advance(48 * time.Hour)
		assert.Equal(t, jetoutbox.Summary{Succeeded: 1}, kit.RunDue())
	})
}

func TestKitsShareADatabaseAndLeaveNoTables(t *testing.T) {
	t.Parallel()
	testdb.Each(t, func(t *testing.T, d *testdb.Database) {
		txm, nothing := manager(t, d), func(context.Context) error { return nil }
		t.Run("two kits", func(t *testing.T) {
			a, b := dbkit.On(t, txm), dbkit.On(t, txm)
			a.Commit(jetoutbox.MustRegister(a.Outbox, "task", nothing).Schedule)
			b.AssertNotScheduled(jetoutbox.MustRegister(b.Outbox, "task", nothing))
			assert.Zero(t, b.RunDue())
			assert.Equal(t, 1, a.RunDue().Succeeded)

			for _, kit := range []*dbkit.Kit{a, b} {
				channel, err := jetoutbox.NewChannel(t.Context(), kit.Outbox, "audit", jetoutbox.ChannelConfig{Sink: &dbkit.Sink{}, Table: "audit_events"})
				require.NoError(t, err)
				kit.Commit(func(ctx context.Context) error { return channel.Append(ctx, jetoutbox.Event{}) })
			}
			assert.Equal(t, []int{1, 1}, []int{a.RunDue().Succeeded, b.RunDue().Succeeded}, "a channel's own table is not shared")
			_, err := jetoutbox.NewChannel(t.Context(), a.Outbox, "bad", jetoutbox.ChannelConfig{AppendOnly: true, Table: "Bad-Name"})
			assert.ErrorContains(t, err, "Bad-Name")
		})
		const mysql = "information_schema.tables WHERE table_schema = DATABASE()"
		tables := map[string]string{
			testdb.SQLite: "sqlite_master WHERE name LIKE 'outboxtest%'", testdb.Postgres: "pg_tables WHERE schemaname = current_schema()",
			testdb.MySQL: mysql, testdb.MariaDB: mysql,
		}
		var left int
		require.NoError(t, txm.Pool().QueryRowContext(t.Context(), "SELECT COUNT(*) FROM "+tables[d.Name]).Scan(&left))
		assert.Zero(t, left)
	})
}

func TestFailingSinkKeepsNothingUntilItIsMended(t *testing.T) {
	t.Parallel()
	kit, sink := dbkit.On(t, manager(t, testdb.New(t, testdb.SQLite))), &dbkit.Sink{}
	channel, err := jetoutbox.NewChannel(t.Context(), kit.Outbox, "", jetoutbox.ChannelConfig{Sink: sink})
	require.NoError(t, err)
	kit.Commit(func(ctx context.Context) error {
		return channel.Append(ctx, jetoutbox.Event{Payload: 1}, jetoutbox.Event{Payload: 2})
	})
	sink.Fail(errors.New("down"))
	assert.Zero(t, kit.RunDue().Succeeded)
	assert.Empty(t, sink.Records())
	sink.Fail(nil)
	assert.Equal(t, 2, kit.RunAll().Succeeded)
	assert.Len(t, sink.Records(), 2)
}

func TestRunAllGivesUpOnEndlessWork(t *testing.T) {
	t.Parallel()
	s := &spy{TB: t}
	kit := dbkit.On(s, manager(t, testdb.New(t, testdb.SQLite)))
	never, err := jetoutbox.Declare[func(context.Context, int) error](kit.Outbox, "never")
	require.NoError(t, err)
	forever := jetoutbox.MustRegister(kit.Outbox, "forever", func(context.Context) error { return jetoutbox.Snooze(time.Hour) })
	kit.Commit(forever.Schedule)
	assert.Contains(t, s.failure(func() { kit.RunAll() }), "use RunFor:\n\tforever [] (")

	kit.Commit(func(ctx context.Context) (err error) {
		for n := range 1100 {
			err = errors.Join(err, never.Schedule(ctx, n))
		}
		return err
	})
	assert.Contains(t, s.failure(func() { kit.AssertScheduled(never, -1) }), "and 1080 more")
}

func TestLinksNoDriverAndNoTestLibrary(t *testing.T) {
	t.Parallel()
	out, err := exec.CommandContext(t.Context(), "go", "list", "-deps", ".").Output()
	require.NoError(t, err)
	require.Contains(t, string(out), "outbox/txctx")
	assert.NotRegexp(t, "go-sqlite3|jackc|go-sql-driver|testify", string(out))
}

func TestATaskOfAnotherOutboxFailsTheTest(t *testing.T) {
	t.Parallel()
	s, txm, nothing := &spy{TB: t}, manager(t, testdb.New(t, testdb.SQLite)), func(context.Context) error { return nil }
	kit, other := dbkit.On(s, txm), dbkit.On(t, txm)
	own := jetoutbox.MustRegister(kit.Outbox, "namesake", nothing)
	assert.Empty(t, s.failure(func() { kit.AssertNotScheduled(own.With(jetoutbox.Delay(time.Hour))) }))
	for _, name := range []string{"namesake", "stranger"} {
		task := jetoutbox.MustRegister(other.Outbox, name, nothing)
		other.Commit(task.Schedule)
		want := "task " + name + " belongs to another outbox"
		assert.Contains(t, s.failure(func() { kit.AssertNotScheduled(task) }), want)
		assert.Contains(t, s.failure(func() { kit.AssertScheduled(task) }), want)
		assert.Contains(t, s.failure(func() { dbkit.Calls(kit, task, nothing) }), want)
	}
}
