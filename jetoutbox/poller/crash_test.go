package poller_test

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/jetoutbox/outbox/internal/testdb"
	"github.com/jetoutbox/outbox/internal/testproc"
	"github.com/jetoutbox/outbox/jetoutbox"
	"github.com/jetoutbox/outbox/jetoutbox/poller"
	"github.com/jetoutbox/outbox/txctx"
)

func TestMain(m *testing.M) {
	var runs atomic.Int64
	// Some rows finish in their own transactions, and the rest in batches.
	archive := func(ctx context.Context, tx *txctx.Tx, m Messages) error {
		if n := runs.Add(1); n%100 == 0 {
			testproc.Signal("ran %d rows", n)
		}
		if m.ID%10 != 0 {
			return nil
		}
		return effect(ctx, tx, m)
	}
	testproc.Main(m, testproc.Roles{
		"survivor": role(archive),
		// It leaves half of the rows to the survivor, however unfairly the two are scheduled.
		"victim": role(func(ctx context.Context, tx *txctx.Tx, m Messages) error {
			if runs.Load() > int64(tableSize()/2) {
				<-ctx.Done()
			}
			return archive(ctx, tx, m)
		}),
		// It ends in each possible way, and only once it has lost its rows.
		"sleeper": role(func(ctx context.Context, tx *txctx.Tx, m Messages) error {
			if m.Body == "second life" {
				return jetoutbox.Snooze(time.Hour)
			}
			testproc.Signal("holding %d", m.ID)
			defer testproc.Signal("ended %d", m.ID)
			<-ctx.Done()
			switch m.ID {
			case 1:
				return effect(context.WithoutCancel(ctx), tx, m)
			case 2:
				return errors.New("too late")
			}
			return nil
		}),
	})
}

func tableSize() int { return testdb.Scaled(2000, 50_000) }

func role(h handler) func(context.Context, []string) error {
	return func(ctx context.Context, args []string) error {
		db, dialect, err := testdb.Open(args[0], args[1])
		if err != nil {
			return err
		}
		defer db.Close()
		outbox, err := jetoutbox.New(ctx, txctx.NewManager(db, dialect), jetoutbox.Config{Lease: 2 * time.Second})
		if err != nil {
			return err
		}
		s := newSchema(dialect.Name())
		cfg := s.config(h)
		cfg.Archive, cfg.Counters = s.archive.Table, s.counters()
		p, err := poller.New(ctx, outbox, "shared", cfg)
		if err != nil {
			return err
		}
		return p.Run(ctx)
	}
}

func TestTwoProcessesOneKilledArchiveEachRowOnce(t *testing.T) {
	t.Parallel()
	rows := tableSize()
	testdb.Each(t, func(t *testing.T, d *testdb.Database) {
		a := newApp(t, d, jetoutbox.Config{})
		a.Exec("DROP TABLE archive")
		a.Exec("CREATE TABLE archive AS SELECT * FROM messages") // without a key, a second copy would show
		a.add(1, rows, 1)
		victim := testproc.Start(t, "victim", d.Name, d.DSN)
		victim.Await("ran 100 rows")
		survivor := testproc.Start(t, "survivor", d.Name, d.DSN)
		survivor.Await(fmt.Sprintf("ran %d rows", rows/10))
		victim.Kill()
		held := a.Ints("SELECT count(*) FROM messages WHERE state = 'busy'")

		for left := rows; left > 0; { // patient for as long as it moves
			left = max(0, left-5000)
			a.await(fmt.Sprintf("SELECT CASE WHEN count(*) <= %d THEN 1 ELSE 0 END FROM messages", left), 1)
		}
		a.AwaitCount(jetoutbox.Filter{}, 0)
		assert.Zero(t, survivor.Terminate())
		var counts []int
		for _, table := range []string{"archive", "effects"} {
			counts = append(counts, a.Ints("SELECT count(*) FROM " + table)[0], a.Ints("SELECT count(DISTINCT id) FROM " + table)[0])
		}
		t.Logf("in progress at the kill: %v; archived, distinct, effects, distinct: %v", held, counts)
		assert.Equal(t, []int{rows, rows, rows / 10, rows / 10}, counts)
	})
}

func TestAFrozenProcessThatWakesUpChangesNothing(t *testing.T) {
	t.Parallel()
	// On SQLite it could freeze within a renewal, and so with the only write lock.
	testdb.Servers(t, func(t *testing.T, d *testdb.Database) {
		a := newApp(t, d, jetoutbox.Config{})
		a.add(1, 3, 1)
		sleeper := testproc.Start(t, "sleeper", d.Name, d.DSN)
		for range 3 {
			sleeper.Await("holding")
		}
		sleeper.Stop()
		// Frozen within a renewal it would keep its entries locked, so try until it is not.
		for len(a.Ints("SELECT id FROM jetoutbox FOR UPDATE SKIP LOCKED")) < 3 {
			sleeper.Continue()
			time.Sleep(20 * time.Millisecond)
			sleeper.Stop()
		}
		start(a, "shared", a.config(func(ctx context.Context, tx *txctx.Tx, m Messages) error {
			if m.Body == "second life" {
				return jetoutbox.Snooze(time.Hour)
			}
			return effect(ctx, tx, m)
		}))
		a.awaitDone(3)
		// In progress again, the rows look just as the sleeper left them.
		a.Exec("UPDATE messages SET state = 'new', body = 'second life'")
		a.AwaitCount(jetoutbox.Filter{State: jetoutbox.Delayed}, 3)

		sleeper.Continue()
		for range 3 {
			sleeper.Await("ended")
		}
		assert.Zero(t, sleeper.Terminate())
		assert.Equal(t, []int{1, 2, 3}, a.Ints("SELECT id FROM messages WHERE state = 'busy' AND errors = 0 ORDER BY id"))
		assert.Equal(t, []int{1, 2, 3}, a.Ints("SELECT id FROM effects ORDER BY id"))
	})
}
