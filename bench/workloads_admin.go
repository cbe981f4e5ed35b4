package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/jetoutbox/outbox/jetoutbox"
)

// admin times what a dashboard asks of a large table.
func (shape adminShape) admin(ctx context.Context, t *trial) error {
	s, err := t.openOurs(ctx)
	if err != nil {
		return err
	}
	table := shape.table(t.db.name, t.n)
	if err := table.store(ctx, t); err != nil {
		return err
	}
	for n := range shape.names {
		jetoutbox.MustRegister(s.outbox, fmt.Sprint("task-", n), func(context.Context) error { return nil }, jetoutbox.InQueue(fmt.Sprint("queue-", n%adminQueues)))
	}
	stranger, err := jetoutbox.New(ctx, s.txm, jetoutbox.Config{})
	if err != nil {
		return err
	}
	if err := t.holdEntries(ctx, table.few); err != nil {
		return err
	}
	var last jetoutbox.Entry
	// page fails unless it gets the first 100 of the entries that there are.
	page := func(f jetoutbox.Filter, there int64) error {
		f.Limit = 100
		entries, err := s.outbox.List(ctx, f)
		if want := min(int(there), f.Limit); err != nil || len(entries) != want {
			return cmp.Or(err, fmt.Errorf("a page has %d entries instead of %d", len(entries), want))
		}
		if f.State == jetoutbox.Due && f.After.ID == "" {
			last = entries[0]
		}
		return nil
	}
	pageOf := func(f jetoutbox.Filter, there int64) func() error { return func() error { return page(f, there) } }
	want, few := table.want, int64(table.few)
	calls := []struct {
		metric metric
		call   func() error
	}{
		{firstPage, pageOf(jetoutbox.Filter{}, int64(t.n))},
		{delayedPage, pageOf(jetoutbox.Filter{State: jetoutbox.Delayed}, want.Delayed)},
		{deadPage, pageOf(jetoutbox.Filter{State: jetoutbox.Dead}, want.Dead)},
		{duePage, pageOf(jetoutbox.Filter{State: jetoutbox.Due}, want.Due)},
		{deepPage, func() error { return page(jetoutbox.Filter{State: jetoutbox.Due, After: last}, want.Due-1) }},
		{namePage, pageOf(jetoutbox.Filter{Name: "rare"}, few)},
		{queuePage, pageOf(jetoutbox.Filter{Queue: "rare"}, few)},
		{bigPage, pageOf(jetoutbox.Filter{Queue: "queue-0"}, table.inFirstQueue)},
		{runningPage, pageOf(jetoutbox.Filter{State: jetoutbox.Running}, few)},
		{retryingPage, pageOf(jetoutbox.Filter{State: jetoutbox.Retrying}, want.Retrying)},
		{statsCall, func() error { return table.checkStats(ctx, s.outbox) }},
		{blindStats, func() error { return table.checkStats(ctx, stranger) }},
		{groupsCall, func() error {
			_, err := s.outbox.DeadLetters(ctx, jetoutbox.Filter{})
			return err
		}},
	}
	return t.timed(func(time.Time) error {
		took := map[metric][]float64{}
		for range 3 {
			for _, c := range calls {
				start := time.Now()
				if err := c.call(); err != nil {
					return fmt.Errorf("%s: %w", c.metric, err)
				}
				took[c.metric] = append(took[c.metric], millisSince(start))
			}
		}
		for m, times := range took {
			t.figures[m] = slices.Sorted(slices.Values(times))[len(times)/2]
			if m != statsCall && m != blindStats && m != groupsCall {
				t.figures[coldPage] = max(t.figures[coldPage], times[0])
				t.figures[slowestPage] = max(t.figures[slowestPage], t.figures[m])
			}
		}
		return nil
	})
}

// holdEntries has another outbox start the entries named "slow", and keep them until the trial ends.
func (t *trial) holdEntries(ctx context.Context, n int) error {
	worker, err := jetoutbox.New(ctx, t.sys.(*ourSystem).txm, jetoutbox.Config{Workers: n})
	if err != nil {
		return err
	}
	ctx, stop := context.WithCancel(ctx)
	started, stopped := make(chan struct{}, n), make(chan error, 1)
	jetoutbox.MustRegister(worker, "slow", func(context.Context) error {
		started <- struct{}{}
		<-ctx.Done()
		return nil
	})
	go func() { stopped <- worker.Run(ctx) }()
	t.atEnd(func() error { stop(); return <-stopped })
	for range n {
		select {
		case <-started:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	// Other processes learn of them a moment later.
	for {
		running, err := t.sys.(*ourSystem).outbox.List(ctx, jetoutbox.Filter{State: jetoutbox.Running})
		if err != nil || len(running) == n {
			return err
		}
	}
}

func millisSince(start time.Time) float64 { return time.Since(start).Seconds() * 1000 }
