package poller_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	jet "github.com/go-jet/jet/v2/postgres"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/jetoutbox/outbox/internal/fixture"
	"github.com/jetoutbox/outbox/internal/testdb"
	"github.com/jetoutbox/outbox/jetoutbox"
	"github.com/jetoutbox/outbox/jetoutbox/poller"
	"github.com/jetoutbox/outbox/txctx"
)

func TestRowsAreFinishedWithTheHandlersWrites(t *testing.T) {
	each(t, func(t *testing.T, a *app) {
		a.add(1, 1500, 1)
		var calls atomic.Int64
		start(a, "mark", a.config(func(ctx context.Context, tx *txctx.Tx, m Messages) error {
			calls.Add(1)
			assert.Equal(t, Messages{ID: m.ID, SubscriberID: new(int64(1)), State: "busy", Body: fmt.Sprint(m.ID)}, m)
			if m.ID%100 != 0 {
				return nil
			}
			err := effect(ctx, tx, m)
			if entry, _ := jetoutbox.EntryFrom(ctx); entry.Attempt == 1 {
				return errors.New("rolled back")
			}
			return err
		}))
		a.awaitDone(1500)
		assert.Equal(t, []int{15}, a.Ints("SELECT count(*) FROM effects"))
		assert.EqualValues(t, 1515, calls.Load())
		a.AwaitCount(jetoutbox.Filter{}, 0)
	})
}

func TestARowThatTheArchiveRefusesStopsNoOther(t *testing.T) {
	each(t, func(t *testing.T, a *app) {
		a.add(1, 40, 1)
		a.Exec("INSERT INTO archive (id) VALUES (7)")
		heard := make(chan int64, 3)
		cfg := a.config(nothing)
		cfg.Archive, cfg.MaxAttempts = a.archive.Table, 2
		cfg.OnError = func(_ context.Context, m Messages, _ error) { heard <- m.ID }
		p := start(a, "move", cfg)
		a.await("SELECT id FROM messages", 7)
		a.AwaitCount(jetoutbox.Filter{State: jetoutbox.Dead, Name: p.Name(), UniqueKey: "7"}, 1)
		require.Len(t, heard, 2, "one for each attempt")
		assert.EqualValues(t, 7, fixture.Receive(t, heard))

		a.Exec("DELETE FROM archive WHERE id = 7")
		_, err := a.Retry(t.Context(), jetoutbox.Filter{Name: p.Name()})
		require.NoError(t, err)
		a.await("SELECT count(*) FROM archive WHERE state = 'done' AND body <> '' AND subscriber_id = 1", 40)
		assert.Empty(t, a.Ints("SELECT id FROM messages"))
	})
}

func TestAConnectionLostWhileFinishingCostsNoAttempt(t *testing.T) {
	t.Parallel()
	a := newApp(t, testdb.New(t, testdb.Postgres), jetoutbox.Config{})
	a.Exec("CREATE SEQUENCE tries") // which no rollback undoes
	a.Exec(`CREATE FUNCTION cut() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
		IF nextval('tries') = 1 THEN PERFORM pg_terminate_backend(pg_backend_pid()); END IF; RETURN NEW; END $$`)
	a.Exec("CREATE TRIGGER cut BEFORE INSERT ON archive FOR EACH ROW EXECUTE FUNCTION cut()")
	a.add(1, 1, 1)
	cfg := a.config(nothing)
	cfg.Archive, cfg.MaxAttempts = a.archive.Table, 1
	start(a, "cut", cfg)
	a.await("SELECT id FROM archive", 1)
	assert.Equal(t, []int{2}, a.Ints("SELECT last_value FROM tries"))
}

