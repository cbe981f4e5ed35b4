package dbkit

import (
	"time"

	"github.com/jetoutbox/outbox/internal/peek"
	"github.com/jetoutbox/outbox/jetoutbox"
)

// maxSteps ends a RunAll that never would.
const maxSteps = 1000

// Now returns the outbox's clock: the database's, which goes on ticking, plus
// what the test has added. It is not that of time.Now in your own code.
func (k *Kit) Now() time.Time {
	k.t.Helper()
	now, err := peek.Into(k.Outbox).Now(k.t.Context())
	k.must(err)
	return now
}

// Advance moves the clock on and runs nothing, as if every process were down.
func (k *Kit) Advance(d time.Duration) {
	k.t.Helper()
	if d < 0 {
		k.t.Fatalf("outboxtest: the clock cannot go back by %v", -d)
	}
	k.offset.Add(int64(d))
}

// RunDue runs what is due, and what that schedules for now.
func (k *Kit) RunDue() jetoutbox.Summary {
	k.t.Helper()
	summary, err := k.Drain(k.t.Context())
	k.must(err)
	return summary
}

// RunFor is [Kit.RunUntil] d from now.
func (k *Kit) RunFor(d time.Duration) jetoutbox.Summary {
	k.t.Helper()
	return k.RunUntil(k.Now().Add(d))
}

// RunUntil moves the clock to end, and stops on the way to run each delayed
// call, retry and periodic tick at its time.
func (k *Kit) RunUntil(end time.Time) (total jetoutbox.Summary) {
	k.t.Helper()
	for {
		began, next := k.step(&total)
		if !began.Before(end) {
			return total
		}
		k.moveTo(earliest(end, next, peek.Into(k.Outbox).NextTick(began)))
	}
}

// RunAll moves the clock for as long as an entry waits for its time, and so goes
// through whole retry ladders. Periodic tasks tick on the way, but do not keep it
// going. It fails the test after 1,000 moves.
func (k *Kit) RunAll() (total jetoutbox.Summary) {
	k.t.Helper()
	for range maxSteps {
		began, next := k.step(&total)
		if next.IsZero() {
			return total
		}
		k.moveTo(earliest(next, peek.Into(k.Outbox).NextTick(began)))
	}
	k.t.Fatalf("outboxtest: entries still wait after %d moves of the clock; for work that never ends, use RunFor:%s", maxSteps, describe(k.Entries(jetoutbox.Filter{})))
	return total
}

// step runs what is due. It returns when it began, and when the next entry is
// due, if one is. Those that were due already are stuck, whatever the clock does.
func (k *Kit) step(total *jetoutbox.Summary) (began, next time.Time) {
	k.t.Helper()
	began = k.Now()
	s := k.RunDue()
	total.Succeeded += s.Succeeded
	total.Failed += s.Failed
	total.Dead += s.Dead
	for _, e := range k.Entries(jetoutbox.Filter{}) {
		if e.State != jetoutbox.Dead && e.RunAt.After(began) {
			next = earliest(next, e.RunAt)
		}
	}
	return began, next
}

func (k *Kit) moveTo(t time.Time) {
	k.t.Helper()
	k.Advance(max(t.Sub(k.Now()), 0))
}

// earliest ignores zero times.
func earliest(times ...time.Time) (first time.Time) {
	for _, t := range times {
		if first.IsZero() || !t.IsZero() && t.Before(first) {
			first = t
		}
	}
	return first
}
