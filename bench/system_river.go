package main

import (
	"cmp"
	"context"
	"database/sql"
	"log/slog"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
	"github.com/riverqueue/river/riverdriver/riversqlite"
	"github.com/riverqueue/river/rivermigrate"
)

// riverSetting is what River is tuned by.
type riverSetting struct {
	Workers  int
	Cooldown time.Duration
}

// riverSystem is River on driver D, whose transactions are Tx.
type riverSystem[D riverdriver.Driver[Tx], Tx any] struct {
	river.WorkerDefaults[job]
	t      *trial
	client *river.Client[Tx]
	run    func(context.Context, batch, func(Tx) error) error
}

func openRiver(ctx context.Context, t *trial) (system, error) {
	if t.db.name == sqlite {
		db, err := t.bestPlainPool()
		if err != nil {
			return nil, err
		}
		return newRiver(ctx, t, riversqlite.New(db), func(ctx context.Context, b batch, enqueue func(*sql.Tx) error) error {
			return t.commitSQL(ctx, db, b, enqueue)
		})
	}
	pool, err := t.pgxPool(ctx)
	if err != nil {
		return nil, err
	}
	return newRiver(ctx, t, riverpgxv5.New(pool), func(ctx context.Context, b batch, enqueue func(pgx.Tx) error) error {
		return t.commitPgx(ctx, pool, b, enqueue)
	})
}

func newRiver[D riverdriver.Driver[Tx], Tx any](
	ctx context.Context, t *trial, driver D, run func(context.Context, batch, func(Tx) error) error,
) (system, error) {
	logger := slog.New(slog.DiscardHandler)
	migrator, err := rivermigrate.New[Tx](driver, &rivermigrate.Config{Logger: logger})
	if err != nil {
		return nil, err
	}
	if _, err := migrator.Migrate(ctx, rivermigrate.DirectionUp, nil); err != nil {
		return nil, err
	}
	s := &riverSystem[D, Tx]{t: t, run: run}
	cfg := &river.Config{Logger: logger, Workers: river.NewWorkers()}
	river.AddWorker[job](cfg.Workers, s)
	workers := 100 // River has no default; its documentation uses this
	if t.contender.name == riverTuned {
		workers = cmp.Or(t.options.River.Workers, t.river.Workers)
		cfg.FetchCooldown = cmp.Or(t.options.River.Cooldown, t.river.Cooldown)
		// The cooldown also drops notifications, and a run's last jobs must not wait a second for that.
		cfg.FetchPollInterval = max(cfg.FetchCooldown, peerPoll)
	}
	cfg.Queues = map[string]river.QueueConfig{river.QueueDefault: {MaxWorkers: workers}}
	s.client, err = river.NewClient[Tx](driver, cfg)
	return s, err
}

// Work is the handler.
func (s *riverSystem[D, Tx]) Work(ctx context.Context, j *river.Job[job]) error {
	return s.t.handle(j.Args, func(seq int) error {
		return s.run(ctx, batch{first: seq, n: 1, business: true}, func(tx Tx) error {
			_, err := river.JobCompleteTx[D](ctx, tx, j)
			return err
		})
	})
}

func (s *riverSystem[D, Tx]) commit(ctx context.Context, b batch) error {
	return s.run(ctx, b, func(tx Tx) (err error) {
		if b.n == 1 {
			_, err = s.client.InsertTx(ctx, tx, s.t.job(b.first), nil)
			return err
		}
		jobs := make([]river.InsertManyParams, b.n)
		for i := range jobs {
			jobs[i].Args = s.t.job(b.first + i)
		}
		_, err = s.client.InsertManyFastTx(ctx, tx, jobs)
		return err
	})
}

func (s *riverSystem[D, Tx]) work(ctx context.Context) error {
	if err := s.client.Start(context.WithoutCancel(ctx)); err != nil {
		return err
	}
	<-ctx.Done()
	return s.client.Stop(context.WithoutCancel(ctx))
}

func (*riverSystem[D, Tx]) table() string { return "river_job" }

func (*riverSystem[D, Tx]) unfinished() string {
	return "SELECT id FROM river_job WHERE state IN ('available', 'running', 'retryable', 'scheduled') ORDER BY id DESC LIMIT 1"
}
