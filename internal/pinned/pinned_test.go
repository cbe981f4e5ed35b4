package pinned_test

import (
	"context"
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/jetoutbox/outbox/internal/fixture"
	"github.com/jetoutbox/outbox/internal/pinned"
	"github.com/jetoutbox/outbox/internal/testdb"
	"github.com/jetoutbox/outbox/jetoutbox"
)

func TestEntriesThatComeToMatchLaterAreKept(t *testing.T) {
	t.Parallel()
	testdb.Each(t, func(t *testing.T, d *testdb.Database) {
		app := fixture.New(t, d, jetoutbox.Config{})
		task := jetoutbox.MustRegister(app.Outbox, "mail", func(context.Context) error { return nil })
		app.Commit(func(ctx context.Context) (err error) {
			for range 1001 {
				err = errors.Join(err, task.Schedule(ctx))
			}
			return err
		})
		var reported int64
		f := jetoutbox.Filter{Name: "mail", Progress: func(n int64) { reported = n }}
		ids, more, err := pinned.IDs(t.Context(), app.Outbox, f)
		require.NoError(t, err)
		assert.False(t, more)
		app.Commit(task.Schedule)

		done, err := pinned.Discard(t.Context(), app.Outbox, f, ids)
		require.NoError(t, err)
		assert.Equal(t, []int64{1001, 1001}, []int64{done, reported})
		left := app.Entries(jetoutbox.Filter{})
		require.Len(t, left, 1)
		assert.NotContains(t, ids, left[0].ID)

		_, err = pinned.Discard(t.Context(), app.Outbox, f, []string{"no id"})
		assert.ErrorIs(t, err, jetoutbox.ErrInvalidFilter)
	})
}
