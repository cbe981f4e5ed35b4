package jetoutbox_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/jetoutbox/outbox/internal/fixture"
	"github.com/jetoutbox/outbox/internal/testdb"
	"github.com/jetoutbox/outbox/jetoutbox"
	"github.com/jetoutbox/outbox/txctx"
)

// A seed fixes the history's choices, though not the workers' timing.
// JETOUTBOX_TEST_SEEDS lists others to try.
func TestRandomHistoriesKeepThePromises(t *testing.T) {
	t.Parallel()
	seeds := strings.Fields(os.Getenv("JETOUTBOX_TEST_SEEDS"))
	if len(seeds) == 0 {
		seeds = []string{"1", "2"}
	}
	for _, text := range seeds {
		seed, err := strconv.ParseUint(text, 10, 64)
		require.NoError(t, err)
		t.Run("seed "+text, func(t *testing.T) {
			t.Parallel()
			testdb.Each(t, func(t *testing.T, d *testdb.Database) {
				h := &propHistory{t: t, d: d, rand: rand.New(rand.NewPCG(seed, 0)), log: &propLog{t: t}}
				h.model = propModel{keys: map[propKey]*propCall{}, removed: map[*propCall]bool{}}
				h.play(150)
			})
		})
	}
}

const (
	// propLease is short because SQLite waits a quarter of it, in real time, before it takes over.
	propLease = 6 * time.Second
	// propLongDelay keeps a call waiting until the history's end.
	propLongDelay = 24 * time.Hour
)

var errPropRollback = errors.New("roll back")

// propHistory makes one change at a time, and so knows the commit order, while two processes work.
type propHistory struct {
	t         *testing.T
	d         *testdb.Database
	rand      *rand.Rand
	log       *propLog
	model     propModel
	processes [2]*propProcess
}

type propProcess struct {
	*fixture.App
	stop     func()
	bound    [propTasks]*jetoutbox.Task[func(context.Context, int) error]
	explicit *jetoutbox.Task[func(context.Context, *txctx.Tx, int) error]
}

func (h *propHistory) start(txm *txctx.Manager) *propProcess {
	p := &propProcess{App: fixture.On(h.t, txm, jetoutbox.Config{
		Workers: 4, Backoff: func(attempt int) time.Duration { return time.Duration(attempt-1) * 5 * time.Millisecond },
		Lease: propLease, PollInterval: 50 * time.Millisecond, ShutdownGrace: 200 * time.Millisecond, ClockOffset: h.log.clockOffset,
	})}
	p.bound[propContext] = jetoutbox.MustRegister(p.Outbox, "context", func(ctx context.Context, id int) error {
		return h.log.handle(ctx, txm.DB(ctx), id)
	})
	p.bound[propPlain] = jetoutbox.MustRegister(p.Outbox, "plain", func(ctx context.Context, id int) error {
		return h.log.handle(ctx, nil, id)
	})
	p.explicit = jetoutbox.MustRegister(p.Outbox, "explicit", func(ctx context.Context, tx *txctx.Tx, id int) error {
		return h.log.handle(ctx, tx, id)
	}, jetoutbox.InQueue("other"))
	p.stop = p.Start()
	return p
}

func (h *propHistory) connect() *txctx.Manager { return txctx.NewManager(h.d.Open(h.t), h.d.Dialect) }

func (h *propHistory) oneIn(n int) bool { return h.rand.IntN(n) == 0 }

