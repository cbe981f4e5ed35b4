package engine

import (
	"context"
	"slices"
	"time"

	"github.com/jetoutbox/outbox/internal/store"
)

const (
	// probeGap is the least time between probes.
	probeGap = 40 * time.Millisecond
	// probeShare is the inverse of the share of time that full probes may take.
	// They pass every deleted row that an old snapshot keeps from being vacuumed.
	probeShare = 20
	// probeMargin is how far back the probes in between look.
	probeMargin = time.Second
)

// probes schedules the polls.
type probes struct {
	// at is when the next is due, earliest when one may come, and fullAt when one
	// may start from the beginning again.
	at, earliest, fullAt time.Time
	// survey is the last, and surveyedAt when it arrived.
	survey     store.Survey
	surveyedAt time.Time
	// asked: the next probe was asked for, rather than being the regular poll.
	asked bool
	// futile counts probes that showed due rows which could not be claimed.
	futile int
}

// clock estimates the database's.
func (p *probes) clock() int64 {
	if p.surveyedAt.IsZero() {
		return 0
	}
	return p.survey.Now + time.Since(p.surveyedAt).Microseconds()
}

func (p *probes) by(t time.Time) {
	if t.Before(p.at) {
		p.at = t
	}
}

func (p *probes) soon() {
	p.asked = true
	p.by(p.earliest)
}

// pollInterval is never more than a lease, so that a crash is repaired in about one.
func (r *runner) pollInterval() time.Duration { return min(r.Poll, r.lease) }

// probe learns what is due, what will be, and what is paused.
func (r *runner) probe(ctx context.Context) error {
	started := time.Now()
	r.mu.Lock()
	p := &r.probes
	full, asked := r.draining || !started.Before(p.fullAt), p.asked
	wasIdle := len(r.items) == 0 && r.running == 0 && r.recorded()
	regular := started.Sub(p.surveyedAt) >= r.pollInterval()
	var from int64
	if !full {
		from = p.survey.Now - probeMargin.Microseconds()
	}
	// A request that comes in from here on is for the probe after this one.
	p.at, p.earliest, p.asked = started.Add(r.pollInterval()), started.Add(probeGap), false
	r.mu.Unlock()

	survey, err := r.Store.Probe(ctx, r.names, from, regular)

	r.mu.Lock()
	defer r.mu.Unlock()
	if err != nil {
		p.at = started
		return err
	}
	now := time.Now()
	took := now.Sub(started)
	p.survey, p.surveyedAt = survey, now
	p.earliest = now.Add(min(max(probeGap, 4*took), r.pollInterval()))
	if p.at = now.Add(r.pollInterval()); p.asked {
		p.by(p.earliest)
	}
	if full {
		p.fullAt = now.Add(min(probeShare*took, time.Minute))
	} else {
		p.by(p.fullAt)
	}
	if due := r.apply(survey, now, asked); due {
		p.futile++
	} else if p.futile = 0; r.draining && wasIdle {
		r.end(errDrained)
		r.stopping = true
	}
	r.sweepNow.raise()
	return nil
}

// apply acts on a survey, and reports whether it showed work for us.
func (r *runner) apply(survey store.Survey, now time.Time, asked bool) (due bool) {
	for _, q := range r.queues {
		paused := slices.Contains(survey.Paused, q.Name)
		if paused && !q.paused {
			q.releaseWaiting()
		}
		q.paused = paused
		for _, l := range q.lanes {
			l.nextAt = time.Time{}
			switch runAt, ok := survey.Next[l.Name]; {
			case !ok || !q.open():
			case runAt <= survey.Now:
				due, l.probed = true, true
				l.markDue(runAt, !asked)
			default:
				const day = 24 * 60 * 60 * 1e6 // a wait of centuries would overflow
				l.nextAt, l.nextRunAt = now.Add(time.Duration(min(runAt-survey.Now, day))*time.Microsecond), runAt
			}
		}
	}
	return due
}
