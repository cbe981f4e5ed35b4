package uow_test

import (
	"context"
	"errors"
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/jetoutbox/outbox/internal/fixture"
	"github.com/jetoutbox/outbox/internal/testdb"
	"github.com/jetoutbox/outbox/jetoutbox"
	"github.com/jetoutbox/outbox/jetoutbox/uow"
)

type basket struct{ items []string }

func TestStepsFollowTheOutcome(t *testing.T) {
	t.Parallel()
	type fault func(context.Context) error
	fail := func(text string) fault { return func(context.Context) error { return errors.New(text) } }
	panics := func(context.Context) error { panic("boom") }
	good := []string{"create", "handler", "commit", "database", "cleanup"}
	undone := []string{"create", "handler", "rollback", "cleanup"}
	refused := []string{"create", "handler", "commit", "rollback", "cleanup"}
	cases := map[string]struct {
		faults  map[string]fault
		steps   []string
		failure string
	}{
		"success":               {nil, good, ""},
		"create fails":          {map[string]fault{"create": fail("first")}, []string{"create"}, "creating the unit of work: first"},
		"handler fails":         {map[string]fault{"handler": fail("first")}, undone, "^first$"},
		"handler panics":        {map[string]fault{"handler": panics}, undone, "^panic: boom"},
		"handler exits":         {map[string]fault{"handler": func(context.Context) error { runtime.Goexit(); return nil }}, undone, "Goexit"},
		"commit fails":          {map[string]fault{"commit": fail("first")}, refused, "committing the unit of work: first"},
		"commit panics":         {map[string]fault{"commit": panics}, refused, "committing the unit of work: panic: boom"},
		"database commit fails": {map[string]fault{"database": fail("first")}, good, "first"},
		"cleanup fails":         {map[string]fault{"cleanup": fail("late")}, good, ""},
		"cleanup panics":        {map[string]fault{"cleanup": panics}, good, ""},
		"all fail": {map[string]fault{
			"handler": fail("first"), "cleanup": panics,
			"rollback": func(context.Context) error { return jetoutbox.Permanent(errors.New("second")) },
		}, undone, "^first .*second"},
	}
	testdb.Each(t, func(t *testing.T, d *testdb.Database) {
		var app *fixture.App
		var steps []string
		var faults map[string]fault
		var seenByCleanup []int
		step := func(ctx context.Context, name string) error {
			if steps = append(steps, name); faults[name] != nil {
				return faults[name](ctx)
			}
			return nil
		}
		app = fixture.New(t, d, jetoutbox.Config{
			Backoff: func(int) time.Duration { return time.Hour },
			TxMiddleware: []jetoutbox.Middleware{uow.Middleware(uow.Funcs[*basket]{
				Create: func(ctx context.Context, _ *jetoutbox.Run) (*basket, error) { return &basket{}, step(ctx, "create") },
				Commit: func(ctx context.Context, run *jetoutbox.Run, b *basket) error {
					assert.Equal(t, []string{run.Entries[0].ID}, b.items)
					tx, _ := app.Txm.From(ctx)
					tx.BeforeCommit(func(ctx context.Context) error { return step(ctx, "database") })
					_, err := tx.ExecContext(ctx, "INSERT INTO effects VALUES (1)")
					return errors.Join(err, step(ctx, "commit"))
				},
				Rollback: func(ctx context.Context, _ *jetoutbox.Run, _ *basket) error { return step(ctx, "rollback") },
				Cleanup: func(ctx context.Context, _ *jetoutbox.Run, _ *basket) error {
					seenByCleanup = app.Ints("SELECT n FROM effects")
					return step(ctx, "cleanup")
				},
			})},
		})
		app.Exec("CREATE TABLE effects (n integer)")
		task := jetoutbox.MustRegister(app.Outbox, "task", func(ctx context.Context) error {
			b, err := uow.From[*basket](ctx)
			if err != nil {
				return err
			}
			entry, _ := jetoutbox.EntryFrom(ctx)
			b.items = append(b.items, entry.ID)
			return step(ctx, "handler")
		})
		for name, c := range cases {
			steps, faults, seenByCleanup = nil, c.faults, nil
			app.Exec("DELETE FROM effects")
			app.Commit(task.Schedule)
			summary := app.MustDrain()
			assert.Equal(t, c.steps, steps, name)
			if c.failure == "" {
				assert.Equal(t, jetoutbox.Summary{Succeeded: 1}, summary, name)
				assert.Equal(t, []int{1}, seenByCleanup, name)
				continue
			}
			require.Equal(t, jetoutbox.Summary{Failed: 1}, summary, name)
			assert.Regexp(t, c.failure, app.Entries(jetoutbox.Filter{})[0].LastError, name)
			assert.Empty(t, app.Ints("SELECT n FROM effects"), name)
			_, err := app.Discard(t.Context(), jetoutbox.Filter{Name: "task"})
			require.NoError(t, err)
		}
	})
}