func (h *propHistory) play(steps int) {
	setup := h.connect()
	_, err := setup.Pool().ExecContext(h.t.Context(), "CREATE TABLE effects (id integer, place integer)")
	require.NoError(h.t, err)
	h.processes = [2]*propProcess{h.start(setup), h.start(h.connect())}
	for step := range steps {
		i := h.rand.IntN(2)
		switch p, n := h.processes[i], h.rand.IntN(100); {
		case step == steps/2: // a crash: the process can record nothing more
			require.NoError(h.t, p.DB.Close())
			p.Txm = h.connect()
			h.outage(2 * propLease)
		case n < 5:
			p.stop()
			h.processes[i] = h.start(p.Txm)
		case n < 16:
			h.repair(p)
		case n < 24 && !h.d.Dialect.SingleWriter():
			h.overlap(p)
		default:
			h.transact(p)
		}
	}
	h.outage(2 * propLongDelay)
	p := h.processes[0]
	for deadline := time.Now().Add(fixture.Patience); ; time.Sleep(10 * time.Millisecond) {
		left := p.Entries(jetoutbox.Filter{Limit: 5})
		if len(left) == 0 {
			break
		}
		require.True(h.t, time.Now().Before(deadline), "stuck: %+v", left)
		h.repair(p)
	}
	h.log.check(h.model, p.Ints("SELECT id FROM effects ORDER BY place"))
}

// outage stops both processes for d by the clock, which ends the leases they left.
func (h *propHistory) outage(d time.Duration) {
	for _, p := range h.processes {
		p.stop()
	}
	h.log.offset.Add(int64(d))
	for i, p := range h.processes {
		h.processes[i] = h.start(p.Txm)
	}
}

// adopt makes a committed copy of the model the model.
func (h *propHistory) adopt(m propModel) {
	h.log.mu.Lock()
	defer h.log.mu.Unlock()
	for c := range m.removed {
		if !h.model.removed[c] {
			c.removedAt = len(h.log.events)
		}
	}
	h.model = m
}

// transact runs a transaction of any kind.
func (h *propHistory) transact(p *propProcess) {
	ctx, m := h.t.Context(), h.model.clone()
	body := func(ctx context.Context, tx *txctx.Tx) error { return h.body(ctx, p, tx, &m, 0) }
	var err error
	switch h.rand.IntN(4) {
	case 0:
		err = p.Txm.Run(ctx, func(ctx context.Context) error {
			tx, _ := p.Txm.From(ctx)
			return body(ctx, tx)
		})
	case 1:
		raw, failure := p.DB.BeginTx(ctx, nil)
		require.NoError(h.t, failure)
		defer raw.Rollback()
		tx, reported := p.Txm.Adopt(ctx, raw), h.oneIn(2)
		end, report := raw.Commit, tx.Committed
		if err = body(txctx.With(ctx, tx), tx); err != nil {
			end, report = raw.Rollback, tx.RolledBack
		}
		if require.NoError(h.t, end()); reported {
			report()
		}
	default:
		err = p.Txm.RunTx(ctx, body)
	}
	if !errors.Is(err, errPropRollback) {
		require.NoError(h.t, err)
		h.adopt(m)
	}
}

// overlap schedules a call first and commits it last.
func (h *propHistory) overlap(p *propProcess) {
	tx, err := p.Txm.Begin(h.t.Context())
	require.NoError(h.t, err)
	defer tx.Rollback()
	c := h.newCall(false) // a unique key would be locked meanwhile
	require.NoError(h.t, p.schedule(txctx.With(h.t.Context(), tx), tx, c))
	h.transact(h.processes[h.rand.IntN(2)])
	require.NoError(h.t, tx.Commit())
	h.model.committed = append(h.model.committed, c)
}

func (h *propHistory) body(ctx context.Context, p *propProcess, tx *txctx.Tx, m *propModel, depth int) error {
	for range 1 + h.rand.IntN(4) {
		switch n := h.rand.IntN(10); {
		case n < 2 && depth < 2:
			inner := m.clone()
			err := tx.RunTx(ctx, func(ctx context.Context, tx *txctx.Tx) error { return h.body(ctx, p, tx, &inner, depth+1) })
			if !errors.Is(err, errPropRollback) {
				require.NoError(h.t, err)
				*m = inner
			}
		case n < 4:
			h.cancel(ctx, p, tx, m)
		default:
			c := h.newCall(h.oneIn(3))
			err, key := p.schedule(ctx, tx, c), propKey{c.task, c.uniqueKey}
			if m.keys[key] != nil {
				require.ErrorIs(h.t, err, jetoutbox.ErrDuplicate)
				continue
			}
			require.NoError(h.t, err)
			if m.committed = append(m.committed, c); c.uniqueKey != "" {
				m.keys[key] = c
			}
		}
	}
	if h.oneIn(4) {
		return errPropRollback
	}
	return nil
}

