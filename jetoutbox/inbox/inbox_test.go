package inbox_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/jetoutbox/outbox/internal/fixture"
	"github.com/jetoutbox/outbox/internal/testdb"
	"github.com/jetoutbox/outbox/jetoutbox"
	"github.com/jetoutbox/outbox/jetoutbox/inbox"
	"github.com/jetoutbox/outbox/jetoutbox/inbox/internal/inboxtest"
	"github.com/jetoutbox/outbox/txctx"
)

func each(t *testing.T, fn func(*testing.T, *testdb.Database)) {
	t.Parallel()
	testdb.Each(t, fn)
}

func receive(t *testing.T, in *inbox.Inbox, messages ...inbox.Message) int {
	t.Helper()
	n, err := in.Receive(t.Context(), messages...)
	require.NoError(t, err)
	return n
}

func TestAMessageArrivesOnceAndByteForByte(t *testing.T) {
	each(t, func(t *testing.T, d *testdb.Database) {
		a := inboxtest.New(t, d)
		long := strings.Repeat("x", 600)
		messages := []inbox.Message{
			{ID: "plain", Key: "k", Headers: map[string]string{"type": "é'\\", "": ""}, Payload: []byte("{}")},
			{ID: "PLAIN ", Payload: []byte{0, 255}},
			{ID: "\x00\xff", Key: "\xfe", Headers: map[string]string{"\xff": "a", "b": "\xff\x00", "c": "\x00", "inbox-part": "1", "inbox-id": "!"}, Payload: []byte{}},
			{ID: long + "a", Key: long, Payload: bytes.Repeat([]byte{0xff}, jetoutbox.MaxPayload)},
			{ID: long + "b", Key: "sha256:0", Payload: []byte("b")},
		}
		assert.Equal(t, 5, receive(t, a.Inbox, append(messages, messages...)...))
		assert.Zero(t, receive(t, a.Inbox, messages...))
		assert.Zero(t, receive(t, a.Inbox))
		assert.Equal(t, 5, a.MustDrain().Succeeded)
		assert.Zero(t, receive(t, a.Inbox, messages...), "an id is remembered after its message has finished")
		got := map[string]inbox.Message{}
		for range messages {
			m := a.Next()
			got[m.ID] = m
		}
		for i, want := range messages {
			assert.True(t, assert.ObjectsAreEqual(want, got[want.ID]), "message %d", i)
		}
		assert.Equal(t, 2, receive(t, a.Inbox, inbox.Message{}, inbox.Message{}), "without an id each delivery is new")
		a.MustDrain()
		assert.Equal(t, inbox.Message{Payload: []byte{}}, a.Next())
	})
}

func TestAFailingMessageRollsBackDiesAndIsReplayedInOrder(t *testing.T) {
	each(t, func(t *testing.T, d *testdb.Database) {
		app := fixture.New(t, d, jetoutbox.Config{Backoff: fixture.NoBackoff})
		app.Exec("CREATE TABLE effects (n integer, place integer)")
		var fixed atomic.Bool
		var place atomic.Int64
		handler := inbox.JSON(func(ctx context.Context, tx *txctx.Tx, _ inbox.Message, n int) error {
			_, err := tx.ExecContext(ctx, fmt.Sprintf("INSERT INTO effects VALUES (%d, %d)", n, place.Add(1)))
			if n == 1 && !fixed.Load() {
				return errors.New("not yet")
			}
			return err
		})
		in, err := inbox.New(app.Outbox, "first", handler, jetoutbox.MaxAttempts(3))
		require.NoError(t, err)
		other, err := inbox.New(app.Outbox, "second", handler)
		require.NoError(t, err)
		receive(t, in, inbox.Message{ID: "1", Key: "a", Payload: []byte("1")}, inbox.Message{ID: "2", Key: "a", Payload: []byte("2")},
			inbox.Message{ID: "3", Key: "b", Payload: []byte("3")}, inbox.Message{ID: "bad", Payload: []byte("secret")},
			inbox.Message{ID: "odd", Payload: []byte("1234.5")})
		receive(t, other, inbox.Message{ID: "1", Key: "a", Payload: []byte("4")})

		assert.Equal(t, jetoutbox.Summary{Succeeded: 2, Failed: 2, Dead: 3}, app.MustDrain())
		assert.Equal(t, []int{3, 4}, app.Ints("SELECT n FROM effects ORDER BY n"))
		assert.Equal(t, "the payload is not JSON for int: a syntax error at byte 1", app.Entries(jetoutbox.Filter{UniqueKey: "bad"})[0].LastError)
		assert.NotContains(t, app.Entries(jetoutbox.Filter{UniqueKey: "odd"})[0].LastError, "1234")
		assert.Zero(t, receive(t, in, inbox.Message{ID: "1"}), "a dead letter's id stays taken")

		fixed.Store(true)
		_, err = app.Retry(t.Context(), jetoutbox.Filter{Name: in.Name(), UniqueKey: "1"})
		require.NoError(t, err)
		app.MustDrain()
		assert.Equal(t, []int{1, 2}, app.Ints("SELECT n FROM effects WHERE n < 3 ORDER BY place"))
	})
}

