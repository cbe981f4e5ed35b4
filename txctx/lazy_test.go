package txctx_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/jetoutbox/outbox/dialects"
	"github.com/jetoutbox/outbox/internal/testdb"
	"github.com/jetoutbox/outbox/txctx"
)

func (f *fixture) lazy() txctx.Lazy {
	return txctx.Lazy{
		Acquire: func(context.Context) (func(), error) {
			f.log.add("acquire")
			return func() { f.log.add("release") }, nil
		},
		Last: func() []dialects.Statement {
			f.log.add("last")
			return []dialects.Statement{{SQL: "DELETE FROM items WHERE id = 1"}}
		},
	}
}

func TestAnUnusedLazyTransactionCostsOneAllocation(t *testing.T) {
	f := newFixture(t, testdb.New(t, testdb.SQLite), false)
	ctx, lazy := t.Context(), f.lazy()
	var leaked *txctx.Tx
	keep := func(_ context.Context, tx *txctx.Tx) error { leaked = tx; return nil }
	assert.InDelta(t, 1, testing.AllocsPerRun(100, func() {
		if begun, err := f.RunLazy(ctx, lazy, keep); begun || err != nil {
			t.Error(begun, err)
		}
	}), 0)
	_, err := leaked.Exec("SELECT 1")
	require.ErrorIs(t, err, txctx.ErrFinished)
	assert.Empty(t, f.log.all())
	assert.Empty(t, f.events.all())
	assert.Zero(t, f.Pool().Stats().OpenConnections)
}

func TestEveryKindOfUseBeginsALazyTransaction(t *testing.T) {
	t.Parallel()
	each(t, func(t *testing.T, f *fixture) {
		begun, err := f.RunLazy(t.Context(), f.lazy(), func(ctx context.Context, tx *txctx.Tx) error {
			short, cancel := context.WithCancel(ctx)
			require.NoError(t, f.buffer(short, tx, "a", 1))
			cancel() // the first user's context is not the transaction's
			require.ErrorIs(t, tx.Commit(), txctx.ErrTxControl)
			require.ErrorIs(t, tx.Rollback(), txctx.ErrTxControl)
			f.hookBoth(tx)
			return nil
		})
		require.NoError(t, err)
		assert.True(t, begun)
		assert.Equal(t, []string{"acquire", "last", "flush a", "release", "a committed", "committed"}, f.log.all())
		assert.Equal(t, []int{1}, f.ids(t), "Last's delete comes before the participant's insert")

		for name, use := range map[string]func(context.Context, *txctx.Tx) error{
			"query":     func(_ context.Context, tx *txctx.Tx) error { return tx.QueryRow("SELECT 1").Scan(new(int)) },
			"SQL":       func(_ context.Context, tx *txctx.Tx) error { _, err := tx.SQL(); return err },
			"hook":      func(_ context.Context, tx *txctx.Tx) error { f.hookBoth(tx); return nil },
			"savepoint": func(ctx context.Context, _ *txctx.Tx) error { return f.Run(ctx, context.Cause) },
		} {
			begun, err := f.RunLazy(t.Context(), f.lazy(), use)
			require.NoError(t, err, name)
			assert.True(t, begun, name)
		}
	})
}

func TestALazyTransactionLetsGoWhenItsContextEndsThoughItsFunctionIsStuck(t *testing.T) {
	t.Parallel()
	each(t, func(t *testing.T, f *fixture) {
		f.Pool().SetMaxOpenConns(1)
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		released := make(chan struct{})
		lazy := txctx.Lazy{Acquire: func(context.Context) (func(), error) { return func() { close(released) }, nil }}
		begun, err := f.RunLazy(ctx, lazy, func(ctx context.Context, tx *txctx.Tx) error {
			require.NoError(t, f.insert(ctx, 1))
			f.hookBoth(tx)
			cancel()
			<-released
			assert.Empty(t, f.ids(t), "the pool's only connection is free")
			return nil
		})
		assert.True(t, begun)
		require.ErrorIs(t, err, context.Canceled)
		assert.Equal(t, []string{"rolled back"}, f.log.all())
	})
}

func TestALazyTransactionThatCannotBeginFailsEvenIfThatIsIgnored(t *testing.T) {
	t.Parallel()
	f := newFixture(t, testdb.New(t, testdb.SQLite), false)
	hookOnly := func(_ context.Context, tx *txctx.Tx) error { f.hookBoth(tx); return nil }
	begun, err := f.RunLazy(t.Context(), txctx.Lazy{Acquire: func(context.Context) (func(), error) { return nil, errBoom }}, hookOnly)
	assert.False(t, begun)
	require.ErrorIs(t, err, errBoom)

	require.Panics(t, func() {
		_, _ = f.RunLazy(t.Context(), f.lazy(), func(context.Context, *txctx.Tx) error { panic("unused") })
	})
	require.NoError(t, f.Pool().Close())
	_, err = f.RunLazy(t.Context(), f.lazy(), hookOnly)
	require.ErrorContains(t, err, "closed")
	assert.Equal(t, []string{"acquire", "release"}, f.log.all())
}
