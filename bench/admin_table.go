package main

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/jetoutbox/outbox/internal/store"
	"github.com/jetoutbox/outbox/jetoutbox"
)

const storedNonce = 200_000_000_000_000

// stratum is a run of like rows. Its other fields are SQL, in which n numbers the rows.
type stratum struct {
	rows                                                   int
	name, queue, runAt, state, shelf, key, failed, payload string
}

const rareError = "no such customer"

// diedOf makes the rows dead letters, which take the errors in turn.
func (s stratum) diedOf(errors ...string) stratum {
	s.state = fmt.Sprint("CASE n % ", len(errors))
	s.failed, s.shelf = s.state, fmt.Sprint(store.ShelfDead)
	for i, text := range errors {
		s.state += fmt.Sprintf(" WHEN %d THEN %d", i, store.DeadState(text))
		s.failed += fmt.Sprintf(" WHEN %d THEN '%s'", i, text)
	}
	s.state, s.failed = s.state+" END", s.failed+" END"
	return s
}

// store writes the rows with SQL, since failing and parking each would take far longer.
func (s stratum) store(ctx context.Context, t *trial) error {
	_, err := t.check.ExecContext(ctx, fmt.Sprintf(
		`INSERT INTO jetoutbox (nonce, created_at, name, queue, run_at, state, order_hash, shelf, last_error, payload)
		WITH RECURSIVE d (n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM d WHERE n < 999),
		numbers (n) AS (SELECT a.n * 1000 + b.n FROM d a, d b WHERE a.n * 1000 < %[1]d AND a.n * 1000 + b.n < %[1]d)
		SELECT %d, 0, %s, %s, %s, %s, %s, %s, %s, '%s' FROM numbers ORDER BY n`,
		s.rows, storedNonce, s.name, s.queue, s.runAt, cmp.Or(s.state, "0"), cmp.Or(s.key, "NULL"), cmp.Or(s.shelf, "0"), cmp.Or(s.failed, "NULL"), cmp.Or(s.payload, t.pad)))
	return err
}

// adminShape describes a table in trouble. Its shares are in per cent, and
// the rest is due. The strata repeat for each round.
type adminShape struct{ names, delayed, dead, parked, retrying, campaign, rounds int }

const adminQueues = 4

type adminTable struct {
	strata []stratum
	// few is how many are to be running, how many are in the rare queue or died of the rare error, and the fewest that are retrying.
	few                       int
	inFirstQueue, ofFirstName int64
	want                      jetoutbox.QueueStats
}

func (shape adminShape) table(db string, rows int) (a adminTable) {
	numbered := func(text string, kinds int) string {
		if db == mysql {
			return fmt.Sprintf("concat('%s', n %% %d)", text, kinds)
		}
		return fmt.Sprintf("'%s' || (n %% %d)", text, kinds)
	}
	queues := min(shape.names, adminQueues)
	name, queue, failure := numbered("task-", shape.names), numbered("queue-", queues), numbered("the endpoint answered 50", 5)
	failures := []string{"the endpoint answered 500", "the endpoint answered 502", "the endpoint answered 503"}
	rounds := min(shape.rounds, max(rows/1000, 1))
	rows /= rounds
	few, keys := max(min(rows/100, 50/rounds), 1), 0
	delayed, dead, parked := rows*shape.delayed/100, rows*shape.dead/100, rows*shape.parked/100
	if parked > 0 {
		keys = max(parked/150, 1)
	}
	retrying := max(rows*shape.retrying/100, few)
	campaign := rows * shape.campaign / 100
	due := rows - campaign - delayed - dead - parked - keys - retrying - 3*few
	for round := range rounds {
		in := func(d time.Duration) string {
			return fmt.Sprintf("%d + n", time.Now().Add(d).UnixMicro()+int64(round*rows))
		}
		past, future := in(-time.Hour), in(24*time.Hour)
		instant := fmt.Sprint(time.Now().Add(time.Hour).UnixMicro())
		key := strconv.Itoa(1+round*keys) + " + n % " + strconv.Itoa(max(keys, 1))
		for _, s := range []stratum{
			{rows: delayed, runAt: future, shelf: future},
			stratum{rows: dead, runAt: past}.diedOf(failures...),
			stratum{rows: keys, runAt: past, key: key}.diedOf(failures...),
			stratum{rows: few, name: "'task-0'", queue: "'queue-0'", runAt: past}.diedOf(rareError),
			{rows: parked, runAt: past, state: key, shelf: fmt.Sprint(store.ShelfParked, " + ", past), key: key},
			{rows: few, name: "'slow'", queue: "'default'", runAt: past, payload: "[]"},
			{rows: due, runAt: past},
			{rows: retrying, runAt: future, shelf: fmt.Sprint(store.ShelfFailed, " + ", future), failed: failure},
			{rows: campaign, runAt: instant, shelf: instant},
			{rows: few, name: "'rare'", queue: "'rare'", runAt: past},
		} {
			if s.name == "" {
				s.name, s.queue = name, queue
				a.inFirstQueue += int64((s.rows + queues - 1) / queues)
				a.ofFirstName += int64((s.rows + shape.names - 1) / shape.names)
			}
			a.strata = append(a.strata, s)
		}
	}
	all := func(n int) int64 { return int64(n * rounds) }
	a.inFirstQueue, a.ofFirstName = a.inFirstQueue+all(few), a.ofFirstName+all(few) // those of the rare error
	a.few, a.want = few*rounds, jetoutbox.QueueStats{
		Due: all(due + parked + few), Delayed: all(delayed + campaign), Running: all(few), Retrying: all(retrying), Dead: all(dead + keys + few), BlockedKeys: all(keys),
	}
	return a
}

func (a adminTable) store(ctx context.Context, t *trial) error {
	for _, s := range a.strata {
		if err := s.store(ctx, t); err != nil {
			return err
		}
	}
	return t.vacuum(ctx)
}

// rememberWorkers leaves the record of workers that stopped long ago.
func (shape adminShape) rememberWorkers(ctx context.Context, t *trial) error {
	var rows []string
	for n := range shape.names {
		rows = append(rows, fmt.Sprintf("('handler', 'task-%d', 'queue-%d', %d)", n, n%adminQueues, time.Now().Add(-time.Hour).UnixMicro()))
	}
	_, err := t.check.ExecContext(ctx, "INSERT INTO jetoutbox_control (kind, name, detail, amount) VALUES "+strings.Join(rows, ", "))
	return err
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