func TestConsumersWithTheSameMessagesInAnyOrderStoreEachOnce(t *testing.T) {
	each(t, func(t *testing.T, d *testdb.Database) {
		a := inboxtest.New(t, d)
		var stored atomic.Int64
		var group sync.WaitGroup
		for range 4 {
			group.Go(func() {
				for round := range 5 {
					var batch []inbox.Message
					for _, i := range rand.Perm(100) {
						batch = append(batch, inbox.Message{ID: fmt.Sprint(round*50 + i), Key: fmt.Sprint(i % 7)})
					}
					n, err := a.Inbox.Receive(t.Context(), batch...)
					assert.NoError(t, err)
					stored.Add(int64(n))
				}
			})
		}
		group.Wait()
		assert.EqualValues(t, 300, stored.Load())
		assert.Equal(t, []int{300}, a.Ints("SELECT count(*) FROM jetoutbox"))
	})
}

func TestOnceRemembersAnIDOnlyWithTheCommit(t *testing.T) {
	each(t, func(t *testing.T, d *testdb.Database) {
		var ahead atomic.Int64
		app := fixture.New(t, d, jetoutbox.Config{ClockOffset: func() time.Duration { return time.Duration(ahead.Load()) }})
		app.Exec("CREATE TABLE effects (n integer)")
		in, err := inbox.New(app.Outbox, "once", nil, jetoutbox.UniqueRetention(time.Hour))
		require.NoError(t, err)
		failure := errors.New("no")
		once := func(ctx context.Context, id string, n int, result error) bool {
			ran, err := in.Once(ctx, id, func(ctx context.Context) error {
				_, err := app.Txm.DB(ctx).ExecContext(ctx, fmt.Sprintf("INSERT INTO effects VALUES (%d)", n))
				return errors.Join(err, result)
			})
			assert.ErrorIs(t, err, result)
			return ran
		}
		require.ErrorIs(t, app.Txm.Run(t.Context(), func(ctx context.Context) error {
			assert.True(t, once(ctx, "a", 1, nil))
			return failure
		}), failure)
		app.Commit(func(ctx context.Context) error {
			assert.True(t, once(ctx, "a", 2, failure), "the first was rolled back")
			assert.True(t, once(ctx, "a", 3, nil), "the second failed")
			assert.False(t, once(ctx, "a", 4, nil))
			return nil
		})
		var group sync.WaitGroup
		for range 6 {
			group.Go(func() { once(t.Context(), "\xff", 5, nil) })
		}
		group.Wait()

		raw, err := app.DB.BeginTx(t.Context(), nil)
		require.NoError(t, err)
		defer raw.Rollback()
		for _, want := range []bool{true, false} {
			ran, err := in.OnceTx(t.Context(), app.Txm.Adopt(t.Context(), raw), "b", func(ctx context.Context, tx *txctx.Tx) error {
				_, err := tx.ExecContext(ctx, "INSERT INTO effects VALUES (6)")
				return err
			})
			require.NoError(t, err)
			assert.Equal(t, want, ran)
		}
		require.NoError(t, raw.Commit())
		assert.Zero(t, receive(t, in, inbox.Message{ID: "b"}))

		ahead.Store(int64(61 * time.Minute))
		assert.True(t, once(t.Context(), "a", 7, nil), "the retention has passed")
		assert.Equal(t, 1, receive(t, in, inbox.Message{ID: "b"}), "the retention has passed")
		assert.Equal(t, []int{3, 5, 6, 7}, app.Ints("SELECT n FROM effects ORDER BY n"))
		assert.Zero(t, app.MustDrain(), "it has no handler")
	})
}

func TestMisuseIsRefused(t *testing.T) {
	t.Parallel()
	a := inboxtest.New(t, testdb.New(t, testdb.SQLite))
	for name, want := range map[string]string{"": "needs an outbox and a name", "test": "used twice", "a b": "contains a space"} {
		_, err := inbox.New(a.Outbox, name, nil)
		assert.ErrorContains(t, err, want)
	}
	_, err := inbox.New(a.Outbox, "renamed", nil, jetoutbox.Alias("old"))
	assert.ErrorContains(t, err, "Alias")
	_, err = a.Inbox.Once(t.Context(), "", nil)
	assert.ErrorContains(t, err, "the id is empty")
	_, err = a.Inbox.OnceTx(t.Context(), nil, "a", nil)
	assert.ErrorIs(t, err, txctx.ErrNoTransaction)
	assert.ErrorContains(t, a.Txm.Run(t.Context(), func(ctx context.Context) error {
		_, err := a.Inbox.Receive(ctx, inbox.Message{})
		return err
	}), "outside the transaction")
}
