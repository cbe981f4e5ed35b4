package engine

import (
	"context"
	"time"
)

// sweepLoop does the chores that the polls show a need for: purging, and
// finishing what a process left undone between a commit and its follow-up.
func (r *runner) sweepLoop() {
	var parkedAt, orphansAt time.Time
	for sleep(r.hard, time.Hour, r.sweepNow) {
		r.mu.Lock()
		survey := r.probes.survey
		r.probes.survey.Expired = false
		r.mu.Unlock()
		if len(r.queues) > 0 {
			r.sign(r.hard) // entries that are born leased need no claim
		}
		// A pass rests for long enough to take a small share of the time.
		pass := func(at *time.Time, every time.Duration, step step) {
			if started := time.Now(); !started.Before(*at) {
				r.sweep(step)
				*at = time.Now().Add(max(every, probeShare*time.Since(started)))
			}
		}
		if survey.Parked {
			pass(&parkedAt, r.lease/3, r.parkedStep())
		}
		if survey.KeysInUse {
			pass(&orphansAt, 4*r.lease, r.orphanStep())
		}
		if survey.Expired {
			// For a second at most, so that the others get their turn.
			until := time.Now().Add(time.Second)
			r.sweep(func(ctx context.Context) (bool, error) {
				more, err := r.Store.Purge(ctx)
				return more && time.Now().Before(until), err
			})
		}
	}
}

// step does one bounded piece of a chore.
type step func(context.Context) (more bool, err error)

func (r *runner) sweep(s step) {
	for more := true; more && sleep(r.hard, pace, nil); {
		if r.housekeep(func(ctx context.Context) (err error) { more, err = s(ctx); return err }) > 0 {
			return
		}
	}
}

// sweepAll does every chore to its end, for a Drain.
func (r *runner) sweepAll(ctx context.Context) error {
	survey, err := r.Store.Probe(ctx, nil, 0, false)
	for _, chore := range []struct {
		needed bool
		step   step
	}{{survey.Parked, r.parkedStep()}, {survey.KeysInUse, r.orphanStep()}, {survey.Expired, r.Store.Purge}} {
		for more := chore.needed; more && err == nil; {
			more, err = chore.step(ctx)
		}
	}
	return err
}

func (r *runner) parkedStep() step {
	var after int64
	return func(ctx context.Context) (bool, error) {
		keys, more, err := r.Store.ParkedKeys(ctx, after)
		if err != nil || len(keys) == 0 {
			return false, err
		}
		after = keys[len(keys)-1]
		r.mu.Lock()
		defer r.mu.Unlock()
		for _, key := range keys {
			if r.strands[key] == nil && !r.stopping {
				r.lookAt(key)
			}
		}
		return more, nil
	}
}

func (r *runner) orphanStep() step {
	var after int64
	return func(ctx context.Context) (more bool, err error) {
		after, err = r.Store.RetainOrphans(ctx, after)
		return after != 0, err
	}
}
