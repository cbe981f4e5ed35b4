package jetoutbox_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/jetoutbox/outbox/jetoutbox"
	"github.com/jetoutbox/outbox/txctx"
)

// The tasks of the property test.
const (
	propContext  = iota // scheduled through the context; writes in its transaction
	propExplicit        // scheduled with a transaction; writes in it; has a queue of its own
	propPlain           // never touches its transaction
	propTasks
)

// propCall is one call, and how its handler is to behave.
type propCall struct {
	id, task            int
	orderKey, uniqueKey string
	delay               time.Duration
	notBefore           time.Time
	failures            int  // attempts that fail at first
	poison              bool // dies until it is retried
	// The fields below are guarded by the log's mutex. Times are places in the log.
	passedAt, removedAt int
	succeeded           bool
}

// propModel is what the database should hold. A transaction works on a copy.
type propModel struct {
	committed []*propCall // in commit order
	keys      map[propKey]*propCall
	removed   map[*propCall]bool // cancelled or discarded
}

type propKey struct {
	task int
	key  string
}

func (m propModel) clone() propModel {
	return propModel{slices.Clone(m.committed), maps.Clone(m.keys), maps.Clone(m.removed)}
}

// propLog is what the handlers did.
type propLog struct {
	t      *testing.T
	offset atomic.Int64
	mu     sync.Mutex
	calls  []*propCall
	events []propEvent
}

type propEvent struct {
	call *propCall
	kind string // "start", "success" or "removal"
}

func (l *propLog) clockOffset() time.Duration { return time.Duration(l.offset.Load()) }

func (l *propLog) now() time.Time { return time.Now().Add(l.clockOffset()) }

func (l *propLog) add(c *propCall) {
	l.mu.Lock()
	defer l.mu.Unlock()
	c.id, c.notBefore = len(l.calls), l.now().Add(c.delay)
	l.calls = append(l.calls, c)
}

// note logs an event of a call. It returns the call as it is now, and the event's place.
func (l *propLog) note(id int, kind string) (propCall, int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	c := l.calls[id]
	l.events = append(l.events, propEvent{c, kind})
	if kind != "start" && c.passedAt == 0 {
		c.passedAt = len(l.events)
	}
	c.succeeded = c.succeeded || kind == "success"
	return *c, len(l.events)
}

// handle is every task's handler. It writes before it fails, to leave something to roll back.
func (l *propLog) handle(ctx context.Context, db txctx.Executor, id int) error {
	c, place := l.note(id, "start")
	// SQLite's clock counts in milliseconds.
	assert.False(l.t, l.now().Add(time.Millisecond).Before(c.notBefore), "call %d ran early", id)
	if db != nil {
		if _, err := db.ExecContext(ctx, fmt.Sprintf("INSERT INTO effects VALUES (%d, %d)", id, place)); err != nil {
			return err
		}
	}
	switch entry, _ := jetoutbox.EntryFrom(ctx); {
	case c.poison:
		return jetoutbox.Permanent(errors.New("poison"))
	case entry.Attempt <= c.failures && id%3 == 0:
		panic("planned")
	case entry.Attempt <= c.failures:
		return errors.New("planned")
	}
	l.note(id, "success")
	return nil
}

// check holds the log, and the ids that handlers' transactions wrote, against the model.
func (l *propLog) check(m propModel, effects []int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	t := l.t
	byKey, wantEffects, gotEffects := map[string][]*propCall{}, map[string][]int{}, map[string][]int{}
	for _, c := range m.committed {
		byKey[c.orderKey] = append(byKey[c.orderKey], c)
		assert.True(t, c.succeeded || m.removed[c], "lost: %+v", *c)
		if c.task != propPlain && !m.removed[c] {
			wantEffects[c.orderKey] = append(wantEffects[c.orderKey], c.id)
		}
	}
	for _, id := range effects {
		gotEffects[l.calls[id].orderKey] = append(gotEffects[l.calls[id].orderKey], id)
	}
	slices.Sort(wantEffects[""])
	slices.Sort(gotEffects[""])
	assert.Equal(t, wantEffects, gotEffects, "each write takes effect once, in the order of its key")

	lastSuccess := map[string]int{} // for each key, how many of its calls lie behind the last success
	for i, e := range l.events {
		c, line := e.call, byKey[e.call.orderKey]
		place := slices.Index(line, c)
		switch {
		case e.kind == "success":
			lastSuccess[c.orderKey] = place + 1
		case e.kind != "start":
		case place < 0:
			assert.Fail(t, "a call ran without a commit", "%+v", *c)
		case c.removedAt != 0 && i >= c.removedAt:
			assert.Fail(t, "a call ran after it was cancelled or discarded", "%+v", *c)
		case c.orderKey != "":
			for j, before := range line[:place] {
				assert.True(t, before.passedAt != 0 && before.passedAt <= i, "%+v overtook %+v", *c, *before)
				assert.True(t, j < lastSuccess[c.orderKey] || m.removed[before], "a replay went on to %+v without %+v", *c, *before)
			}
		}
	}
}
