package inbox_test

import (
	"context"
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/jetoutbox/outbox/internal/testdb"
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
