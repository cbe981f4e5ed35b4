package jetoutbox

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/jetoutbox/outbox/internal/ticks"
	"github.com/jetoutbox/outbox/txctx"
)

// tickTimeout gives up on a stalled connection.
const tickTimeout = 30 * time.Second

type periodic struct {
	task *Task[PeriodicFunc]
	next ticks.Next
	// registered is by the host's clock. A task that is new to the database counts from then.
	registered int64
}

// ticking returns the periodic tasks that this process works. Were others to
// fire them too, ticks would pile up while the workers are down.
func (o *Outbox) ticking() []periodic {
	o.mu.Lock()
	defer o.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(o.periodics), func(p periodic) bool { return !o.works(p.task.def) })
}

func (o *Outbox) now(ctx context.Context) (time.Time, error) {
	now, err := o.main.Store.DatabaseClock(ctx)
	return time.UnixMicro(now).UTC(), err
}

func (o *Outbox) nextTick(after time.Time) (first time.Time) {
	for _, p := range o.ticking() {
		if tick := p.next(after); first.IsZero() || tick.Before(first) {
			first = tick
		}
	}
	return first
}

// fire schedules the tick that is due, if there is one. It returns when to look
// again, by the host's clock.
func (o *Outbox) fire(ctx context.Context, p periodic) (again int64, err error) {
	s, name := o.main.Store, p.task.Name()
	now, err := s.DatabaseClock(ctx)
	if err != nil {
		return 0, err
	}
	host := s.HostClock()
	last, err := s.LastTick(ctx, name, now-max(host-p.registered, 0))
	if err != nil {
		return 0, err
	}
	if tick := p.next.Latest(time.UnixMicro(last), time.UnixMicro(now)); !tick.IsZero() {
		err = o.txm.RunTx(txctx.Detach(ctx), func(ctx context.Context, tx *txctx.Tx) error {
			if ours, err := s.TakeTick(ctx, tx, name, tick.UnixMicro()); err != nil || !ours {
				return err
			}
			// In UTC, as JSON keeps no zone's name.
			return p.task.Schedule(ctx, tick.UTC())
		}, txctx.Isolation(sql.LevelReadCommitted))
	}
	return host + p.next(time.UnixMicro(now)).UnixMicro() - now, err
}

// fireAll schedules the ticks that are due, for a Drain.
func (o *Outbox) fireAll(ctx context.Context) (err error) {
	for _, p := range o.ticking() {
		if _, failure := o.fire(ctx, p); failure != nil {
			err = errors.Join(err, fmt.Errorf("periodic task %s: %w", p.task.Name(), failure))
		}
	}
	return err
}

// tickLoop fires periodic tasks until ctx ends, one at a time so as to use one
// connection. Between ticks it reads only the host's clock, which a suspended
// machine or a ClockOffset can move past any timer.
func (o *Outbox) tickLoop(ctx context.Context) {
	all, clock := o.ticking(), o.main.Store.HostClock
	again := make([]int64, len(all))
	var loggedAt time.Time
	for before := clock(); len(all) > 0; {
		now := clock()
		if now < before {
			clear(again) // the clock was set back
		}
		before = now
		for i, p := range all {
			if again[i] > now {
				continue
			}
			bounded, cancel := context.WithTimeout(ctx, tickTimeout)
			var err error
			again[i], err = o.fire(bounded, p)
			cancel()
			if err == nil || ctx.Err() != nil {
				continue
			}
			again[i] = clock() + time.Second.Microseconds()
			if time.Since(loggedAt) >= time.Minute {
				loggedAt = time.Now()
				o.config.Logger.Warn("jetoutbox: scheduling a periodic task failed; will keep trying", "name", p.task.Name(), "error", err)
			}
		}
		wait := min(slices.Min(again)-clock(), time.Second.Microseconds())
		select {
		case <-ctx.Done():
			return
		case <-time.After(time.Duration(max(wait, 0)) * time.Microsecond):
		}
	}
}
