package main

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/jetoutbox/outbox/jetoutbox"
)

// bystander is a kind of row that is in the table and must not run.
type bystander int

const (
	delayedRows bystander = iota
	deadRows
	unknownRows
)

// drainBeside is drain, with five bystanders for each entry of the backlog.
func drainBeside(kind bystander) workload {
	return func(ctx context.Context, t *trial) error {
		s, err := t.openOurs(ctx)
		if err != nil {
			return err
		}
		rows := 5 * t.n
		if err := s.addBystanders(ctx, kind, rows); err != nil {
			return err
		}
		if err := t.storeAndDrain(ctx); err != nil {
			return err
		}
		if t.tally.warm.Load() {
			return fmt.Errorf("a row ran that should not have")
		}
		return t.expect(ctx, rows, "SELECT count(*) FROM jetoutbox")
	}
}

// openOurs is open for a workload that has no peers.
func (t *trial) openOurs(ctx context.Context) (*ourSystem, error) {
	if err := t.open(ctx); err != nil {
		return nil, err
	}
	return t.sys.(*ourSystem), nil
}

func (s *ourSystem) addBystanders(ctx context.Context, kind bystander, rows int) (err error) {
	task, filter := s.task, jetoutbox.Filter{State: jetoutbox.Dead}
	switch kind {
	case delayedRows:
		task, filter = task.With(jetoutbox.Delay(24*time.Hour)), jetoutbox.Filter{State: jetoutbox.Delayed}
	case unknownRows:
		filter = jetoutbox.Filter{Name: "unknown"}
		if task, err = jetoutbox.Declare[func(context.Context, job) error](s.outbox, filter.Name); err != nil {
			return err
		}
	}
	left := rows
	if kind == deadRows {
		// Dead from the start: killed all at once, they would leave the server minutes of clearing up.
		left, err = 0, stratum{rows: rows, name: "'job'", queue: "'default'", runAt: "n"}.diedOf("failed").store(ctx, s.t)
	}
	for ; left > 0 && err == nil; left -= bulkSize {
		err = s.txm.Run(ctx, func(ctx context.Context) (err error) {
			for i := 0; i < min(left, bulkSize) && err == nil; i++ {
				err = task.Schedule(ctx, s.t.job(warmUp))
			}
			return err
		})
	}
	if err == nil {
		err = s.t.vacuum(ctx)
	}
	if err != nil {
		return err
	}
	if got, err := s.outbox.Count(ctx, filter); err != nil || got != int64(rows) {
		return cmp.Or(err, fmt.Errorf("stored %d rows, of which %d are as intended", rows, got))
	}
	s.bystanders, err = s.t.count(ctx, "SELECT max(id) FROM jetoutbox")
	return err
}

// vacuum leaves PostgreSQL's table as it would be after the hours in which many rows gather.
func (t *trial) vacuum(ctx context.Context) (err error) {
	if t.db.name == postgres {
		_, err = t.check.ExecContext(ctx, "VACUUM ANALYZE jetoutbox")
	}
	return err
}
