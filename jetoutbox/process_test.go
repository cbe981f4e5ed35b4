package jetoutbox_test

import (
	"context"
	"database/sql"
	"errors"
	"log/slog"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/jetoutbox/outbox/dialects/sqlitedialect"
	"github.com/jetoutbox/outbox/internal/fixture"
	"github.com/jetoutbox/outbox/internal/testdb"
	"github.com/jetoutbox/outbox/internal/testproc"
	"github.com/jetoutbox/outbox/jetoutbox"
	"github.com/jetoutbox/outbox/txctx"
)

// startWorkers starts n processes of workerProcess, and waits until each has its outbox.
func startWorkers(t *testing.T, n int, d *testdb.Database, lease time.Duration, behaviour string) []*testproc.Process {
	t.Helper()
	return startReady(t, n, "worker", d.Name, d.DSN, lease.String(), behaviour)
}

func startReady(t *testing.T, n int, role string, args ...string) []*testproc.Process {
	t.Helper()
	children := make([]*testproc.Process, n)
	for i := range children {
		children[i] = testproc.Start(t, role, args...)
	}
	for _, child := range children {
		child.Await("ready")
	}
	return children
}

// stopWorkers ends the workers, and returns the argument of each handler call that they began.
func stopWorkers(t *testing.T, workers []*testproc.Process) (started []string) {
	t.Helper()
	for _, worker := range workers {
		assert.Zero(t, worker.Terminate())
		for _, line := range worker.Lines() {
			if n, ok := strings.CutPrefix(line, "started "); ok {
				started = append(started, n)
			}
		}
	}
	return started
}

// effectIfOdd leaves half of the entries to be completed in batches.
func effectIfOdd(ctx context.Context, txm *txctx.Manager, n int) error {
	if n%2 == 0 {
		return nil
	}
	return effect(ctx, txm.DB(ctx), n)
}

// workerProcess works the task "job" as its last argument says.
func workerProcess(ctx context.Context, args []string) error {
	db, dialect, err := testdb.Open(args[0], args[1])
	if err != nil {
		return err
	}
	lease, err := time.ParseDuration(args[2])
	if err != nil {
		return err
	}
	txm := txctx.NewManager(db, dialect)
	outbox, err := jetoutbox.New(ctx, txm, jetoutbox.Config{
		Instance: "child", Workers: 8, Lease: lease, PollInterval: 50 * time.Millisecond, Backoff: fixture.NoBackoff,
		Logger: slog.New(slog.NewTextHandler(os.Stdout, nil)),
	})
	if err != nil {
		return err
	}
	behaviour := args[3]
	jetoutbox.MustRegister(outbox, "job", func(ctx context.Context, n int) error {
		testproc.Signal("started %d", n)
		switch {
		case behaviour == "crash" && n == 0:
			os.Exit(3)
		case behaviour == "hang":
			select {}
		case behaviour == "mixed":
			return effectIfOdd(ctx, txm, n)
		case behaviour == "slow":
			// On SQLite the transaction of 1 stalls the renewals of 0, which outlasts it.
			err := effectIfOdd(ctx, txm, n)
			time.Sleep(time.Duration(testdb.Scaled(3, 6)-n) * lease)
			return errors.Join(err, ctx.Err())
		case behaviour == "writing":
			testproc.Signal("wrote %v", effect(ctx, txm.DB(ctx), n+100))
			<-ctx.Done()
			return nil
		case behaviour == "late":
			// It is frozen here, and goes on as if nothing had happened.
			<-ctx.Done()
			ctx = context.WithoutCancel(ctx)
			defer testproc.Signal("ended %d", n)
			switch n {
			case 0:
				return nil
			case 1:
				return jetoutbox.Permanent(errBoom)
			}
			n += 100
		}
		return effect(ctx, txm.DB(ctx), n)
	})
	testproc.Signal("ready")
	return outbox.Run(ctx)
}

// migratorProcess makes an outbox when it gets SIGCONT.
func migratorProcess(ctx context.Context, args []string) error {
	db, dialect, err := testdb.Open(args[0], args[1])
	if err != nil {
		return err
	}
	start := make(chan os.Signal, 1)
	signal.Notify(start, syscall.SIGCONT)
	testproc.Signal("ready")
	<-start
	_, err = jetoutbox.New(ctx, txctx.NewManager(db, dialect), jetoutbox.Config{})
	return err
}

// writerProcess writes to a SQLite file from eight goroutines, and works it too.
func writerProcess(ctx context.Context, args []string) error {
	open := sqlitedialect.Open
	if args[1] == "plain" {
		open = func(dsn string) (*sql.DB, error) { return sql.Open("sqlite3", dsn) }
	}
	db, err := open(args[0])
	if err != nil {
		return err
	}
	txm := txctx.NewManager(db, sqlitedialect.New())
	outbox, err := jetoutbox.New(ctx, txm, jetoutbox.Config{Logger: slog.New(slog.NewTextHandler(os.Stdout, nil))})
	if err != nil {
		return err
	}
	task := jetoutbox.MustRegister(outbox, "job", func(ctx context.Context, n int) error { return effect(ctx, txm.DB(ctx), n) })
	stopped := make(chan error, 1)
	go func() { stopped <- outbox.Run(ctx) }()
	errs := make([]error, 8)
	inParallel(8, func(i int) {
		for range 15 {
			errs[i] = errors.Join(errs[i], txm.RunTx(ctx, func(ctx context.Context, tx *txctx.Tx) error {
				var n int // reading first is what a deferred transaction cannot recover from
				return errors.Join(tx.QueryRowContext(ctx, "SELECT count(*) FROM effects").Scan(&n), effect(ctx, tx, 0), task.Schedule(ctx, 1))
			}))
		}
	})
	testproc.Signal("written %v", errors.Join(errs...))
	return <-stopped
}
