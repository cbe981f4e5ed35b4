package txctx_test

import (
	"context"
	"database/sql"
	"runtime"
	"sync"
	"testing"
	"weak"

	"github.com/go-jet/jet/v2/qrm"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/jetoutbox/outbox/internal/testdb"
	"github.com/jetoutbox/outbox/listener"
	"github.com/jetoutbox/outbox/txctx"
)

var _ qrm.DB = txctx.Executor(nil)

func TestOnlyACommitKeepsWritesAndBufferedWork(t *testing.T) {
	t.Parallel()
	each(t, func(t *testing.T, f *fixture) {
		f.Pool().SetMaxOpenConns(1)
		run := func(id int, end func() error) error {
			return f.RunTx(t.Context(), func(ctx context.Context, tx *txctx.Tx) error {
				require.NoError(t, f.insert(ctx, id))
				require.NoError(t, f.buffer(ctx, tx, "a", id+10))
				f.hookBoth(tx)
				return end()
			})
		}
		require.ErrorIs(t, run(1, func() error { return errBoom }), errBoom)
		require.PanicsWithValue(t, "ouch", func() { _ = run(2, func() error { panic("ouch") }) })
		require.NoError(t, run(3, func() error { return nil }))
		assert.Equal(t, []int{3, 13}, f.ids(t))
		assert.Equal(t, []string{"a rolled back", "rolled back", "a rolled back", "rolled back", "flush a", "a committed", "committed"}, f.log.all())
		assert.Equal(t, []string{"begin 0", "rollback 0", "begin 0", "rollback 0", "begin 0", "commit 0"}, f.events.all())
	})
}

func TestHooksRunInOrderWithTheConnectionBackAndSurvivePanics(t *testing.T) {
	t.Parallel()
	each(t, func(t *testing.T, f *fixture) {
		f.Manager = txctx.NewManager(f.Pool(), f.Dialect(), nil, listener.Func(func(context.Context, listener.TxEvent) { panic("listener") }))
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		require.NoError(t, f.RunTx(ctx, func(ctx context.Context, tx *txctx.Tx) error {
			tx.AfterCommit(func(context.Context) { cancel(); panic("hook") })
			tx.AfterCommit(func(ctx context.Context) {
				assert.Zero(t, f.Pool().Stats().InUse)
				assert.NoError(t, f.insert(ctx, 3), "the context is live and has no transaction")
				f.log.add("second")
			})
			tx.BeforeCommit(func(ctx context.Context) error {
				tx.BeforeCommit(func(ctx context.Context) error { return f.buffer(ctx, tx, "a", 2) })
				tx.AfterCommit(f.hook("third"))
				return f.insert(ctx, 4)
			})
			return f.buffer(ctx, tx, "b", 1)
		}))
		assert.Equal(t, []string{"flush a", "flush b", "a committed", "b committed", "second", "third"}, f.log.all())
		assert.Equal(t, []int{1, 2, 3, 4}, f.ids(t))
	})
}

func TestAFailureOnTheWayToCommitRollsBack(t *testing.T) {
	t.Parallel()
	each(t, func(t *testing.T, f *fixture) {
		run := func(step func(context.Context, *txctx.Tx) error) error {
			return f.RunTx(t.Context(), func(ctx context.Context, tx *txctx.Tx) error {
				require.NoError(t, f.insert(ctx, 1))
				tx.BeforeCommit(func(ctx context.Context) error { return step(ctx, tx) })
				return nil
			})
		}
		require.ErrorIs(t, run(func(context.Context, *txctx.Tx) error { return errBoom }), errBoom)
		require.Panics(t, func() { _ = run(func(context.Context, *txctx.Tx) error { panic("hook") }) })
		require.ErrorIs(t, run(func(ctx context.Context, tx *txctx.Tx) error { return f.buffer(ctx, tx, "a", -1) }), errBoom)
		err := run(func(ctx context.Context, tx *txctx.Tx) error { return f.buffer(ctx, tx, "duplicate", 1) })
		require.Error(t, err)
		require.NotErrorIs(t, err, txctx.ErrCommitUnknown)
		assert.Equal(t, []string{"flush a", "a rolled back", "flush duplicate", "duplicate rolled back"}, f.log.all())
		assert.Empty(t, f.ids(t))
		assert.Zero(t, f.Pool().Stats().InUse)
	})
}

