package rediswakeup_test

import (
	"context"
	"crypto/rand"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/jetoutbox/outbox/internal/faultproxy"
	"github.com/jetoutbox/outbox/internal/fixture"
	"github.com/jetoutbox/outbox/internal/testdb"
	"github.com/jetoutbox/outbox/jetoutbox"
	"github.com/jetoutbox/outbox/jetoutbox/rediswakeup"
)

const heartbeat = 300 * time.Millisecond

// connect returns a wake-up with a client of its own, and the proxy that it goes through.
func connect(t *testing.T, prefix string, heartbeat time.Duration) (jetoutbox.WakeUp, *faultproxy.Proxy) {
	t.Helper()
	options, err := redis.ParseURL(testdb.Redis(t))
	require.NoError(t, err)
	proxy := faultproxy.New(t, options.Addr)
	options.Addr = proxy.Addr()
	client := redis.NewClient(options)
	t.Cleanup(func() { client.Close() })
	w, err := rediswakeup.New(rediswakeup.Config{Client: client, KeyPrefix: prefix, Heartbeat: heartbeat})
	require.NoError(t, err)
	return w, proxy
}

// listen returns once w is subscribed.
func listen(ctx context.Context, t *testing.T, w jetoutbox.WakeUp) (messages chan string, ended chan error) {
	t.Helper()
	messages, ended = make(chan string, 16), make(chan error, 1)
	go func() { ended <- w.Listen(ctx, func(message string) { messages <- message }) }()
	require.Empty(t, fixture.Receive(t, messages))
	return messages, ended
}

func TestPrefixesKeepApplicationsApart(t *testing.T) {
	t.Parallel()
	ours, _ := connect(t, rand.Text(), 0)
	theirs, _ := connect(t, rand.Text(), 0)
	messages, _ := listen(t.Context(), t, ours)
	require.NoError(t, theirs.Notify(t.Context(), "theirs"))
	require.NoError(t, ours.Notify(t.Context(), "ours"))
	assert.Equal(t, "ours", fixture.Receive(t, messages))
}

func TestQuietSubscriptionOutlastsItsHeartbeats(t *testing.T) {
	t.Parallel()
	w, _ := connect(t, rand.Text(), time.Second)
	messages, ended := listen(t.Context(), t, w)
	select {
	case err := <-ended:
		require.FailNow(t, "the subscription ended", err)
	case <-time.After(3500 * time.Millisecond):
	}
	require.NoError(t, w.Notify(t.Context(), "still there"))
	assert.Equal(t, "still there", fixture.Receive(t, messages))
}

func TestListenReportsABrokenConnection(t *testing.T) {
	t.Parallel()
	for name, fault := range map[string]func(*faultproxy.Proxy){"cut": (*faultproxy.Proxy).CutAll, "stalled": (*faultproxy.Proxy).Stall} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w, proxy := connect(t, rand.Text(), time.Second)
			_, ended := listen(t.Context(), t, w)
			fault(proxy)
			assert.ErrorContains(t, fixture.Receive(t, ended), "listening to Redis")
		})
	}
}

func TestStalledRedisHoldsNoCallPastItsContext(t *testing.T) {
	t.Parallel()
	w, proxy := connect(t, rand.Text(), time.Hour)
	ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
	_, ended := listen(ctx, t, w)
	proxy.Stall()
	time.AfterFunc(50*time.Millisecond, cancel)
	require.ErrorIs(t, w.Notify(ctx, "lost"), context.Canceled)
	assert.ErrorIs(t, fixture.Receive(t, ended), context.Canceled)
}

// pair is a process that schedules and one that works, each with its own way to Redis.
type pair struct {
	producer, worker *fixture.App
	proxies          [2]*faultproxy.Proxy
	task             *jetoutbox.Task[func(context.Context, int) error]
	ran              chan int
}

func newPair(t *testing.T, d *testdb.Database, poll time.Duration) *pair {
	p, prefix := &pair{ran: make(chan int, 16)}, rand.Text()
	for i, app := range []**fixture.App{&p.producer, &p.worker} {
		cfg := jetoutbox.Config{PollInterval: poll, Lease: time.Hour}
		cfg.WakeUp, p.proxies[i] = connect(t, prefix, heartbeat)
		*app = fixture.New(t, d, cfg)
	}
	var err error
	p.task, err = jetoutbox.Declare[func(context.Context, int) error](p.producer.Outbox, "note")
	require.NoError(t, err)
	jetoutbox.MustRegister(p.worker.Outbox, "note", func(_ context.Context, n int) error {
		p.ran <- n
		return nil
	})
	p.worker.Start()
	return p
}

