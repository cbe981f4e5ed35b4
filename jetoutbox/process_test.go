package jetoutbox_test

import (
	"context"
	"database/sql"
	"errors"
	"log/slog"
	"os"
	"time"

	"github.com/jetoutbox/outbox/dialects/sqlitedialect"
	"github.com/jetoutbox/outbox/internal/fixture"
	"github.com/jetoutbox/outbox/internal/testdb"
	"github.com/jetoutbox/outbox/internal/testproc"
	"github.com/jetoutbox/outbox/jetoutbox"
	"github.com/jetoutbox/outbox/txctx"
)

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
		Instance: "child", Lease: lease, PollInterval: 50 * time.Millisecond, Backoff: fixture.NoBackoff,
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
	return outbox.Run(ctx)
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