func TestBeginLeavesTheEndToTheCallerOrTheContext(t *testing.T) {
	t.Parallel()
	each(t, func(t *testing.T, f *fixture) {
		begin := func(ctx context.Context, id int) *txctx.Tx {
			tx, err := f.Begin(ctx)
			require.NoError(t, err)
			_, err = tx.Exec(insertSQL(id))
			require.NoError(t, err)
			return tx
		}
		require.NoError(t, begin(t.Context(), 1).Rollback())

		tx := begin(t.Context(), 2)
		tx.RolledBack() // only adopted transactions listen to this
		require.NoError(t, tx.Commit())
		require.ErrorIs(t, tx.Rollback(), sql.ErrTxDone)
		assert.Same(t, f.Manager, tx.Manager())

		ctx, cancel := context.WithCancel(t.Context())
		tx = begin(ctx, 3)
		rolledBack := make(chan struct{})
		tx.AfterRollback(func(context.Context) { close(rolledBack) })
		cancel()
		<-rolledBack
		require.ErrorIs(t, tx.Commit(), context.Canceled)
		_, err := f.Begin(ctx)
		require.ErrorIs(t, err, context.Canceled)
		assert.Equal(t, []int{2}, f.ids(t))
	})
}

func TestAFinishedTransactionNeverFallsBackToThePool(t *testing.T) {
	t.Parallel()
	each(t, func(t *testing.T, f *fixture) {
		tx, err := f.Begin(t.Context())
		require.NoError(t, err)
		require.NoError(t, tx.Commit())
		ctx := txctx.With(t.Context(), tx)

		require.ErrorIs(t, f.insert(ctx, 1), txctx.ErrFinished)
		require.ErrorIs(t, f.DB(ctx).QueryRow("SELECT 1").Scan(new(int)), txctx.ErrFinished)
		require.ErrorIs(t, f.buffer(ctx, tx, "a", 1), txctx.ErrFinished)
		require.ErrorIs(t, f.Run(ctx, func(context.Context) error { return nil }), txctx.ErrFinished)
		_, err = tx.SQL()
		require.ErrorIs(t, err, txctx.ErrFinished)
		require.NoError(t, f.insert(txctx.Detach(ctx), 2))
		require.NoError(t, f.Run(ctx, func(ctx context.Context) error { return f.insert(ctx, 3) }, txctx.Independent()))
		assert.Equal(t, []int{2, 3}, f.ids(t))
	})
}

func TestManagersDoNotShadowEachOtherInAContext(t *testing.T) {
	t.Parallel()
	a, b := newFixture(t, testdb.New(t, testdb.SQLite), false), newFixture(t, testdb.New(t, testdb.SQLite), false)
	require.NoError(t, a.RunTx(t.Context(), func(ctx context.Context, txA *txctx.Tx) error {
		assert.Same(t, b.Pool(), b.DB(ctx))
		return b.RunTx(ctx, func(ctx context.Context, txB *txctx.Tx) error {
			assert.Same(t, txA, a.DB(txctx.With(ctx, nil)))
			assert.Same(t, txB, b.DB(ctx))
			detached := txctx.With(txctx.Detach(ctx), txB)
			assert.Same(t, a.Pool(), a.DB(detached))
			assert.Same(t, txB, b.DB(detached))
			return nil
		})
	}))

	type key struct{}
	create := func() any { return new(int) }
	first := a.Shared(key{}, create)
	assert.Same(t, first, a.Shared(key{}, create))
	assert.NotSame(t, first, b.Shared(key{}, create))
	assert.Panics(t, func() { txctx.NewManager(nil, a.Dialect()) })
}

func TestAnIndependentTransactionOutlivesTheOuterOne(t *testing.T) {
	t.Parallel()
	each(t, func(t *testing.T, f *fixture) {
		var inner error
		require.ErrorIs(t, f.Run(t.Context(), func(ctx context.Context) error {
			require.NoError(t, f.insert(ctx, 1))
			inner = f.RunTx(ctx, func(ctx context.Context, tx *txctx.Tx) error { return f.buffer(ctx, tx, "a", 2) }, txctx.Independent())
			return errBoom
		}), errBoom)
		if f.d.Name == testdb.SQLite {
			require.ErrorContains(t, inner, "single writer")
			return
		}
		require.NoError(t, inner)
		assert.Equal(t, []int{2}, f.ids(t))
	})
}

