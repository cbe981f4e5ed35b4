package main

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/jetoutbox/outbox/jetoutbox"
)

// stratum is a run of like rows. Its other fields are SQL, in which n numbers the rows.
type stratum struct {
	rows                                          int
	name, queue, runAt, state, key, lease, failed string
}

// adminTable is a table in trouble: 20 names in 4 queues, much of it delayed,
// dead, parked or due, and a few entries that are hard to find.
type adminTable struct {
	strata []stratum
	// few is how many are running, retrying, and in the rare queue.
	few  int
	want jetoutbox.QueueStats
}

func newAdminTable(db string, rows int) adminTable {
	numbered := func(text string, kinds int) string {
		if db == mysql {
			return fmt.Sprintf("concat('%s', n %% %d)", text, kinds)
		}
		return fmt.Sprintf("'%s' || (n %% %d)", text, kinds)
	}
	in := func(d time.Duration) string { return fmt.Sprintf("%d + n", time.Now().Add(d).UnixMicro()) }
	name, queue, failure := numbered("task-", 20), numbered("queue-", 4), numbered("the endpoint answered 50", 5)
	past, future := in(-time.Hour), in(24*time.Hour)
	few, keys := max(min(rows/100, 100), 1), max(rows/1000, 1)
	delayed, dead, parked := rows*3/10, rows/5, rows*3/20
	due := rows - delayed - dead - parked - keys - 3*few
	key := "1 + n % " + strconv.Itoa(keys)
	return adminTable{
		few: few,
		want: jetoutbox.QueueStats{
			Due: int64(due + parked + few), Delayed: int64(delayed), Running: int64(few), Retrying: int64(few),
			Dead: int64(dead + keys), BlockedKeys: int64(keys),
		},
		strata: []stratum{
			{rows: delayed, name: name, queue: queue, runAt: future},
			{rows: dead, name: name, queue: queue, runAt: past, state: "-1", failed: failure},
			{rows: keys, name: name, queue: queue, runAt: past, state: "-1", failed: failure, key: key},
			{rows: parked, name: name, queue: queue, runAt: past, state: key, key: key},
			{rows: few, name: name, queue: queue, runAt: past, lease: future},
			{rows: due, name: name, queue: queue, runAt: past},
			{rows: few, name: name, queue: queue, runAt: future, lease: "-1", failed: failure},
			{rows: few, name: "'rare'", queue: "'rare'", runAt: past},
		},
	}
}

// store writes the rows with SQL, since failing and parking each would take far longer.
func (s stratum) store(ctx context.Context, t *trial) error {
	_, err := t.check.ExecContext(ctx, fmt.Sprintf(
		`INSERT INTO jetoutbox (nonce, created_at, name, queue, run_at, state, order_hash, lease_until, last_error, payload)
		WITH RECURSIVE d (n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM d WHERE n < 999),
		numbers (n) AS (SELECT a.n * 1000 + b.n FROM d a, d b WHERE a.n * 1000 < %[1]d AND a.n * 1000 + b.n < %[1]d)
		SELECT 200000000000000, 0, %s, %s, %s, %s, %s, %s, %s, '%s' FROM numbers ORDER BY n`,
		s.rows, s.name, s.queue, s.runAt, cmp.Or(s.state, "0"), cmp.Or(s.key, "NULL"), cmp.Or(s.lease, "0"), cmp.Or(s.failed, "NULL"), t.pad))
	return err
}

func (a adminTable) store(ctx context.Context, t *trial) error {
	for _, s := range a.strata {
		if err := s.store(ctx, t); err != nil {
			return err
		}
	}
	return t.vacuum(ctx)
}

// checkStats fails unless Stats counts the rows as they were meant.
func (a adminTable) checkStats(ctx context.Context, outbox *jetoutbox.Outbox) error {
	stats, err := outbox.Stats(ctx)
	var got jetoutbox.QueueStats
	for _, q := range stats.Queues {
		got.Due, got.Delayed, got.Running = got.Due+q.Due, got.Delayed+q.Delayed, got.Running+q.Running
		got.Retrying, got.Dead, got.BlockedKeys = got.Retrying+q.Retrying, got.Dead+q.Dead, got.BlockedKeys+q.BlockedKeys
	}
	if err == nil && got != a.want {
		err = fmt.Errorf("counted %+v instead of %+v", got, a.want)
	}
	return err
}

// admin times what a dashboard asks of a large table.
func admin(ctx context.Context, t *trial) error {
	s, err := t.openOurs(ctx)
	if err != nil {
		return err
	}
	table := newAdminTable(t.db.name, t.n)
	if err := table.store(ctx, t); err != nil {
		return err
	}
	var last jetoutbox.Entry
	page := func(f jetoutbox.Filter) error {
		f.Limit = table.few
		start := time.Now()
		entries, err := s.outbox.List(ctx, f)
		if err != nil || len(entries) != f.Limit {
			return cmp.Or(err, fmt.Errorf("a page has %d entries instead of %d", len(entries), f.Limit))
		}
		last, t.figures[slowestPage] = entries[f.Limit-1], max(t.figures[slowestPage], millisSince(start))
		return nil
	}
	pageOf := func(f jetoutbox.Filter) func() error { return func() error { return page(f) } }
	calls := []struct {
		metric metric
		call   func() error
	}{
		{firstPage, pageOf(jetoutbox.Filter{})},
		{deadPage, pageOf(jetoutbox.Filter{State: jetoutbox.Dead})},
		{duePage, pageOf(jetoutbox.Filter{State: jetoutbox.Due})},
		{deepPage, func() error { return page(jetoutbox.Filter{After: last}) }},
		{namePage, pageOf(jetoutbox.Filter{Name: "rare"})},
		{queuePage, pageOf(jetoutbox.Filter{Queue: "rare"})},
		{runningPage, pageOf(jetoutbox.Filter{State: jetoutbox.Running})},
		{retryingPage, pageOf(jetoutbox.Filter{State: jetoutbox.Retrying})},
		{statsCall, func() error { return table.checkStats(ctx, s.outbox) }},
		{groupsCall, func() error {
			_, err := s.outbox.DeadLetters(ctx, jetoutbox.Filter{})
			return err
		}},
	}
	return t.timed(func(time.Time) error {
		for _, c := range calls {
			start := time.Now()
			if err := c.call(); err != nil {
				return fmt.Errorf("%s: %w", c.metric, err)
			}
			t.figures[c.metric] = millisSince(start)
		}
		return nil
	})
}

func millisSince(start time.Time) float64 { return time.Since(start).Seconds() * 1000 }
