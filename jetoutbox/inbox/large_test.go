package inbox_test

import (
	"bytes"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/jetoutbox/outbox/internal/testdb"
	"github.com/jetoutbox/outbox/jetoutbox"
	"github.com/jetoutbox/outbox/jetoutbox/inbox"
	"github.com/jetoutbox/outbox/jetoutbox/inbox/internal/inboxtest"
)

func oversized() []byte { return bytes.Repeat([]byte("012345\n"), jetoutbox.MaxPayload/7+1) }

func TestAMessageThatIsTooLargeIsOneDeadLetterThatRetryDeliversWhole(t *testing.T) {
	each(t, func(t *testing.T, d *testdb.Database) {
		a := inboxtest.New(t, d)
		long := strings.Repeat("h", jetoutbox.MaxMetadata)
		messages := []inbox.Message{
			{ID: "payload", Key: "k", Headers: map[string]string{"a": "b\n\xff"}, Payload: oversized()},
			{ID: "follower", Key: "k", Payload: []byte("next")},
			{ID: "headers", Headers: map[string]string{"a": long}, Payload: []byte("small")},
			{ID: long, Key: long, Payload: []byte("keys")},
			{ID: "fine"},
		}
		assert.Equal(t, 5, receive(t, a.Inbox, messages...))
		assert.Zero(t, receive(t, a.Inbox, messages...))
		assert.Equal(t, jetoutbox.Summary{Succeeded: 1, Dead: 3}, a.MustDrain())
		assert.Equal(t, "fine", a.Next().ID)

		dead := a.Entries(jetoutbox.Filter{State: jetoutbox.Dead, OmitPayload: true})
		require.Len(t, dead, 3)
		for i, want := range [][]inbox.Message{messages[:2], messages[2:3], messages[3:4]} {
			assert.Contains(t, dead[i].LastError, "too large")
			_, err := a.Retry(t.Context(), jetoutbox.Filter{IDs: []string{dead[i].ID}})
			require.NoError(t, err)
			require.Zero(t, a.MustDrain().Dead)
			require.Len(t, a.Handled, len(want))
			for _, m := range want {
				assert.True(t, assert.ObjectsAreEqual(m, a.Next()), "message %.10s", m.ID)
			}
		}
		a.AwaitCount(jetoutbox.Filter{}, 0)
	})
}

func TestDiscardingALargeMessageLeavesNoPartAndDeliversNoFragment(t *testing.T) {
	t.Parallel()
	a := inboxtest.New(t, testdb.New(t, testdb.SQLite))
	receive(t, a.Inbox, inbox.Message{Payload: bytes.Repeat(oversized(), 2)})
	assert.Equal(t, jetoutbox.Summary{Dead: 1}, a.MustDrain())
	parts := a.Entries(jetoutbox.Filter{OmitPayload: true})
	require.Len(t, parts, 3)

	_, err := a.Discard(t.Context(), jetoutbox.Filter{IDs: []string{parts[1].ID}})
	require.NoError(t, err)
	_, err = a.Retry(t.Context(), jetoutbox.Filter{})
	require.NoError(t, err)
	assert.Equal(t, jetoutbox.Summary{Dead: 1}, a.MustDrain())
	assert.Equal(t, "part 2 of 3 of the message has been discarded", a.Entries(jetoutbox.Filter{State: jetoutbox.Dead})[0].LastError)

	_, err = a.Discard(t.Context(), jetoutbox.Filter{State: jetoutbox.Dead})
	require.NoError(t, err)
	a.MustDrain()
	a.AwaitCount(jetoutbox.Filter{}, 0)
	assert.Empty(t, a.Handled)
}
