package jetoutbox_test

import (
	"bytes"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-sql-driver/mysql"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/jetoutbox/outbox/internal/faultproxy"
	"github.com/jetoutbox/outbox/internal/fixture"
	"github.com/jetoutbox/outbox/internal/testdb"
	"github.com/jetoutbox/outbox/internal/testproc"
	"github.com/jetoutbox/outbox/jetoutbox"
	"github.com/jetoutbox/outbox/txctx"
)

func TestTinyPoolServesFiftyWorkers(t *testing.T) {
	everywhere(t, func(t *testing.T, d *testdb.Database) {
		app := withEffects(fixture.New(t, d, jetoutbox.Config{Workers: 50, Lease: 2 * time.Second, Timeout: 2 * time.Second, MaxAttempts: 1}))
		app.DB.SetMaxOpenConns(1)
		if d.Name != testdb.SQLite {
			assert.ErrorContains(t, app.Run(t.Context()), "needs two")
			app.DB.SetMaxOpenConns(2)
		}
		var runs atomic.Int64
		task := jetoutbox.MustRegister(app.Outbox, "job", func(ctx context.Context, n int) error {
			runs.Add(1)
			err := effect(ctx, app.Txm.DB(ctx), n)
			time.Sleep(50 * time.Millisecond) // so the last waits for longer than a lease, and than its timeout
			return err
		})
		reads := jetoutbox.MustRegister(app.Outbox, "reads", func(ctx context.Context, n int) error {
			runs.Add(1)
			return app.DB.QueryRowContext(ctx, "SELECT count(*) FROM effects").Scan(&n)
		}, jetoutbox.NoTransaction(), jetoutbox.Timeout(fixture.Patience))
		send(app, task, upTo(60)...)
		send(app, reads, upTo(40)...)
		app.Start()
		app.AwaitCount(jetoutbox.Filter{}, 0)
		assert.Equal(t, upTo(60), effects(app))
		assert.EqualValues(t, 100, runs.Load())
	})
}

// stallClaim leaves a claim of one entry open on MySQL, with its locks, until release.
func stallClaim(t *testing.T, d *testdb.Database) (release func()) {
	proxy := faultproxy.New(t, d.Addr)
	via := d.Via(proxy.Addr())
	dsn, err := mysql.ParseDSN(via.DSN)
	require.NoError(t, err)
	dsn.InterpolateParams = true // or the stall would come when the statement is prepared
	via.DSN = dsn.FormatDSN()
	app := fixture.New(t, via, noPoll())
	task, _ := echo(app, "job")
	send(app, task, 0)
	proxy.StallAfter("SET losses", time.Hour)
	ended := make(chan error, 1)
	go func() { _, err := app.Drain(t.Context()); ended <- err }()

	dirty, err := d.Open(t).BeginTx(t.Context(), &sql.TxOptions{Isolation: sql.LevelReadUncommitted})
	require.NoError(t, err)
	defer dirty.Rollback()
	require.Eventually(t, func() (taken bool) {
		return dirty.QueryRowContext(t.Context(), "SELECT token <> 0 FROM jetoutbox").Scan(&taken) == nil && taken
	}, fixture.Patience, 10*time.Millisecond)
	return func() {
		proxy.Close()
		assert.Error(t, fixture.Receive(t, ended))
	}
}