func TestJoinsColumnsFilterAndOrderAreTheUsers(t *testing.T) {
	each(t, func(t *testing.T, a *app) {
		a.add(1, 5, 1)
		a.add(6, 7, 2)
		a.add(8, 8, 99)
		m, s := newColumns(a.Txm.Dialect().Name(), "messages", "m"), a.subscribers
		type row struct {
			Messages   `alias:"m"`
			Subscriber *Subscribers
		}
		got := make(chan string, 8)
		start(a, "joined", poller.Config[row]{
			Table: m.Table, ID: m.ID, State: poller.TextState(m.State, "new", "busy", "done"), Archive: a.archive.Table,
			Columns: jet.ProjectionList{m.Body, s.ID},
			Joins:   []poller.Join{{Table: s.Table, On: s.ID.EQ(m.SubscriberID), Left: true}},
			Where:   m.ID.GT(jet.Int(3)).AND(s.ID.IS_DISTINCT_FROM(jet.Int(2))),
			OrderBy: []jet.OrderByClause{m.ID.DESC()}, Workers: 1,
			Handler: func(_ context.Context, _ *txctx.Tx, r row) error {
				got <- fmt.Sprint(r.Body, " ", r.ID, " ", r.Subscriber)
				return nil
			},
		})
		for _, want := range []string{"8 0 <nil>", "5 0 &{1 0 false}", "4 0 &{1 0 false}"} {
			assert.Equal(t, want, fixture.Receive(t, got))
		}
		a.await("SELECT id FROM messages WHERE state = 'new' ORDER BY id", 1, 2, 3, 6, 7)
		a.await("SELECT id FROM archive ORDER BY id", 4, 5, 8)
	})
}

func TestIDsAndStatesOfEveryKindShareAProcess(t *testing.T) {
	t.Parallel()
	testdb.Each(t, func(t *testing.T, d *testdb.Database) {
		a := newApp(t, d, jetoutbox.Config{})
		uuidType := map[string]string{testdb.Postgres: "uuid", testdb.MariaDB: "uuid", testdb.MySQL: "char(36)", testdb.SQLite: "uuid"}[d.Name]
		bytesType, stateType, marks := "varbinary(16)", "enum('it''s new', 'busy', 'done')", "(?, 'it''s new', 0)"
		switch d.Name {
		case testdb.Postgres:
			a.Exec("CREATE TYPE phase AS " + stateType)
			bytesType, stateType, marks = "bytea", "phase", "($1, 'it''s new', 0)"
		case testdb.SQLite:
			bytesType, stateType = "blob", "text"
		}
		for name, c := range map[string]struct {
			sqlType string
			id      jet.Column
			values  []any
		}{
			"texts":   {"varchar(600)", jet.StringColumn("id"), []any{"", `a'"\,{}`, "NULL", "é #v ?", "007", strings.Repeat("x", 600)}},
			"uuids":   {uuidType, jet.StringColumn("id"), []any{"9f3c2a7b-1d4e-4c0a-8b1e-0a1b2c3d4e5f", "0e3c2a7b-1d4e-4c0a-8b1e-0a1b2c3d4e5f"}},
			"blobs":   {bytesType, jet.ByteaColumn("id"), []any{[]byte{0, 255, '"'}, []byte{'\\'}}},
			"numbers": {"integer", jet.IntegerColumn("id"), []any{-1, 0, 1<<31 - 1}},
		} {
			for _, table := range []string{name, name + "_old"} {
				a.Exec(fmt.Sprintf("CREATE TABLE %s (id %s PRIMARY KEY, state %s, step integer)", table, c.sqlType, stateType))
			}
			for _, id := range c.values {
				_, err := a.DB.ExecContext(t.Context(), "INSERT INTO "+name+" VALUES "+marks, id)
				require.NoError(t, err)
			}
			state, step := jet.StringColumn("state"), jet.IntegerColumn("step")
			type row struct {
				Step int
			}
			cfg := poller.Config[row]{
				Table: newTable(d.Dialect.Name(), name, "", c.id, state, step), ID: c.id, Columns: jet.ProjectionList{step.AS("row.step")},
				Archive: newTable(d.Dialect.Name(), name+"_old", "", jet.StringColumn("id"), jet.StringColumn("state"), jet.IntegerColumn("step")),
				State:   poller.TextState(state, "it's new", "busy", "done"),
				Handler: func(context.Context, *txctx.Tx, row) error { return nil },
			}
			done := "state = 'done'"
			if name == "numbers" {
				cfg.State, done = poller.IntState(step, 0, 1, -2), "step = -2"
			}
			start(a, name, cfg)
			defer a.await(fmt.Sprintf("SELECT count(*) FROM %s_old WHERE %s", name, done), len(c.values))
		}
	})
}

