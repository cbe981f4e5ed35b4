package main

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"github.com/shirou/gopsutil/v4/process"

	"github.com/jetoutbox/outbox/internal/faultproxy"
)

// workload measures a trial, into its figures.
type workload func(context.Context, *trial) error

// start opens the system and has its workers running, here or in other processes.
func (t *trial) start(ctx context.Context) error {
	if err := t.open(ctx); err != nil {
		return err
	}
	begin, err := t.prepareWorkers(ctx)
	if err != nil {
		return err
	}
	begin()
	return t.warm(ctx)
}

// live has producers commit while the workers run.
func live(ctx context.Context, t *trial) error {
	if err := t.start(ctx); err != nil {
		return err
	}
	return t.timedRate(ctx, func() (int, error) {
		var until time.Time
		if t.duration > 0 {
			until = time.Now().Add(t.scaledDuration())
		}
		return t.produce(ctx, producers, batch{n: cmp.Or(t.perTx, 1), business: true}, until)
	})
}

func (t *trial) scaledDuration() time.Duration { return time.Duration(float64(t.duration) * t.scale) }

// delayedLive is live through a proxy that adds a millisecond to each round trip.
func delayedLive(ctx context.Context, t *trial) error {
	proxy, err := faultproxy.Listen(t.addr)
	if err != nil {
		return err
	}
	t.atEnd(func() error { proxy.Close(); return nil })
	proxy.SetDelay(time.Millisecond)
	t.dsn = strings.Replace(t.dsn, t.addr, proxy.Addr(), 1)
	return live(ctx, t)
}

// liveBesideSnapshot is live while a reader keeps every old row version alive.
func liveBesideSnapshot(ctx context.Context, t *trial) error {
	reader, err := t.check.BeginTx(ctx, &sql.TxOptions{Isolation: sql.LevelRepeatableRead, ReadOnly: true})
	if err != nil {
		return err
	}
	defer reader.Rollback()
	if err := reader.QueryRowContext(ctx, "SELECT count(*) FROM business").Scan(new(int)); err != nil {
		return err
	}
	return live(ctx, t)
}

// store commits the backlog from one goroutine, so that its order is known.
func (t *trial) store(ctx context.Context) error {
	_, err := t.produce(ctx, 1, batch{n: cmp.Or(t.perTx, bulkSize)}, time.Time{})
	return err
}

// bulk times the storing of a backlog.
func bulk(ctx context.Context, t *trial) error {
	if err := t.open(ctx); err != nil {
		return err
	}
	err := t.timed(func(start time.Time) error {
		err := t.store(ctx)
		t.figures[rate] = float64(t.n) / time.Since(start).Seconds()
		return err
	})
	return cmp.Or(err, t.expect(ctx, t.n, "SELECT count(*) FROM "+t.sys.table()))
}

// drain times the working of a stored backlog, from the workers' start.
func drain(ctx context.Context, t *trial) error {
	if err := t.open(ctx); err != nil {
		return err
	}
	return t.storeAndDrain(ctx)
}

func (t *trial) storeAndDrain(ctx context.Context) error {
	if err := cmp.Or(t.store(ctx), t.analyze(ctx, t.sys.table())); err != nil {
		return err
	}
	if t.keys > 0 {
		t.tally.latest = make([]atomic.Int64, min(t.keys, t.n))
	}
	begin, err := t.prepareWorkers(ctx)
	if err != nil {
		return err
	}
	var peak atomic.Uint64
	err = t.timedRate(ctx, func() (int, error) {
		if t.watchMemory {
			t.background(ctx, func(ctx context.Context) error { return watchResident(ctx, &peak) })
		}
		begin()
		return t.n, nil
	})
	if t.watchMemory {
		t.figures[resident] = float64(peak.Load()) / 1e6
	}
	if err == nil && t.handlerTx {
		err = errors.Join(
			t.expect(ctx, t.n, "SELECT count(*) FROM business WHERE seq >= 0"),
			t.expect(ctx, t.n, "SELECT count(DISTINCT seq) FROM business WHERE seq >= 0"))
	}
	return err
}

// watchResident keeps the most bytes that this whole process has had resident.
func watchResident(ctx context.Context, peak *atomic.Uint64) error {
	self := process.Process{Pid: int32(os.Getpid())}
	for ; ctx.Err() == nil; time.Sleep(20 * time.Millisecond) {
		memory, err := self.MemoryInfo()
		if err != nil {
			return err
		}
		peak.Store(max(peak.Load(), memory.RSS))
	}
	return nil
}