// uniqueKey draws from keys that change as the history goes on, as finished calls keep theirs.
func (h *propHistory) uniqueKey() string {
	return fmt.Sprint([]string{"key", "KEY"}[h.rand.IntN(2)], len(h.log.calls)/60)
}

func (h *propHistory) newCall(unique bool) *propCall {
	c := &propCall{task: h.rand.IntN(propTasks), poison: h.oneIn(15), failures: max(h.rand.IntN(10)-7, 0)}
	c.orderKey = []string{"", "", "a", "A", "a ", fmt.Sprint("brief", len(h.log.calls)/8)}[h.rand.IntN(6)]
	if h.oneIn(6) {
		c.delay = time.Duration(1+h.rand.IntN(40)) * time.Millisecond
	}
	if unique {
		if c.uniqueKey = h.uniqueKey(); h.oneIn(2) && len(c.orderKey) != 1 {
			c.delay = propLongDelay
		}
	}
	h.log.add(c)
	return c
}

func (p *propProcess) schedule(ctx context.Context, tx *txctx.Tx, c *propCall) error {
	options := []jetoutbox.CallOption{jetoutbox.Delay(c.delay)}
	if c.orderKey != "" {
		options = append(options, jetoutbox.Ordered(c.orderKey))
	}
	if c.uniqueKey != "" {
		options = append(options, jetoutbox.UniqueKey(c.uniqueKey))
	}
	if c.task == propExplicit {
		return p.explicit.With(options...).Schedule(txctx.Detach(ctx), tx, c.id)
	}
	return p.bound[c.task].With(options...).Schedule(ctx, c.id)
}

// cancel may lose to a worker, unless the call is far from due.
func (h *propHistory) cancel(ctx context.Context, p *propProcess, tx *txctx.Tx, m *propModel) {
	key := propKey{h.rand.IntN(propTasks), h.uniqueKey()}
	var cancelled bool
	var err error
	if key.task == propExplicit {
		cancelled, err = p.explicit.CancelTx(ctx, tx, key.key)
	} else {
		cancelled, err = p.bound[key.task].Cancel(ctx, key.key)
	}
	require.NoError(h.t, err)
	c := m.keys[key]
	switch {
	case c == nil || m.removed[c]:
		require.False(h.t, cancelled, "cancelled a call that is not there")
	case cancelled:
		h.log.note(c.id, "removal")
		m.removed[c] = true
		delete(m.keys, key)
	default:
		require.NotEqual(h.t, propLongDelay, c.delay, "could not cancel call %d", c.id)
	}
}

// repair retries or discards each dead letter. It draws no random numbers, as what is dead depends on timing.
func (h *propHistory) repair(p *propProcess) {
	for _, e := range p.Entries(jetoutbox.Filter{State: jetoutbox.Dead}) {
		var args [1]int
		require.NoError(h.t, json.Unmarshal(e.Payload, &args))
		c, m, change := h.log.calls[args[0]], h.model.clone(), p.Retry
		require.True(h.t, c.poison, "dead without cause: %+v", e)
		require.Equal(h.t, "poison", e.LastError)
		if c.id%2 == 0 {
			h.log.note(c.id, "removal")
			m.removed[c], change = true, p.Discard
		} else {
			h.log.mu.Lock()
			c.poison = false
			h.log.mu.Unlock()
		}
		n, err := change(h.t.Context(), jetoutbox.Filter{IDs: []string{e.ID}})
		require.NoError(h.t, err)
		require.EqualValues(h.t, 1, n)
		h.adopt(m)
	}
}
