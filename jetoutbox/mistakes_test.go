package jetoutbox_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"math/big"
	"net/netip"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/jetoutbox/outbox/internal/fixture"
	"github.com/jetoutbox/outbox/internal/testdb"
	"github.com/jetoutbox/outbox/jetoutbox"
)

func TestAPayloadThatJSONWouldEmptyIsRefused(t *testing.T) {
	t.Parallel()
	app := fixture.New(t, testdb.New(t, testdb.SQLite), jetoutbox.Config{})
	channel, err := jetoutbox.NewChannel(t.Context(), app.Outbox, "", jetoutbox.ChannelConfig{AppendOnly: true})
	require.NoError(t, err)
	add := func(payload any) error {
		return app.Txm.Run(t.Context(), func(ctx context.Context) error { return channel.Append(ctx, jetoutbox.Event{Payload: payload}) })
	}
	type money struct{ cents int }
	type sum struct{ Total big.Int }
	for i, payload := range []any{
		money{1}, &money{1}, []money{{1}}, map[string]any{"price": money{1}}, struct{ Price money }{money{1}},
		struct{ money }{money{1}}, errors.New("declined"), sum{*big.NewInt(1)},
	} {
		assert.ErrorContains(t, add(payload), "would be sent as {}", i)
	}
	assert.Empty(t, app.Entries(jetoutbox.Filter{}))

	type guarded struct {
		*sync.Mutex
		money
		ID int
	}
	held := guarded{new(sync.Mutex), money{1}, 7}
	held.Lock()
	defer held.Unlock()
	type secret struct {
		Password string `json:"-"`
	}
	for i, part := range []any{
		struct{}{}, money{}, held, struct{ guarded }{held}, secret{"x"}, &sum{*big.NewInt(1)},
		time.Now(), netip.IPv6Loopback(), json.RawMessage(`"\ufffd"`), []byte{1},
	} {
		assert.NoError(t, add([]any{part, struct{}{}}), i) // the {} makes it look closely
	}
}

func TestRunWarnsOfSettingsForAQueueThatNoTaskIsIn(t *testing.T) {
	t.Parallel()
	var log bytes.Buffer
	app := fixture.New(t, testdb.New(t, testdb.SQLite), jetoutbox.Config{
		Logger: slog.New(slog.NewTextHandler(&log, nil)),
		Queues: map[string]jetoutbox.QueueConfig{"mail": {Workers: 1}, "mial": {Workers: 1}},
	})
	echo(app, "mail", jetoutbox.InQueue("mail"))
	app.Start()()
	assert.Contains(t, log.String(), "queues=[mial]")
}
