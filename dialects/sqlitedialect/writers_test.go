package sqlitedialect_test

import (
	"context"
	"database/sql"
	"errors"
	"runtime"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/jetoutbox/outbox/dialects/sqlitedialect"
	"github.com/jetoutbox/outbox/internal/testproc"
	"github.com/jetoutbox/outbox/txctx"
)

func TestMain(m *testing.M) { testproc.Main(m, testproc.Roles{"writers": keepWriting}) }

func openAs(kind, path string) (*sql.DB, error) {
	if kind == "plain" {
		return sql.Open("sqlite3", path)
	}
	return sqlitedialect.Open(path)
}

// increment reads and then writes, which a deferred transaction cannot do on a busy database.
func increment(ctx context.Context, tx *txctx.Tx) error {
	var n int
	if err := tx.QueryRowContext(ctx, "SELECT n FROM counter").Scan(&n); err != nil {
		return err
	}
	_, err := tx.ExecContext(ctx, "UPDATE counter SET n = ?", n+1)
	return err
}

// write runs 8 writers for as long as more says, and returns their commits.
func write(kind, path string, more func(done int) bool) (int, error) {
	db, err := openAs(kind, path)
	if err != nil {
		return 0, err
	}
	defer db.Close()
	txm := txctx.NewManager(db, sqlitedialect.New())
	var group errgroup.Group
	var total atomic.Int64
	for range 8 {
		group.Go(func() error {
			for done := 0; more(done); done++ {
				if err := txm.RunTx(context.Background(), increment); err != nil {
					return err
				}
				total.Add(1)
			}
			return nil
		})
	}
	err = group.Wait()
	return int(total.Load()), err
}

func keepWriting(ctx context.Context, args []string) error {
	n, err := write(args[0], args[1], func(done int) bool {
		if done == 1 {
			testproc.Signal("busy")
		}
		return ctx.Err() == nil
	})
	testproc.Signal("committed %d", n)
	return err
}

func TestAProcessThatNeverStopsWritingDoesNotLockOutAnother(t *testing.T) {
	t.Parallel()
	for _, kind := range []string{"open", "plain"} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			path := t.TempDir() + "/a.db"
			db, err := openAs(kind, path)
			require.NoError(t, err)
			defer db.Close()
			mustExec(t, db, "CREATE TABLE counter (n); INSERT INTO counter VALUES (0)")

			other := testproc.Start(t, "writers", kind, path)
			other.Await("busy")
			ours, err := write(kind, path, func(done int) bool { return done < 10 })
			require.NoError(t, err)
			require.Zero(t, other.Terminate(), other.Stderr())
			theirs, err := strconv.Atoi(other.Await("committed"))
			require.NoError(t, err)
			assert.Equal(t, strconv.Itoa(ours+theirs), queryText(t, db, "SELECT n FROM counter"))
		})
	}
}

func TestWritersGoInOrderOfArrivalAndReadersDoNotWait(t *testing.T) {
	t.Parallel()
	db := mustOpen(t, ":memory:")
	txm := txctx.NewManager(db, sqlitedialect.New())
	mustExec(t, db, "CREATE TABLE t (a)")
	holder, err := txm.Begin(t.Context())
	require.NoError(t, err)

	var group errgroup.Group
	for i := range 9 {
		group.Go(func() error { return queueUp(t.Context(), txm, i) })
		require.Eventually(t, func() bool { return queued() == i+1 }, 30*time.Second, time.Millisecond)
	}
	require.NoError(t, txm.RunTx(t.Context(), func(_ context.Context, tx *txctx.Tx) error {
		raw, err := tx.SQL()
		require.NoError(t, err)
		_, err = raw.Exec("DELETE FROM t")
		require.ErrorContains(t, err, "read-only")
		return tx.QueryRow("SELECT count(*) FROM t").Scan(new(int))
	}, txctx.ReadOnly()))
	require.NoError(t, errors.Join(holder.Commit(), group.Wait()))
	assert.Equal(t, "012345678", queryText(t, db, "SELECT group_concat(a, '' ORDER BY rowid) FROM t"))
}

func queueUp(ctx context.Context, txm *txctx.Manager, i int) error {
	insert := func(ctx context.Context) error {
		_, err := txm.DB(ctx).ExecContext(ctx, "INSERT INTO t VALUES (?)", i)
		return err
	}
	switch i % 3 {
	case 0:
		return txm.Run(ctx, insert)
	case 1:
		return insert(ctx)
	}
	return txm.Pool().QueryRowContext(ctx, "INSERT INTO t VALUES (?) RETURNING a", i).Scan(new(int))
}

// queued counts the calls of queueUp that are parked at the gate.
func queued() (n int) {
	buf := make([]byte, 1<<20)
	for stack := range strings.SplitSeq(string(buf[:runtime.Stack(buf, true)]), "\n\n") {
		if strings.Contains(stack, "[select") && strings.Contains(stack, "(*gate).wait") && strings.Contains(stack, ".queueUp") {
			n++
		}
	}
	return n
}

func TestWaitingForTheLockEndsWithTheContext(t *testing.T) {
	t.Parallel()
	path := t.TempDir() + "/a.db"
	db := mustOpen(t, path)
	holder, err := db.Begin()
	require.NoError(t, err)
	plain, err := sql.Open("sqlite3", path+"?_busy_timeout=600000")
	require.NoError(t, err)
	defer plain.Close()

	pools := []*sql.DB{db, mustOpen(t, path), plain}
	for _, pool := range pools {
		ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
		_, err := sqlitedialect.New().Begin(ctx, pool, sql.TxOptions{})
		cancel()
		require.ErrorIs(t, err, context.DeadlineExceeded)
	}
	require.NoError(t, holder.Rollback())
	for _, pool := range pools {
		tx, err := sqlitedialect.New().Begin(t.Context(), pool, sql.TxOptions{})
		require.NoError(t, err)
		require.NoError(t, tx.Commit(t.Context()))
	}
	assert.Equal(t, "600000", queryText(t, plain, "PRAGMA busy_timeout"))
}

func TestWritingToThePoolInsideOnesOwnTransactionFailsWithAdvice(t *testing.T) {
	t.Parallel()
	db := mustOpen(t, ":memory:?_busy_timeout=20")
	tx, err := db.Begin()
	require.NoError(t, err)
	defer tx.Rollback()
	_, err = db.Exec("CREATE TABLE t (a)")
	require.ErrorContains(t, err, "write through it")
	assert.True(t, sqlitedialect.New().Retryable(err))
}

func TestAFailedCommitOrAnAbandonedBeginFreesTheLock(t *testing.T) {
	t.Parallel()
	db := mustOpen(t, ":memory:")
	mustExec(t, db, "BEGIN; CREATE TABLE t (id INTEGER PRIMARY KEY, parent REFERENCES t DEFERRABLE INITIALLY DEFERRED); COMMIT")
	err := txctx.NewManager(db, sqlitedialect.New()).RunTx(t.Context(), func(_ context.Context, tx *txctx.Tx) error {
		mustExec(t, tx, "INSERT INTO t VALUES (1, 2)")
		return nil
	})
	require.ErrorContains(t, err, "FOREIGN KEY")
	require.NotErrorIs(t, err, txctx.ErrCommitUnknown)
	mustExec(t, db, "BEGIN IMMEDIATE; INSERT INTO t VALUES (2, 2)")
	mustExec(t, db, "INSERT INTO t VALUES (3, 3)")
	assert.Equal(t, "3", queryText(t, db, "SELECT group_concat(id) FROM t"))
}
