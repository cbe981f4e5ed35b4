package inbox_test

import (
	"context"
	"encoding/hex"
	"errors"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/jetoutbox/outbox/internal/faultproxy"
	"github.com/jetoutbox/outbox/internal/fixture"
	"github.com/jetoutbox/outbox/internal/testdb"
	"github.com/jetoutbox/outbox/jetoutbox"
	"github.com/jetoutbox/outbox/jetoutbox/inbox"
	"github.com/jetoutbox/outbox/jetoutbox/inbox/internal/inboxtest"
)

// script is a source that is troubled in every way, and then closes.
type script struct {
	app     *inboxtest.App
	fetches int
	// stored is how many entries had been committed at each Ack.
	stored []int
}

func (s *script) Fetch(context.Context) ([]inbox.Message, error) {
	switch s.fetches++; s.fetches {
	case 1:
		return nil, errors.New("the broker is down")
	case 2:
		return []inbox.Message{{ID: "1"}, {ID: "2"}}, errors.New("one partition is down")
	}
	return []inbox.Message{{ID: "2"}, {ID: "3"}}, inbox.ErrClosed
}

func (s *script) Ack(context.Context) error {
	s.stored = append(s.stored, s.app.Ints("SELECT count(*) FROM jetoutbox")...)
	return errors.New("the acknowledgement was lost")
}

func TestConsumeOutlastsABrokersErrorsAndAcknowledgesAfterTheCommit(t *testing.T) {
	t.Parallel()
	s := &script{app: inboxtest.New(t, testdb.New(t, testdb.SQLite))}
	require.ErrorIs(t, s.app.Inbox.Consume(t.Context(), s), inbox.ErrClosed)
	assert.Equal(t, []int{2, 3}, s.stored)
}

// lastBatch is a source that closes after one batch.
type lastBatch struct {
	script
	messages []inbox.Message
}

func (s *lastBatch) Fetch(context.Context) ([]inbox.Message, error) {
	return s.messages, inbox.ErrClosed
}

func TestAHeavyBatchIsStoredInPartsAndAcknowledgedAfterTheLast(t *testing.T) {
	t.Parallel()
	a := inboxtest.New(t, testdb.New(t, testdb.SQLite))
	s, payload := &lastBatch{script: script{app: a}}, make([]byte, jetoutbox.MaxPayload)
	for i := range 5 {
		s.messages = append(s.messages, inbox.Message{ID: strconv.Itoa(i), Payload: payload})
	}
	a.Exec("CREATE TRIGGER refuse BEFORE INSERT ON jetoutbox WHEN (SELECT count(*) FROM jetoutbox) = 4 BEGIN SELECT RAISE(ABORT, 'full'); END")
	done := make(chan error, 1)
	go func() { done <- a.Inbox.Consume(t.Context(), s) }()
	a.AwaitCount(jetoutbox.Filter{}, 4)
	a.Exec("DROP TRIGGER refuse")
	require.ErrorIs(t, fixture.Receive(t, done), inbox.ErrClosed)
	assert.Equal(t, []int{5}, s.stored)
}

func TestACommitOfUnknownOutcomeStoresAMessageWithoutAnIDOnce(t *testing.T) {
	t.Parallel()
	testdb.Servers(t, func(t *testing.T, d *testdb.Database) {
		proxy := faultproxy.New(t, d.Addr)
		direct, a := inboxtest.New(t, d), inboxtest.New(t, d.Via(proxy.Addr()))
		m := inbox.Message{Payload: []byte("unanswered")}
		commit := "\x03COMMIT"
		if d.Dialect.Name() == "postgres" { // the entry travels with the COMMIT
			if commit = string(m.Payload); strings.Contains(d.DSN, "exec_mode") {
				commit = hex.EncodeToString(m.Payload)
			}
		}

		cut := proxy.CutAfter(commit)
		s := &lastBatch{script{app: direct}, []inbox.Message{m, m}}
		require.ErrorIs(t, a.Inbox.Consume(t.Context(), s), inbox.ErrClosed)
		fixture.Receive(t, cut)
		assert.Equal(t, []int{2}, s.stored)

		for i, arm := range []func(string) <-chan struct{}{proxy.CutAfter, proxy.CutBefore} {
			cut = arm(commit)
			receive(t, a.Inbox, m)
			fixture.Receive(t, cut)
			assert.Equal(t, []int{3 + i}, direct.Ints("SELECT count(*) FROM jetoutbox"))
		}
	})
}

// stopping is a source whose consumer is stopped as a batch arrives.
type stopping struct {
	script
	stop func()
}

func (s *stopping) Fetch(context.Context) ([]inbox.Message, error) {
	s.stop()
	return []inbox.Message{{}, {}}, nil
}

func TestAStopStoresAndAcknowledgesTheBatchInHand(t *testing.T) {
	t.Parallel()
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	s := &stopping{script{app: inboxtest.New(t, testdb.New(t, testdb.SQLite))}, stop}
	require.NoError(t, s.app.Inbox.Consume(ctx, s))
	assert.Equal(t, []int{2}, s.stored)
}
