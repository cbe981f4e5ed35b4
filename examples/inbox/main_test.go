package main

import (
	"context"
	"crypto/rand"
	"path/filepath"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/jetoutbox/outbox/internal/fixture"
	"github.com/jetoutbox/outbox/internal/testdb"
)

func TestAPaymentDiesAndIsReplayed(t *testing.T) {
	var out strings.Builder
	p := program{url: testdb.RabbitMQ(t), queue: "jetoutbox-" + rand.Text(), file: filepath.Join(t.TempDir(), "inbox.db"), out: &out}
	ctx, cancel := context.WithTimeout(t.Context(), fixture.Patience)
	defer cancel()
	for _, step := range []string{"put", "consume", "replay"} {
		require.NoError(t, p.run(ctx, step), step)
	}
	assert.Equal(t, `put a payment of 1200 cents
attempt 1 failed: the account is unknown
attempt 2 failed: the account is unknown
attempt 3 made a dead letter: the account is unknown
opened the account; dead letters to replay: 1
attempt 1 succeeded
the account holds 1200 cents
`, out.String())

	conn, err := amqp.Dial(p.url)
	require.NoError(t, err)
	defer conn.Close()
	channel, err := conn.Channel()
	require.NoError(t, err)
	left, err := channel.QueueDelete(p.queue, false, false, false)
	require.NoError(t, err)
	assert.Zero(t, left, "the broker must have had its acknowledgement")
}
