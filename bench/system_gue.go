package main

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/vgarvardt/gue/v5"
	"github.com/vgarvardt/gue/v5/adapter/pgxv5"
)

const (
	// peerPoll is how often the peers that poll do so.
	peerPoll   = 10 * time.Millisecond
	gueWorkers = 8

	// gue leaves its schema to the user. These are the columns and the index that it documents.
	gueSchema = `CREATE TABLE gue_jobs (
		job_id text PRIMARY KEY, queue text NOT NULL, job_type text NOT NULL, args bytea NOT NULL,
		priority smallint NOT NULL, error_count integer NOT NULL DEFAULT 0, last_error text,
		run_at timestamptz NOT NULL, created_at timestamptz NOT NULL, updated_at timestamptz NOT NULL);
	CREATE INDEX ON gue_jobs (queue, run_at, priority)`
)

type gueSystem struct {
	t      *trial
	pool   *pgxpool.Pool
	client *gue.Client
}

func openGue(ctx context.Context, t *trial) (system, error) {
	pool, err := t.pgxPool(ctx)
	if err != nil {
		return nil, err
	}
	if _, err := pool.Exec(ctx, gueSchema); err != nil {
		return nil, err
	}
	client, err := gue.NewClient(pgxv5.NewConnPool(pool))
	return gueSystem{t, pool, client}, err
}

func (s gueSystem) commit(ctx context.Context, b batch) error {
	return s.t.commitPgx(ctx, s.pool, b, func(tx pgx.Tx) error {
		jobs := make([]*gue.Job, b.n)
		for i := range jobs {
			jobs[i] = &gue.Job{Type: "job", Args: s.t.encode(b.first + i)}
		}
		return s.client.EnqueueBatchTx(ctx, jobs, pgxv5.NewTx(tx))
	})
}

func (s gueSystem) work(ctx context.Context) error {
	handler := func(ctx context.Context, j *gue.Job) error {
		return s.t.handleJSON(j.Args, func(seq int) error {
			_, err := j.Tx().Exec(ctx, s.t.db.insert, seq)
			return err
		})
	}
	// This strategy orders by the index. The default sorts the whole backlog for each job.
	workers, err := gue.NewWorkerPool(s.client, gue.WorkMap{"job": handler}, gueWorkers,
		gue.WithPoolPollInterval(peerPoll), gue.WithPoolPollStrategy(gue.RunAtPollStrategy))
	if err != nil {
		return err
	}
	return workers.Run(ctx)
}

func (gueSystem) table() string      { return "gue_jobs" }
func (gueSystem) unfinished() string { return "SELECT 1 FROM gue_jobs ORDER BY job_id DESC LIMIT 1" }
