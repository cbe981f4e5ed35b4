package amqpsink_test

import (
	"context"
	"io"
	"net"
	"net/url"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/jetoutbox/outbox/internal/faultproxy"
	"github.com/jetoutbox/outbox/internal/fixture"
	"github.com/jetoutbox/outbox/jetoutbox/sinks/internal/sinktest"
)

func (r *rabbit) editURL(edit func(*url.URL)) {
	u, err := url.Parse(r.URL)
	require.NoError(r.t, err)
	edit(u)
	r.URL = u.String()
}

func (r *rabbit) proxy() (proxy *faultproxy.Proxy) {
	r.editURL(func(u *url.URL) {
		proxy = faultproxy.New(r.t, u.Host)
		u.Host = proxy.Addr()
	})
	return proxy
}

func TestALostConnectionChargesNobodyAndIsMadeAgain(t *testing.T) {
	t.Parallel()
	r := newRabbit(t).declare(nil)
	proxy, batch := r.proxy(), sinktest.Batch("a:1 a:second a:3")
	sink := r.sink()
	proxy.CutBefore("a:second")
	assert.Equal(t, "ok snoozed+1s snoozed+1s", r.fates(sink, batch))
	proxy.Refuse()
	assert.Equal(t, "outage", r.fates(sink, batch[1:]))
	proxy.Resume()
	assert.Equal(t, "ok ok", r.fates(sink, batch[1:]))
	assert.Equal(t, []string{"a:1", "a:3", "a:second"}, r.drainIDs())
}

func TestAChannelThatTheBrokerClosedIsOpenedAgain(t *testing.T) {
	t.Parallel()
	r := newRabbit(t).declare(nil)
	r.Exchange = r.RoutingKey
	sink, batch := r.sink(), sinktest.Batch("a:1 b:1")
	err := sink.Publish(t.Context(), batch)
	require.ErrorContains(t, err, "NOT_FOUND")
	assert.Equal(t, "outage", sinktest.Fates(batch, err))

	require.NoError(t, r.channel.ExchangeDeclare(r.Exchange, "fanout", false, true, false, false, nil))
	require.NoError(t, r.channel.QueueBind(r.RoutingKey, "", r.Exchange, false, nil))
	assert.Equal(t, "ok ok", r.fates(sink, batch))
	assert.Equal(t, []string{"a:1", "b:1"}, r.drainIDs())
}

func TestAWrongPasswordIsAnOutageAndIsNotPrinted(t *testing.T) {
	t.Parallel()
	r := newRabbit(t)
	r.editURL(func(u *url.URL) { u.User = url.UserPassword(u.User.Username(), "hunter2") })
	err := r.sink().Publish(t.Context(), sinktest.Batch("a:1"))
	require.ErrorContains(t, err, "403")
	assert.NotContains(t, err.Error(), "hunter2")
	assert.Equal(t, "outage", sinktest.Fates(nil, err))
}

func TestASilentBrokerIsGivenUpOnAtTheTimeout(t *testing.T) {
	t.Parallel()
	r := newRabbit(t).declare(nil)
	r.Timeout = 3 * time.Second
	proxy, batch := r.proxy(), sinktest.Batch("a:1")
	sink := r.sink()
	require.NoError(t, sink.Publish(t.Context(), batch))
	proxy.Stall()
	for _, stage := range []string{"publishing", "connecting"} {
		err := sink.Publish(t.Context(), batch)
		require.ErrorIs(t, err, context.DeadlineExceeded)
		assert.ErrorContains(t, err, stage)
	}
	proxy.Resume()
	assert.NoError(t, sink.Publish(t.Context(), batch))
}

// muted drops what is written to it once mute is set.
type muted struct {
	io.Writer
	mute *atomic.Bool
}

func (m muted) Write(p []byte) (int, error) {
	if m.mute.Load() {
		return len(p), nil
	}
	return m.Writer.Write(p)
}

// oneWay carries one connection, and loses the broker's answers once mute is set.
func (r *rabbit) oneWay() (mute *atomic.Bool) {
	listener, err := new(net.ListenConfig).Listen(r.t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(r.t, err)
	var broker net.Conn
	r.editURL(func(u *url.URL) {
		broker, err = new(net.Dialer).DialContext(r.t.Context(), "tcp", u.Host)
		u.Host = listener.Addr().String()
	})
	require.NoError(r.t, err)
	mute = new(atomic.Bool)
	var copies sync.WaitGroup
	r.t.Cleanup(func() { listener.Close(); broker.Close(); copies.Wait() })
	copies.Go(func() {
		if client, err := listener.Accept(); err == nil {
			defer client.Close()
			copies.Go(func() { _, _ = io.Copy(broker, client) })
			_, _ = io.Copy(muted{client, mute}, broker)
		}
	})
	return mute
}

func TestKeysDoNotWaitForEachOthersConfirmsAndTheContextEndsTheWait(t *testing.T) {
	t.Parallel()
	r := newRabbit(t).declare(nil)
	r.Timeout = time.Hour
	mute := r.oneWay()
	sink := r.sink()
	require.NoError(t, sink.Publish(t.Context(), nil))
	arrivals, err := r.channel.Consume(r.RoutingKey, "", true, false, false, false, nil)
	require.NoError(t, err)

	mute.Store(true)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	done := make(chan error, 1)
	go func() { done <- sink.Publish(ctx, sinktest.Batch("a:1 a:2 b:1 b:2 :1 :2")) }()
	var ids []string
	for range 4 {
		ids = append(ids, fixture.Receive(t, arrivals).MessageId)
	}
	assert.ElementsMatch(t, []string{"a:1", "b:1", ":1", ":2"}, ids)
	cancel()
	err = fixture.Receive(t, done)
	require.ErrorIs(t, err, context.Canceled)
	assert.Equal(t, "outage", sinktest.Fates(nil, err))
}