func (p *pair) schedule(n int) {
	p.producer.Commit(func(ctx context.Context) error { return p.task.Schedule(ctx, n) })
}

func (p *pair) deliver(t *testing.T, n int) {
	t.Helper()
	p.schedule(n)
	require.Equal(t, n, fixture.Receive(t, p.ran))
}

func awaitHealth(t *testing.T, app *fixture.App, overall, wakeUp jetoutbox.HealthStatus) {
	t.Helper()
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		h := app.Health(t.Context(), jetoutbox.HealthConfig{Timeout: 500 * time.Millisecond, CacheFor: 50 * time.Millisecond})
		assert.Equal(c, wakeUp, h.WakeUp.Status, h.WakeUp.Err)
		assert.Equal(c, overall, h.Status)
	}, fixture.Patience, 20*time.Millisecond)
}

func TestAnotherProcessIsWokenWithoutAPollAndCatchesUpAfterAnOutage(t *testing.T) {
	t.Parallel()
	testdb.Each(t, func(t *testing.T, d *testdb.Database) {
		p := newPair(t, d, time.Hour)
		for n := range 3 {
			p.deliver(t, n)
		}
		p.proxies[1].Refuse()
		p.proxies[1].CutAll()
		awaitHealth(t, p.worker, jetoutbox.HealthDegraded, jetoutbox.HealthDown)
		p.schedule(3)
		p.proxies[1].Resume()
		assert.Equal(t, 3, fixture.Receive(t, p.ran))
		p.deliver(t, 4)
	})
}

func TestDeliveryGoesOnByPollingWhileRedisIsAwayAndHealthSaysSo(t *testing.T) {
	t.Parallel()
	for name, fault := range map[string]func(*faultproxy.Proxy){
		"down":    func(p *faultproxy.Proxy) { p.Refuse(); p.CutAll() },
		"stalled": (*faultproxy.Proxy).Stall,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			testdb.Each(t, func(t *testing.T, d *testdb.Database) {
				p := newPair(t, d, 100*time.Millisecond)
				both := func(overall, wakeUp jetoutbox.HealthStatus) {
					awaitHealth(t, p.producer, overall, wakeUp)
					awaitHealth(t, p.worker, overall, wakeUp)
				}
				p.deliver(t, 1)
				both(jetoutbox.HealthOK, jetoutbox.HealthOK)

				fault(p.proxies[0])
				fault(p.proxies[1])
				p.deliver(t, 2)
				both(jetoutbox.HealthDegraded, jetoutbox.HealthDown)
				p.deliver(t, 3)

				p.proxies[0].Resume()
				p.proxies[1].Resume()
				both(jetoutbox.HealthOK, jetoutbox.HealthOK)
			})
		})
	}
}

func TestLostWakeUpCostsOnlyAPoll(t *testing.T) {
	t.Parallel()
	testdb.Each(t, func(t *testing.T, d *testdb.Database) {
		p := newPair(t, d, 100*time.Millisecond)
		p.proxies[0].Refuse() // the worker's subscription stays healthy, and hears nothing
		for n := range 3 {
			p.deliver(t, n)
		}
		awaitHealth(t, p.producer, jetoutbox.HealthDegraded, jetoutbox.HealthDown)
		awaitHealth(t, p.worker, jetoutbox.HealthOK, jetoutbox.HealthOK)
	})
}

func TestNewRefusesABadConfig(t *testing.T) {
	t.Parallel()
	for _, client := range []redis.UniversalClient{nil, (*redis.Client)(nil)} {
		_, err := rediswakeup.New(rediswakeup.Config{Client: client})
		assert.ErrorContains(t, err, "need Config.Client")
	}
	_, err := rediswakeup.New(rediswakeup.Config{Client: &redis.Client{}, Heartbeat: -1})
	assert.ErrorContains(t, err, "Heartbeat")
}