func TestOptionsAreHonouredOrRefused(t *testing.T) {
	t.Parallel()
	each(t, func(t *testing.T, f *fixture) {
		nothing := func(context.Context) error { return nil }
		serializable := txctx.Isolation(sql.LevelSerializable)
		require.ErrorContains(t, f.Run(t.Context(), nothing, txctx.Retry(0)), "at least 1")
		_, err := f.Begin(t.Context(), txctx.Retry(2))
		require.ErrorContains(t, err, "Retry")

		require.NoError(t, f.Run(t.Context(), func(ctx context.Context) error {
			require.ErrorContains(t, f.Run(ctx, nothing, txctx.ReadOnly()), "ReadOnly")
			require.ErrorContains(t, f.Run(ctx, nothing, txctx.Retry(2)), "Retry")
			require.ErrorContains(t, f.Run(ctx, nothing, txctx.Isolation(sql.LevelReadCommitted)), "Isolation")
			return f.Run(ctx, nothing, serializable)
		}, serializable))

		require.Error(t, f.RunTx(t.Context(), func(ctx context.Context, tx *txctx.Tx) error {
			require.ErrorIs(t, f.buffer(ctx, tx, "a", 1), txctx.ErrReadOnly)
			require.NoError(t, tx.QueryRow("SELECT COUNT(*) FROM items").Scan(new(int)))
			return f.insert(ctx, 1)
		}, txctx.ReadOnly()))
		require.NoError(t, f.insert(t.Context(), 2), "the connection is writable again")
		assert.Equal(t, []int{2}, f.ids(t))
	})
}

func TestGoroutinesMayShareATransaction(t *testing.T) {
	t.Parallel()
	each(t, func(t *testing.T, f *fixture) {
		_, err := f.RunLazy(t.Context(), txctx.Lazy{}, func(ctx context.Context, tx *txctx.Tx) error {
			var wg sync.WaitGroup
			for i := range 8 {
				wg.Go(func() {
					assert.NoError(t, f.insert(ctx, i))
					assert.NoError(t, f.buffer(ctx, tx, "a", 100+i))
					tx.AfterCommit(f.hook("hook"))
				})
			}
			wg.Wait()
			return nil
		})
		require.NoError(t, err)
		assert.Len(t, f.ids(t), 16)
		assert.Len(t, f.log.all(), 2+8)
		assert.Equal(t, []string{"begin 0", "commit 0"}, f.events.all())
	})
}

func TestAnAdoptedTransactionEndsWhenItsOwnerSaysSo(t *testing.T) {
	t.Parallel()
	each(t, func(t *testing.T, f *fixture) {
		raw := f.rawTx(t)
		tx := f.Adopt(t.Context(), raw)
		ctx := txctx.With(t.Context(), tx)
		assert.True(t, tx.Adopted())
		f.hookBoth(tx)
		require.NoError(t, f.buffer(ctx, tx, "a", 9))
		tx.BeforeCommit(func(ctx context.Context) error { return f.insert(ctx, 1) })
		require.Error(t, f.Run(ctx, func(ctx context.Context) error {
			require.NoError(t, f.insert(ctx, 2))
			return errBoom
		}))
		require.ErrorIs(t, tx.Commit(), txctx.ErrTxControl)
		require.NoError(t, raw.Commit())
		assert.Empty(t, f.log.all())
		tx.Committed()
		tx.RolledBack()
		assert.Equal(t, []string{"a committed", "committed"}, f.log.all())

		raw = f.rawTx(t)
		tx = f.Adopt(t.Context(), raw)
		require.NoError(t, f.insert(txctx.With(t.Context(), tx), 3))
		tx.BeforeCommit(func(context.Context) error { return errBoom })
		require.Error(t, raw.Commit(), "a failed hook vetoes the owner's commit")
		assert.Equal(t, []int{1}, f.ids(t))

		_, err := f.Adopt(t.Context(), nil).Exec("SELECT 1")
		require.ErrorIs(t, err, txctx.ErrNoTransaction)
	})
}

func TestAdoptFindsTheManagersOwnTransactionAndKeepsNone(t *testing.T) {
	t.Parallel()
	f := newFixture(t, testdb.New(t, testdb.SQLite), false)
	var raw *sql.Tx
	require.NoError(t, f.RunTx(t.Context(), func(ctx context.Context, tx *txctx.Tx) (err error) {
		raw, err = tx.SQL()
		assert.Same(t, tx, f.Adopt(ctx, raw))
		return err
	}))
	adopted := weak.Make(f.Adopt(t.Context(), raw))
	assert.True(t, f.Adopt(t.Context(), raw).Adopted(), "the manager forgets a transaction that has ended")
	runtime.GC()
	assert.Nil(t, adopted.Value())
	runtime.KeepAlive(f)
}
