package chaos

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jetoutbox/outbox/jetoutbox"
	"github.com/jetoutbox/outbox/txctx"
)

const (
	writersPerProcess = 2
	// A transaction has outerCalls, and innerCalls more in a savepoint.
	outerCalls, innerCalls = 32, 8
	orderingKeys           = 48
	uniqueKeysPerSecond    = 12
)

// produce runs business transactions until the harness has enough.
func (a *app) produce(ctx context.Context) {
	var last atomic.Int64
	last.Store(a.Process * 10_000_000)
	var writers sync.WaitGroup
	for i := range writersPerProcess {
		random := rand.New(rand.NewPCG(a.Seed, uint64(a.Process)<<8|uint64(i)))
		writers.Go(func() {
			for next := time.Now(); pause(ctx, time.Until(next)) && !a.switched(switchDone); {
				next = time.Now().Add(a.Pace)
				if !a.switched(switchHold) {
					(&business{app: a, id: last.Add(1), random: random}).transact(ctx)
				}
			}
		})
	}
	writers.Wait()
}

// business is one business transaction.
type business struct {
	*app
	id     int64
	random *rand.Rand
	keys   [2]string

	drawn, kept, duplicates int64
}

func (b *business) transact(ctx context.Context) {
	for i := range b.keys {
		b.keys[i] = fmt.Sprint("k", b.random.IntN(orderingKeys))
	}
	err := b.txm.Run(ctx, func(ctx context.Context) error {
		if err := b.record(ctx, outerCalls/2); err != nil {
			return err
		}
		before := b.kept
		err := b.txm.Run(ctx, func(ctx context.Context) error {
			if err := b.record(ctx, innerCalls); err != nil {
				return err
			}
			if err := b.recordUnique(ctx); err != nil {
				return err
			}
			return b.regret(4)
		})
		if errors.Is(err, errPlanned) {
			b.kept = before
		} else if err != nil {
			return err
		}
		if err := b.record(ctx, outerCalls/2); err != nil {
			return err
		}
		b.journal.add(recordAsk, b.id)
		return b.regret(12)
	})
	switch {
	case err == nil:
		b.journal.add(recordCommit, b.id, b.kept, b.duplicates)
	case errors.Is(err, txctx.ErrCommitUnknown):
		b.journal.add(recordUnknown, b.id)
	default:
		b.journal.add(recordRollback, b.id)
	}
}

// regret asks for a rollback one time in n.
func (b *business) regret(n int) error {
	if b.random.IntN(n) == 0 {
		return errPlanned
	}
	return nil
}

func (b *business) nextID() int64 {
	b.drawn++
	return b.id*callsPerTransaction + b.drawn - 1
}

func (b *business) draw() call {
	n, key := b.random.IntN(1000), b.keys[b.random.IntN(len(b.keys))]
	for _, share := range []struct {
		perMille int
		kind     kind
		key      string
	}{
		{280, kindPlain, ""}, {80, kindPlain, key}, {40, kindAside, ""}, {3, kindAside, key},
		// Each of these costs a commit, and the rest are completed in batches.
		{4, kindStep, key}, {4, kindWrite, ""}, {1, kindWrite, key}, {3, kindChain, ""},
		{270, kindEvent, ""}, {200, kindEvent, key}, {60, kindAudit, ""},
	} {
		if n -= share.perMille; n < 0 {
			return call{b.nextID(), share.kind, share.key}
		}
	}
	return call{b.nextID(), kindAudit, key}
}

// record schedules n calls, and lists them in a business row.
func (b *business) record(ctx context.Context, n int) error {
	calls := make([]call, n)
	for i := range calls {
		calls[i] = b.draw()
		if err := b.schedule(ctx, calls[i]); err != nil {
			return err
		}
	}
	return b.insert(ctx, calls...)
}

func (b *business) schedule(ctx context.Context, c call) error {
	if channel := b.channels[c.Kind]; channel != nil {
		return channel.Append(ctx, jetoutbox.Event{Type: "happened", PartitionKey: c.Key, Payload: c.ID})
	}
	task := b.tasks[c.Kind]
	if c.Key != "" {
		task = task.With(jetoutbox.Ordered(c.Key))
	}
	return task.Schedule(ctx, c.ID, marker)
}

// recordUnique competes for one of this second's keys, so that old keys can expire during the run.
func (b *business) recordUnique(ctx context.Context) error {
	second := time.Now().Truncate(time.Second)
	c := call{b.nextID(), kindUnique, fmt.Sprintf("%d/%d", second.Unix(), b.random.IntN(uniqueKeysPerSecond))}
	err := b.tasks[kindUnique].With(jetoutbox.UniqueKey(c.Key)).Schedule(ctx, c.ID, marker)
	switch {
	case errors.Is(err, jetoutbox.ErrDuplicate):
		b.duplicates++
		return nil
	case err != nil:
		return err
	case time.Since(second) >= uniqueRetention:
		return errPlanned // after so long a fault, the key may rightly be free again
	}
	return b.insert(ctx, c)
}

func (b *business) insert(ctx context.Context, calls ...call) error {
	list, err := json.Marshal(calls)
	if err == nil {
		b.kept += int64(len(calls))
		_, err = b.txm.DB(ctx).ExecContext(ctx, "INSERT INTO business (calls) VALUES ('"+string(list)+"')")
	}
	return err
}
