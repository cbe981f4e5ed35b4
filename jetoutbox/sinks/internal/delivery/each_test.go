package delivery_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/jetoutbox/outbox/jetoutbox"
	"github.com/jetoutbox/outbox/jetoutbox/sinks/internal/delivery"
	"github.com/jetoutbox/outbox/jetoutbox/sinks/internal/sinktest"
)

var errSend = errors.New("send failed")

// scripted ends as the record's ID says.
func scripted(r jetoutbox.Record) delivery.Outcome {
	_, script, _ := strings.Cut(r.ID, ":")
	if script == "panic" {
		panic("boom")
	}
	return map[string]delivery.Outcome{
		"no":    {Err: errSend, Fault: delivery.Rejected},
		"later": {Err: errSend, Fault: delivery.Rejected, Wait: time.Minute},
		"down":  {Err: errSend, Fault: delivery.Unavailable},
		"busy":  {Err: errSend, Fault: delivery.Unavailable, Wait: time.Minute},
		"?":     {Err: errSend, Fault: delivery.Unclear},
	}[script]
}

func TestWhoIsCharged(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		batch, want string
		sends       int
	}{
		"empty":                       {"", "", 0},
		"all delivered":               {"a:1 a:2 :3", "ok ok ok", 3},
		"rejection stops its key":     {"a:1 a:no b:1 a:3", "ok failed ok held", 3},
		"no key, no order":            {":no :1", "failed ok", 2},
		"rejection with a delay":      {"a:later", "failed+1m0s", 1},
		"outage":                      {"a:down b:1", "outage", 1},
		"outage with a delay":         {"a:busy b:1", "outage+1m0s", 1},
		"outage after a delivery":     {"a:1 b:down b:2 :1", "ok snoozed+1s snoozed+1s snoozed+1s", 2},
		"outage after a rejection":    {"a:no a:2 b:busy", "failed held snoozed+1m0s", 2},
		"unclear, and nothing else":   {"a:? a:2", "outage", 1},
		"unclear, then a delivery":    {"a:? b:? c:1 a:2", "failed failed ok held", 3},
		"unclear alone":               {"a:1 b:?", "ok failed", 2},
		"unclear to the end":          {"a:1 b:? c:?", "ok snoozed+1s snoozed+1s", 3},
		"unclear until patience ends": {"a:? b:? c:? d:? e:1", "outage", 3},
		"panic":                       {"a:panic b:1", "failed ok", 2},
	} {
		batch, sends := sinktest.Batch(c.batch), 0
		err := delivery.Each(t.Context(), batch, 1, func(_ context.Context, r jetoutbox.Record) delivery.Outcome {
			sends++
			return scripted(r)
		})
		assert.Equal(t, c.want, sinktest.Fates(batch, err), name)
		assert.Equal(t, c.sends, sends, name)
	}
}

func TestKeysRunConcurrentlyWithinTheBoundAndEachInOrder(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		var mu sync.Mutex
		var running, peak int
		got := map[string][]string{}
		batch := sinktest.Batch("a:1 a:2 b:1 c:1 d:1 a:3 b:2 e:1 c:2")
		require.NoError(t, delivery.Each(t.Context(), batch, 3, func(_ context.Context, r jetoutbox.Record) delivery.Outcome {
			mu.Lock()
			running++
			peak = max(peak, running)
			mu.Unlock()
			time.Sleep(time.Duration('9'-r.ID[2]) * time.Second) // later records are quicker
			mu.Lock()
			defer mu.Unlock()
			running--
			got[r.PartitionKey] = append(got[r.PartitionKey], r.ID)
			return delivery.Outcome{}
		}))
		assert.Equal(t, 3, peak)
		assert.Equal(t, []string{"a:1", "a:2", "a:3", "b:1", "b:2", "c:1", "c:2"}, slices.Concat(got["a"], got["b"], got["c"]))
	})
}

func TestCancellationChargesNobody(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithCancel(t.Context())
	batch := sinktest.Batch("a:1 b:? c:1")
	err := delivery.Each(ctx, batch, 1, func(_ context.Context, r jetoutbox.Record) delivery.Outcome {
		if r.PartitionKey == "b" {
			cancel()
		}
		return scripted(r)
	})
	assert.Equal(t, "ok snoozed+1s snoozed+1s", sinktest.Fates(batch, err))
	assert.ErrorIs(t, delivery.Each(ctx, batch, 1, nil), context.Canceled)
}
