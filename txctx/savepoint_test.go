package txctx_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/jetoutbox/outbox/internal/testdb"
	"github.com/jetoutbox/outbox/txctx"
)

func TestASavepointUndoesOnlyItsOwnWritesWorkAndHooks(t *testing.T) {
	t.Parallel()
	each(t, func(t *testing.T, f *fixture) {
		step := func(name string, id int, result error) func(context.Context, *txctx.Tx) error {
			return func(ctx context.Context, tx *txctx.Tx) error {
				require.NoError(t, f.insert(ctx, id))
				require.NoError(t, f.buffer(ctx, tx, "a", id+10))
				tx.AfterCommit(f.hook(name))
				tx.AfterRollback(f.hook("undo " + name))
				return result
			}
		}
		require.NoError(t, f.RunTx(t.Context(), func(ctx context.Context, tx *txctx.Tx) error {
			require.NoError(t, step("A", 1, nil)(ctx, tx))
			var undone *txctx.Tx
			require.ErrorIs(t, f.RunTx(ctx, func(ctx context.Context, sp *txctx.Tx) error {
				undone = sp
				sp.BeforeCommit(func(context.Context) error { return errBoom })
				require.NoError(t, f.buffer(ctx, sp, "late", 99))
				require.NoError(t, tx.RunTx(ctx, step("B", 2, nil)))
				return errBoom
			}), errBoom)
			require.ErrorIs(t, f.buffer(ctx, undone, "a", 98), txctx.ErrFinished)
			require.Panics(t, func() {
				_ = f.Run(ctx, func(ctx context.Context) error { panic(f.insert(ctx, 4) == nil) })
			})
			require.NoError(t, tx.RunTx(ctx, step("C", 3, nil)))
			assert.Empty(t, f.log.all())
			return nil
		}))
		assert.Equal(t, []int{1, 3, 11, 13}, f.ids(t))
		assert.Equal(t, []string{"flush a", "flush late", "a committed", "late committed", "A", "undo B", "C"}, f.log.all())
		assert.Equal(t, []string{
			"begin 0", "savepoint 1", "savepoint 2", "savepoint_release 2", "savepoint_rollback 1",
			"savepoint 1", "savepoint_rollback 1", "savepoint 1", "savepoint_release 1", "commit 0",
		}, f.events.all())
	})
}

func TestASavepointContainsAFailedStatementAndACancelledContext(t *testing.T) {
	t.Parallel()
	each(t, func(t *testing.T, f *fixture) {
		require.NoError(t, f.Run(t.Context(), func(ctx context.Context) error {
			require.NoError(t, f.insert(ctx, 1))
			require.Error(t, f.Run(ctx, func(ctx context.Context) error { return f.insert(ctx, 1) }))
			ignored := f.Run(ctx, func(ctx context.Context) error { _ = f.insert(ctx, 1); return nil })
			assert.Equal(t, f.d.Name == testdb.Postgres, ignored != nil, "only PostgreSQL aborts on a duplicate")

			short, cancel := context.WithCancel(ctx)
			require.ErrorIs(t, f.Run(short, func(ctx context.Context) error {
				defer cancel()
				return f.insert(ctx, 2)
			}), context.Canceled)
			return f.insert(ctx, 3)
		}))
		assert.Equal(t, []int{1, 3}, f.ids(t))
	})
}

func TestSavepointsCannotOverlapOrEndTheTransaction(t *testing.T) {
	t.Parallel()
	f := newFixture(t, testdb.New(t, testdb.SQLite), false)
	tx, err := f.Begin(t.Context())
	require.NoError(t, err)
	inside, leave, result := make(chan *txctx.Tx), make(chan struct{}), make(chan error)
	go func() {
		result <- tx.RunTx(t.Context(), func(_ context.Context, sp *txctx.Tx) error {
			inside <- sp
			<-leave
			return nil
		})
	}()
	require.ErrorIs(t, (<-inside).Commit(), txctx.ErrTxControl)
	require.ErrorContains(t, tx.RunTx(t.Context(), func(context.Context, *txctx.Tx) error { return nil }), "another savepoint")
	require.ErrorContains(t, tx.Commit(), "still running")
	close(leave)
	require.ErrorIs(t, <-result, txctx.ErrFinished)
}
