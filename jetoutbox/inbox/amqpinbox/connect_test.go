package amqpinbox_test

import (
	"context"
	"io"
	"net"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/jetoutbox/outbox/internal/fixture"
	"github.com/jetoutbox/outbox/internal/testdb"
	"github.com/jetoutbox/outbox/jetoutbox/inbox/amqpinbox"
	"github.com/jetoutbox/outbox/jetoutbox/inbox/internal/inboxtest"
)

func TestABrokerThatNeverAnswersHoldsUpNeitherAStopNorTheTimeout(t *testing.T) {
	t.Parallel()
	a := inboxtest.New(t, testdb.New(t, testdb.SQLite))
	silent, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer silent.Close()
	address := "amqp://" + silent.Addr().String() + "/?connection_timeout="
	cfg := amqpinbox.Config{URL: address + "3600000", Queue: "q"}
	stop := inboxtest.Go(t, func(ctx context.Context) error { return amqpinbox.Consume(ctx, a.Inbox, cfg) })
	conn, err := silent.Accept()
	require.NoError(t, err)
	defer conn.Close()
	_, err = io.ReadFull(conn, make([]byte, len("AMQP")))
	require.NoError(t, err)
	stop()

	cfg.URL = address + "50"
	assert.ErrorIs(t, amqpinbox.Consume(t.Context(), a.Inbox, cfg), context.DeadlineExceeded)
}

func TestAStopLeavesTheUsersDialBehindAndClosesItsConnection(t *testing.T) {
	t.Parallel()
	a := inboxtest.New(t, testdb.New(t, testdb.SQLite))
	client, server := net.Pipe()
	entered, proceed := make(chan struct{}), make(chan struct{})
	cfg := amqpinbox.Config{URL: "amqp://127.0.0.1/", Queue: "q"}
	cfg.Connection.Dial = func(_, _ string) (net.Conn, error) {
		close(entered)
		<-proceed
		return client, nil
	}
	stop := inboxtest.Go(t, func(ctx context.Context) error { return amqpinbox.Consume(ctx, a.Inbox, cfg) })
	fixture.Receive(t, entered)
	stop()
	close(proceed)
	_, err := server.Read(make([]byte, 1))
	assert.ErrorIs(t, err, io.EOF)
}
