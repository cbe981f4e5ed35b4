package jetoutbox

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jetoutbox/outbox/internal/ticks"
)

// Schedule says when a periodic task runs. [Periodic] reports an invalid one.
type Schedule struct {
	next ticks.Next
	err  error
}

// Every ticks at the multiples of d since 1970 UTC, so Every(time.Hour) is on the
// hour and a restart shifts nothing. d is a whole number of milliseconds.
func Every(d time.Duration) Schedule {
	err := inRange("the interval", d, time.Millisecond, maxDuration)
	if err == nil && d%time.Millisecond != 0 {
		err = fmt.Errorf("the interval %v is not a whole number of milliseconds", d)
	}
	return Schedule{ticks.Every(d), err}
}

// Cron ticks when the clocks of zone match expression: five fields (minute,
// hour, day of month, month, day of week), or a word such as "@daily".
//
// When the clocks change, a time that is skipped ticks at the change, and one
// that is repeated ticks the first time. An expression for all hours just goes on.
func Cron(expression string, zone *time.Location) Schedule {
	if err := checkText("the cron expression", expression, MaxKey); err != nil {
		return Schedule{err: err}
	}
	next, err := ticks.Cron(expression, zone)
	if err != nil {
		err = fmt.Errorf("the cron expression: %w", err)
	}
	return Schedule{next, err}
}

// PeriodicFunc handles one tick. tick is when it was due, the same on every attempt.
type PeriodicFunc = func(ctx context.Context, tick time.Time) error

// Periodic registers a task that is scheduled once for each tick, however many
// processes do the same, by the database's clock. Of the ticks that pass while
// no process works its queue, only the last is made up. A tick does not wait for
// the run of the one before.
//
// In all else it is an ordinary task, with a transaction, retries and dead
// letters, and its Schedule adds a run out of turn. Call Periodic before Run.
func Periodic(o *Outbox, name string, schedule Schedule, fn PeriodicFunc, opts ...TaskOption) (*Task[PeriodicFunc], error) {
	return declare[PeriodicFunc](o, name, opts, func(def *definition) error {
		if schedule.err != nil {
			return schedule.err
		}
		if schedule.next == nil {
			return errors.New("the Schedule is empty: use Every or Cron")
		}
		if err := def.handle(fn); err != nil {
			return err
		}
		o.periodics = append(o.periodics, periodic{newTask[PeriodicFunc](def, callOptions{}), schedule.next, o.main.Store.HostClock()})
		return nil
	})
}