func TestARowThatCannotBeDecodedStopsNoOther(t *testing.T) {
	each(t, func(t *testing.T, a *app) {
		a.add(1, 10, 1)
		a.Exec("UPDATE messages SET body = 'secret' WHERE id = 1")
		type row struct {
			Body int `alias:"messages.body"`
		}
		c := a.config(nil)
		start(a, "numbers", poller.Config[row]{
			Table: c.Table, ID: c.ID, State: c.State, MaxAttempts: 1,
			Handler: func(context.Context, *txctx.Tx, row) error { return nil },
		})
		a.awaitDone(9)
		a.AwaitCount(jetoutbox.Filter{State: jetoutbox.Dead}, 1)
		assert.Equal(t, "the row does not fit poller_test.row, at the field Body", a.Entries(jetoutbox.Filter{State: jetoutbox.Dead})[0].LastError)
	})
}

func TestResettingARowSupersedesTheAttemptInFlight(t *testing.T) {
	each(t, func(t *testing.T, a *app) {
		a.add(1, 1, 1)
		entered, proceed, ended := make(chan struct{}), make(chan struct{}), make(chan struct{})
		p := start(a, "reset", a.config(func(ctx context.Context, tx *txctx.Tx, m Messages) error {
			if m.Body == "1" {
				defer close(ended)
				close(entered)
				<-proceed
				m.ID = -1
			}
			return effect(ctx, tx, m)
		}))
		fixture.Receive(t, entered)
		a.Exec("UPDATE messages SET state = 'new', body = 'corrected'")
		a.awaitDone(1)
		close(proceed)
		fixture.Receive(t, ended)
		p.Stop()
		assert.Equal(t, []int{1}, a.Ints("SELECT id FROM effects"))
	})
}

func TestAStateThatTheHandlerSetIsKept(t *testing.T) {
	each(t, func(t *testing.T, a *app) {
		a.add(1, 1, 1)
		cfg := a.config(func(ctx context.Context, tx *txctx.Tx, _ Messages) error {
			_, err := tx.ExecContext(ctx, "UPDATE messages SET state = 'skipped'")
			return err
		})
		cfg.Archive = a.archive.Table
		start(a, "own", cfg)
		a.await("SELECT id FROM messages WHERE state = 'skipped'", 1)
		a.AwaitCount(jetoutbox.Filter{}, 0)
		assert.Empty(t, a.Ints("SELECT id FROM archive"))
	})
}

func TestOnlyRowsWithoutAnEntryAreStrays(t *testing.T) {
	each(t, func(t *testing.T, a *app) {
		a.add(1, 2, 1)
		var failures atomic.Int64
		cfg := a.config(func(_ context.Context, _ *txctx.Tx, m Messages) error {
			if m.ID == 1 {
				failures.Add(1)
				return jetoutbox.Permanent(errors.New("no"))
			}
			return nil
		})
		var log strings.Builder // read only once the poller has stopped
		cfg.Logger = slog.New(slog.NewTextHandler(&log, nil))
		p := start(a, "strays", cfg)
		a.awaitDone(1)
		a.AwaitCount(jetoutbox.Filter{State: jetoutbox.Dead}, 1)
		p.Stop()
		a.Exec("UPDATE messages SET state = 'busy' WHERE id = 2")
		require.NoError(t, p.Start(t.Context()))
		a.awaitDone(1)
		p.Stop()
		assert.EqualValues(t, 1, failures.Load())
		assert.Contains(t, log.String(), "name=poller:strays rows=1")
		assert.Equal(t, []int{1}, a.Ints("SELECT id FROM messages WHERE state = 'busy'"))
	})
}

func TestARowInProgressUnderAnotherNameIsNoStray(t *testing.T) {
	each(t, func(t *testing.T, a *app) {
		a.add(1, 1, 1)
		old := start(a, "old", a.config(func(context.Context, *txctx.Tx, Messages) error {
			return jetoutbox.Permanent(errors.New("no"))
		}))
		a.AwaitCount(jetoutbox.Filter{State: jetoutbox.Dead}, 1)
		old.Stop()
		a.add(2, 2, 1)
		a.Exec("UPDATE messages SET state = 'busy' WHERE id = 2")

		start(a, "renamed", a.config(effect))
		a.await("SELECT id FROM effects", 2)
		assert.Equal(t, []int{1}, a.Ints("SELECT id FROM messages WHERE state = 'busy'"))

		a.Exec("UPDATE messages SET state = 'new' WHERE id = 1")
		a.awaitDone(2)
		a.AwaitCount(jetoutbox.Filter{}, 0) // the other name's dead letter is superseded
	})
}