func TestWorkersNeverDeadlockTheApplication(t *testing.T) {
	t.Parallel()
	testdb.Servers(t, func(t *testing.T, d *testdb.Database) {
		plain, working := withEffects(fixture.New(t, d, jetoutbox.Config{})), fixture.New(t, d, jetoutbox.Config{Workers: 4})
		apps := []*fixture.App{plain, working}
		tasks := []*intTask{declareJob(plain), jetoutbox.MustRegister(working.Outbox, "job", func(ctx context.Context, n int) error {
			return effectIfOdd(ctx, working.Txm, n)
		})}

		// A deadlock needs a wait in each direction, and luck to be seen. So a claim and a
		// business transaction stay open throughout: whatever waits for either never ends.
		release := func() {}
		if d.Dialect.Name() == "mysql" { // PostgreSQL's claim is one round trip
			release = stallClaim(t, d)
		}
		ctx, cancel := context.WithTimeout(t.Context(), testdb.Scaled(fixture.Patience, 5*fixture.Patience))
		defer cancel()
		open, err := plain.DB.BeginTx(t.Context(), nil)
		require.NoError(t, err)
		defer open.Rollback()
		require.NoError(t, tasks[0].Schedule(txctx.With(ctx, plain.Txm.Adopt(ctx, open)), 0))

		workers := startWorkers(t, 4, d, time.Minute, "mixed")
		working.Start()
		each := testdb.Scaled(20, 500)
		inParallel(16, func(p int) {
			for i := range each {
				n, via := p*each+i, p%2 // half can be handed over, and half must be claimed
				task := [...]*intTask{tasks[via], tasks[via].With(jetoutbox.Ordered(fmt.Sprint(i % 4))), tasks[via].With(jetoutbox.UniqueKey(fmt.Sprint(n)))}[i%3]
				if !assert.NoError(t, apps[via].Txm.Run(ctx, func(ctx context.Context) error {
					return errors.Join(effect(ctx, apps[via].Txm.DB(ctx), -1), task.Schedule(ctx, n))
				})) {
					return
				}
			}
		})
		written := func() int { return plain.Ints("SELECT count(*) FROM effects WHERE n >= 0")[0] }
		require.False(t, t.Failed())
		require.Eventually(t, func() bool { return written() >= 8*each }, fixture.Patience, 20*time.Millisecond, "the workers are held up")
		release()
		require.NoError(t, open.Commit())
		plain.AwaitCount(jetoutbox.Filter{}, 0)
		assert.Equal(t, 8*each, written())
		assert.NotEmpty(t, stopWorkers(t, workers))
	})
}

func TestTwoProcessesShareASQLiteFile(t *testing.T) {
	t.Parallel()
	for _, how := range []string{"open", "plain"} {
		t.Run(how, func(t *testing.T) {
			t.Parallel()
			d := testdb.New(t, testdb.SQLite)
			open := d.Open
			if how == "plain" {
				open = d.OpenPlain
			}
			app := withEffects(fixture.On(t, txctx.NewManager(open(t), d.Dialect), jetoutbox.Config{}))
			children := []*testproc.Process{testproc.Start(t, "writer", d.DSN, how), testproc.Start(t, "writer", d.DSN, how)}
			for _, child := range children {
				assert.Equal(t, "<nil>", child.Await("written"))
			}
			app.AwaitCount(jetoutbox.Filter{}, 0)
			for _, child := range children {
				assert.Zero(t, child.Terminate())
				assert.NotContains(t, strings.Join(child.Lines(), "\n"), "locked")
			}
			assert.Equal(t, []int{240, 240}, app.Ints("SELECT count(*) FROM effects GROUP BY n"))
		})
	}
}

func TestOutageLeavesAShortLogAndNoTrace(t *testing.T) {
	t.Parallel()
	testdb.Servers(t, func(t *testing.T, d *testdb.Database) {
		proxy := faultproxy.New(t, d.Addr)
		var log bytes.Buffer
		cfg := noPoll()
		cfg.Logger = slog.New(slog.NewTextHandler(&log, nil))
		app := fixture.New(t, d.Via(proxy.Addr()), cfg)
		ran, proceed := make(chan int, 100), make(chan struct{})
		task := jetoutbox.MustRegister(app.Outbox, "job", func(_ context.Context, n int) error { ran <- n; <-proceed; return nil })
		stop := app.Start()
		send(app, task, upTo(20)...)
		receiveN(t, ran, 20)

		proxy.Refuse()
		proxy.CutAll()
		close(proceed)
		_, err := app.Drain(t.Context())
		require.Error(t, err)
		time.Sleep(testdb.Scaled(time.Second, 20*time.Second))
		proxy.Resume()

		app.AwaitCount(jetoutbox.Filter{}, 0)
		send(app, task, 99)
		assert.Equal(t, 99, fixture.Receive(t, ran), "results were kept through the outage, and no poll is needed after it")
		stop()
		assert.Contains(t, log.String(), "works again")
		assert.LessOrEqual(t, strings.Count(log.String(), "\n"), 8, log.String())
	})
}

func TestConnectionSettingsChangeNothing(t *testing.T) {
	t.Parallel()
	for target, variants := range map[string][]string{
		testdb.SQLite:   {"plain"},
		testdb.Postgres: {"plain", "exec", "simple_protocol", "plain,simple_protocol", "pgbouncer"},
		testdb.MySQL:    {"plain", "clientFoundRows=true,interpolateParams=false,parseTime=false", "plain,clientFoundRows=true,interpolateParams=true,parseTime=true"},
		testdb.MariaDB:  {"plain,clientFoundRows=true"},
	} {
		for _, variant := range variants {
			t.Run(target+" "+variant, func(t *testing.T) {
				t.Parallel()
				allKinds(t, testdb.New(t, target, strings.Split(variant, ",")...), true)
			})
		}
	}
}