// collecting returns a unit that adds its items to saved when it commits.
func collecting(saved *[]string) uow.Funcs[*basket] {
	return uow.Funcs[*basket]{
		Create: func(context.Context, *jetoutbox.Run) (*basket, error) { return &basket{}, nil },
		Commit: func(_ context.Context, _ *jetoutbox.Run, b *basket) error {
			*saved = append(*saved, b.items...)
			return nil
		},
	}
}

func TestRecordsOfARolledBackUnitComeAgain(t *testing.T) {
	t.Parallel()
	testdb.Each(t, func(t *testing.T, d *testdb.Database) {
		var saved []string
		app := fixture.New(t, d, jetoutbox.Config{TxMiddleware: []jetoutbox.Middleware{uow.Middleware(collecting(&saved))}})
		channel, err := jetoutbox.NewChannel(t.Context(), app.Outbox, "", jetoutbox.ChannelConfig{
			Concurrency: 1,
			Sink: jetoutbox.SinkFunc(func(ctx context.Context, batch []jetoutbox.Record) error {
				b, err := uow.From[*basket](ctx)
				if err != nil {
					return err
				}
				for i, r := range batch {
					if r.Type == "bad" {
						return jetoutbox.BatchError{i: jetoutbox.Permanent(errors.New("refused"))}
					}
					b.items = append(b.items, r.Type)
				}
				return nil
			}),
		})
		require.NoError(t, err)
		app.Commit(func(ctx context.Context) error {
			return channel.Append(ctx, jetoutbox.Event{Type: "a", PartitionKey: "k"}, jetoutbox.Event{Type: "bad", PartitionKey: "k"}, jetoutbox.Event{Type: "b"})
		})
		assert.Equal(t, jetoutbox.Summary{Succeeded: 2, Dead: 1}, app.MustDrain())
		assert.ElementsMatch(t, []string{"a", "b"}, saved)
	})
}

func TestRollbackOutlastsATimeoutAndTheUnitEndsWithTheRun(t *testing.T) {
	t.Parallel()
	funcs := collecting(new([]string))
	inRollback := errors.New("not called")
	funcs.Rollback = func(ctx context.Context, _ *jetoutbox.Run, _ *basket) error { inRollback = ctx.Err(); return nil }
	app := fixture.New(t, testdb.New(t, testdb.SQLite), jetoutbox.Config{MaxAttempts: 1, TxMiddleware: []jetoutbox.Middleware{uow.Middleware(funcs)}})
	kept := t.Context()
	task := jetoutbox.MustRegister(app.Outbox, "task", func(ctx context.Context) error {
		kept = ctx
		<-ctx.Done()
		return ctx.Err()
	}, jetoutbox.Timeout(50*time.Millisecond), jetoutbox.NoTransaction())
	app.Commit(task.Schedule)
	assert.Equal(t, jetoutbox.Summary{Dead: 1}, app.MustDrain())
	require.NoError(t, inRollback)
	_, err := uow.From[*basket](kept)
	require.ErrorIs(t, err, uow.ErrNoUnit)
	assert.ErrorContains(t, err, "has ended")
}

func TestMisuseIsExplained(t *testing.T) {
	t.Parallel()
	_, err := uow.From[*basket](t.Context())
	require.ErrorIs(t, err, uow.ErrNoUnit)
	require.ErrorContains(t, err, "*uow_test.basket")
	assert.PanicsWithValue(t, "uow: Funcs needs both Create and Commit", func() { uow.Middleware(uow.Funcs[int]{}) })

	app := fixture.New(t, testdb.New(t, testdb.SQLite), jetoutbox.Config{MaxAttempts: 1, Middleware: []jetoutbox.Middleware{uow.Middleware(collecting(new([]string)))}})
	app.Commit(jetoutbox.MustRegister(app.Outbox, "task", func(context.Context) error { return nil }).Schedule)
	require.Equal(t, jetoutbox.Summary{Dead: 1}, app.MustDrain())
	assert.Contains(t, app.Entries(jetoutbox.Filter{})[0].LastError, "belongs in Config.TxMiddleware")
}
