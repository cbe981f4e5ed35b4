package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/jetoutbox/outbox/jetoutbox"
)

// admin times what the command asks of a large table whose workers are down.
func (shape adminShape) admin(ctx context.Context, t *trial) error {
	s, err := t.openOurs(ctx)
	if err != nil {
		return err
	}
	table := shape.table(t.db.name, t.n)
	if err := table.store(ctx, t); err != nil {
		return err
	}
	if err := t.holdEntries(ctx, table.few); err != nil {
		return err
	}
	var lateID int64
	if err := t.check.QueryRowContext(ctx, fmt.Sprint("SELECT id FROM jetoutbox WHERE name LIKE 'task-%' ORDER BY id LIMIT 1 OFFSET ", t.n*4/5)).Scan(&lateID); err != nil {
		return err
	}
	late, err := s.outbox.Get(ctx, fmt.Sprintf("%d-%x", lateID, storedNonce))
	if err != nil {
		return err
	}
	// page fails unless it gets the first 100 of the entries that there are.
	page := func(f jetoutbox.Filter, there int64) func() error {
		return func() error {
			f.Limit = 100
			entries, err := s.outbox.List(ctx, f)
			if want := min(int(there), f.Limit); err != nil || len(entries) != want {
				return cmp.Or(err, fmt.Errorf("a page has %d entries instead of %d", len(entries), want))
			}
			return nil
		}
	}
	lateFilter := jetoutbox.Filter{State: late.State, After: late}
	afterLate, err := s.outbox.Count(ctx, lateFilter)
	if err != nil {
		return err
	}
	want, few := table.want, int64(table.few)
	stats, rareQueue := func() error { return table.checkStats(ctx, s.outbox) }, page(jetoutbox.Filter{Queue: "rare"}, few)
	pages := []adminCall{
		{firstPage, page(jetoutbox.Filter{}, int64(t.n))},
		{delayedPage, page(jetoutbox.Filter{State: jetoutbox.Delayed}, want.Delayed)},
		{deadPage, page(jetoutbox.Filter{State: jetoutbox.Dead}, want.Dead)},
		{groupPage, page(jetoutbox.DeadGroup{Name: "task-0", Error: rareError}.Filter(), few)},
		{duePage, page(jetoutbox.Filter{State: jetoutbox.Due}, want.Due)},
		{deepPage, page(lateFilter, afterLate)},
		{namePage, page(jetoutbox.Filter{Name: "rare"}, few)},
		{bigNamePage, page(jetoutbox.Filter{Name: "task-0"}, table.ofFirstName)},
		{queuePage, rareQueue},
		{bigPage, page(jetoutbox.Filter{Queue: "queue-0"}, table.inFirstQueue)},
		{runningPage, page(jetoutbox.Filter{State: jetoutbox.Running}, few)},
		{retryingPage, page(jetoutbox.Filter{State: jetoutbox.Retrying}, want.Retrying)},
	}
	groups := func() error {
		_, err := s.outbox.DeadLetters(ctx, jetoutbox.Filter{})
		return err
	}
	return t.timed(func(time.Time) error {
		if _, err := t.timeCalls([]adminCall{{blindStats, stats}, {blindPage, rareQueue}}); err != nil {
			return err
		}
		if err := shape.rememberWorkers(ctx, t); err != nil {
			return err
		}
		first, err := t.timeCalls(append(pages, adminCall{statsCall, stats}, adminCall{groupsCall, groups}))
		for _, p := range pages {
			t.figures[coldPage] = max(t.figures[coldPage], first[p.metric])
			t.figures[slowestPage] = max(t.figures[slowestPage], t.figures[p.metric])
		}
		return err
	})
}

type adminCall struct {
	metric metric
	call   func() error
}

// timeCalls makes each call three times, in turns. It records the medians and returns the first times.
func (t *trial) timeCalls(calls []adminCall) (first map[metric]float64, err error) {
	took := map[metric][]float64{}
	for range 3 {
		for _, c := range calls {
			start := time.Now()
			if err := c.call(); err != nil {
				return nil, fmt.Errorf("%s: %w", c.metric, err)
			}
			took[c.metric] = append(took[c.metric], millisSince(start))
		}
	}
	first = map[metric]float64{}
	for m, times := range took {
		first[m], t.figures[m] = times[0], slices.Sorted(slices.Values(times))[len(times)/2]
	}
	return first, nil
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
