package main

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
)

const (
	producers = 16
	bulkSize  = 2000
	// patience is how long a run may make no progress.
	patience = time.Minute
)

// trial is one run of one case, by one system, on a database of its own.
type trial struct {
	benchCase
	db        database
	contender contender
	options   *options
	profiler  *profiler
	// n is the number of entries, and scale the share of the case's size that this is.
	n     int
	scale float64

	dsn, addr string
	// check is the benchmark's own pool, apart from the system's.
	check *sql.DB
	sys   system
	pad   string
	tally *tally
	// arrive is told of each handler's start.
	arrive func(seq int)
	// mayLose is set for a system that is known to lose entries.
	mayLose bool
	// fail ends the trial from another goroutine.
	fail     context.CancelCauseFunc
	cleanups []func() error
	figures  map[metric]float64
}

func (t *trial) atEnd(cleanup func() error) { t.cleanups = append(t.cleanups, cleanup) }

// within runs body, and then the cleanups.
func (t *trial) within(ctx context.Context, body func(context.Context) error) error {
	ctx, t.fail = context.WithCancelCause(ctx)
	defer t.fail(nil)
	t.pad, t.figures, t.tally = padding(cmp.Or(t.payload, 200)), map[metric]float64{}, newTally(t.n)
	t.arrive = func(seq int) { t.tally.add(seq, time.Now()) }
	err := body(ctx)
	if err != nil {
		err = cmp.Or(context.Cause(ctx), err)
	}
	for _, cleanup := range slices.Backward(t.cleanups) {
		err = errors.Join(err, cleanup())
	}
	return err
}

// run measures, and returns a description of the server.
func (t *trial) run(ctx context.Context) (server string, err error) {
	err = t.within(ctx, func(ctx context.Context) (err error) {
		if err := t.createDatabase(ctx); err != nil {
			return err
		}
		if server, err = t.describeServer(ctx); err != nil {
			return err
		}
		return t.workload(ctx, t)
	})
	return server, err
}

// open opens the system, and fills its pool with connections.
func (t *trial) open(ctx context.Context) (err error) {
	if t.sys, err = t.contender.open(ctx, t); err != nil {
		return err
	}
	var group errgroup.Group
	for range producers {
		group.Go(func() error {
			return t.sys.commit(ctx, batch{first: warmUp, business: true, committing: func() {
				if t.db.name != sqlite {
					time.Sleep(10 * time.Millisecond) // so that the others need connections of their own
				}
			}})
		})
	}
	return group.Wait()
}

// handle is the body of every handler. insert writes a row in the transaction that completes the entry.
func (t *trial) handle(j job, insert func(seq int) error) error {
	if len(j.Pad) != len(t.pad) {
		t.fail(fmt.Errorf("entry %d arrived with %d bytes instead of %d", j.Seq, len(j.Pad), len(t.pad)))
	}
	t.arrive(j.Seq)
	time.Sleep(t.sleep)
	if t.handlerTx {
		return insert(j.Seq)
	}
	return nil
}

// background runs work until the trial ends. Its failure fails the trial.
func (t *trial) background(ctx context.Context, work func(context.Context) error) {
	ctx, stop := context.WithCancel(ctx)
	done := make(chan struct{})
	go func() {
		defer close(done)
		if err := work(ctx); err != nil {
			t.fail(err)
		}
	}()
	t.atEnd(func() error {
		stop()
		<-done
		return nil
	})
}

// warm sends one entry through, to be sure that the workers have started.
func (t *trial) warm(ctx context.Context) error {
	if err := t.sys.commit(ctx, batch{first: warmUp, n: 1}); err != nil {
		return err
	}
	for deadline := time.Now().Add(patience); !t.tally.warm.Load(); time.Sleep(time.Millisecond) {
		if ctx.Err() != nil || time.Now().After(deadline) {
			return errors.New("the workers did not start")
		}
	}
	return nil
}

// produce commits up to t.n entries from several goroutines, each transaction
// like each. It returns how many: fewer only if until is set, and passes.
func (t *trial) produce(ctx context.Context, goroutines int, each batch, until time.Time) (int, error) {
	var next atomic.Int64
	group, ctx := errgroup.WithContext(ctx)
	// A context that can end costs some drivers a goroutine a statement, and no application need pay that.
	endless := context.WithoutCancel(ctx)
	for range goroutines {
		group.Go(func() error {
			for until.IsZero() || time.Now().Before(until) {
				b := each
				b.first = int(next.Add(int64(b.n))) - b.n
				if b.n = min(b.n, t.n-b.first); b.n <= 0 {
					break
				}
				if err := cmp.Or(t.sys.commit(endless, b), ctx.Err()); err != nil {
					return err
				}
			}
			return nil
		})
	}
	err := group.Wait()
	return min(int(next.Load()), t.n), err
}

// timed runs the part of a trial that is measured and profiled.
func (t *trial) timed(part func(start time.Time) error) error {
	debug.FreeOSMemory() // no system pays for the garbage of the one before
	return t.profiler.during(func() error { return part(time.Now()) })
}

// timedRate records the rate of work, which returns how many entries it has committed.
func (t *trial) timedRate(ctx context.Context, work func() (int, error)) error {
	return t.timed(func(start time.Time) error {
		n, err := work()
		if err != nil {
			return err
		}
		end, err := t.finish(ctx, n)
		t.figures[rate] = float64(t.tally.distinct.Load()) / end.Sub(start).Seconds()
		return err
	})
}

// finish returns when the database first showed all n entries finished. It asks
// only once all have arrived, or when none has for a while.
func (t *trial) finish(ctx context.Context, n int) (time.Time, error) {
	const lull = 250 * time.Millisecond
	arrived, progressed, asked := 0, time.Now(), time.Time{}
	for ; ctx.Err() == nil; time.Sleep(2 * time.Millisecond) {
		now := time.Now()
		if count := int(t.tally.distinct.Load()); count > arrived {
			arrived, progressed = count, now
		}
		if now.Sub(progressed) > patience {
			return now, fmt.Errorf("stuck with %d of %d entries arrived", arrived, n)
		}
		if arrived < n && min(now.Sub(progressed), now.Sub(asked)) < lull {
			continue
		}
		asked = now // the answer is as of the query's start
		if _, err := t.count(ctx, t.sys.unfinished()); errors.Is(err, sql.ErrNoRows) {
			return t.verify(now, n)
		} else if err != nil {
			return now, err
		}
	}
	return time.Now(), ctx.Err()
}

// verify checks the arrivals of a run that the database showed finished at end.
func (t *trial) verify(end time.Time, n int) (time.Time, error) {
	if repeats := t.tally.repeats.Load(); repeats > 0 {
		t.figures[repeated] = float64(repeats)
	}
	if disorder := t.tally.disorder.Load(); disorder > 0 {
		return end, fmt.Errorf("%d entries arrived out of order", disorder)
	}
	missing := n - int(t.tally.distinct.Load())
	if t.mayLose {
		t.figures[lost] = float64(missing)
	}
	switch {
	case missing == 0:
		return end, nil
	case t.mayLose:
		return time.Unix(0, t.tally.last.Load()), nil
	}
	return end, fmt.Errorf("%d of %d entries never arrived", missing, n)
}