func TestRowsThatTheApplicationHasLockedHoldUpNoOthers(t *testing.T) {
	t.Parallel()
	testdb.Servers(t, func(t *testing.T, d *testdb.Database) {
		a := newApp(t, d, jetoutbox.Config{})
		a.add(1, 10, 1)
		tx, err := a.DB.BeginTx(t.Context(), nil)
		require.NoError(t, err)
		defer tx.Rollback()
		lock := func(id int64) error {
			_, err := tx.Exec(fmt.Sprintf("UPDATE messages SET body = 'edited' WHERE id = %d", id))
			return err
		}
		require.NoError(t, errors.Join(lock(1), lock(2), lock(3)))
		cfg := a.config(func(_ context.Context, _ *txctx.Tx, m Messages) error {
			if m.ID == 4 {
				return lock(4) // while in progress
			}
			return nil
		})
		cfg.Archive, cfg.BatchSize = a.archive.Table, 2
		start(a, "locks", cfg)
		a.await("SELECT id FROM archive ORDER BY id", 5, 6, 7, 8, 9, 10)
		require.NoError(t, tx.Commit())
		a.await("SELECT id FROM archive WHERE body = 'edited' ORDER BY id", 1, 2, 3, 4)
	})
}

func TestStopLetsHandlersFinishAndCostsTheRestNothing(t *testing.T) {
	each(t, func(t *testing.T, a *app) {
		a.add(1, 20, 1)
		entered := make(chan struct{})
		var first atomic.Bool
		cfg := a.config(func(ctx context.Context, tx *txctx.Tx, m Messages) error {
			if first.CompareAndSwap(false, true) {
				close(entered)
				<-ctx.Done()
			}
			return effect(ctx, tx, m)
		})
		cfg.Workers, cfg.MaxAttempts, cfg.ShutdownGrace, cfg.Lease, cfg.Counters = 1, 1, 2*time.Second, time.Hour, a.counters()
		cfg.OnError = func(context.Context, Messages, error) { t.Error("a stop is no failure") }
		p := start(a, "stop", cfg)
		fixture.Receive(t, entered)
		require.ErrorContains(t, p.Run(t.Context()), "running already")
		p.Stop()
		assert.Equal(t, []int{0}, a.Ints("SELECT sum(errors) FROM subscribers"))

		ctx, cancel := context.WithCancel(t.Context())
		done := make(chan error)
		go func() { done <- p.Run(ctx) }()
		a.awaitDone(20)
		cancel()
		require.NoError(t, fixture.Receive(t, done))
		assert.Equal(t, []int{20}, a.Ints("SELECT count(*) FROM effects"))
	})
}

func TestHandlersRunInTheOutboxsMiddlewareAndCanSchedule(t *testing.T) {
	t.Parallel()
	testdb.Each(t, func(t *testing.T, d *testdb.Database) {
		names := make(chan string, 2)
		a := newApp(t, d, jetoutbox.Config{Middleware: []jetoutbox.Middleware{func(ctx context.Context, run *jetoutbox.Run, next func(context.Context) error) error {
			names <- run.Name
			return next(ctx)
		}}})
		follow := jetoutbox.MustRegister(a.Outbox, "follow", func(context.Context, int64) error { return nil })
		a.Start()
		p := start(a, "chain", a.config(func(ctx context.Context, _ *txctx.Tx, m Messages) error { return follow.Schedule(ctx, m.ID) }))
		a.Commit(func(ctx context.Context) error {
			p.Wake(ctx)
			_, err := a.Txm.DB(ctx).ExecContext(ctx, "INSERT INTO messages (id) VALUES (1)")
			return err
		})
		assert.Equal(t, "poller:chain", fixture.Receive(t, names))
		assert.Equal(t, "follow", fixture.Receive(t, names))
	})
}
