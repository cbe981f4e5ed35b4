// Package ticks works out when a periodic task is due.
package ticks

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/robfig/cron/v3"
)

// Next returns the first tick after t.
type Next func(t time.Time) time.Time

// Latest returns the last tick in (after, upTo], or zero. It searches back from
// upTo, so that a long gap is not walked tick by tick.
func (next Next) Latest(after, upTo time.Time) (latest time.Time) {
	for back := time.Millisecond; back > 0 && back < upTo.Sub(after); back *= 2 {
		if from := upTo.Add(-back); !next(from).After(upTo) {
			after = from
			break
		}
	}
	for t := next(after); !t.After(upTo); t = next(t) {
		latest = t
	}
	return latest
}

// Every ticks at the multiples of d since 1970, on which all processes agree.
func Every(d time.Duration) Next {
	step := d.Microseconds()
	return func(t time.Time) time.Time { return time.UnixMicro((t.UnixMicro()/step + 1) * step).UTC() }
}

// Cron ticks when the clocks of zone match a five-field expression.
func Cron(expression string, zone *time.Location) (Next, error) {
	expression = strings.TrimSpace(expression)
	switch {
	case zone == nil:
		return nil, errors.New("the time zone is nil: pass time.UTC or one from time.LoadLocation")
	case strings.Contains(expression, "TZ="):
		return nil, errors.New("pass the time zone as an argument, not in the expression")
	}
	parsed, err := cron.ParseStandard(expression)
	if err != nil {
		return nil, err
	}
	spec, ok := parsed.(*cron.SpecSchedule)
	if !ok {
		return nil, errors.New("for an interval, use Every")
	}
	// The library skips and repeats times as the clocks change, so it sees only UTC.
	spec.Location = time.UTC
	// These five years have every date, 29 February too.
	if spec.Next(time.Date(2000, time.January, 1, 0, 0, 0, 0, time.UTC)).IsZero() {
		return nil, fmt.Errorf("no date or time matches %q", expression)
	}
	const allHours = 1<<24 - 1
	return calendar{spec, zone, spec.Hour&allHours != allHours}.next, nil
}

type calendar struct {
	spec *cron.SpecSchedule
	zone *time.Location
	// fixed is set if the expression names hours. Each of its times then ticks
	// once, whatever the clocks do. Otherwise it follows them.
	fixed bool
}

// next goes through the zone's periods of constant offset until one has a tick.
func (c calendar) next(t time.Time) time.Time {
	for period := t.In(c.zone); ; {
		offset := offsetAt(period)
		start, end := period.ZoneBounds()
		if !end.IsZero() && !end.After(period) { // as the time package says on a leap year's last day
			end = period.Add(time.Hour)
		}
		tick := c.match(t.UTC().Add(offset)).Add(-offset).In(c.zone)
		if end.IsZero() || tick.Before(end) {
			if repeated := offsetAt(start.Add(-time.Second)) - offset; !c.fixed || start.IsZero() || tick.Sub(start) >= repeated {
				return tick
			}
			t = tick
			continue
		}
		if skipped := offsetAt(end) - offset; c.fixed && tick.Sub(end) < skipped {
			return end
		}
		period, t = end, end.Add(-time.Nanosecond)
	}
}

// match returns the next matching reading of the clock. The library looks five
// years ahead, and leap days can be eight apart.
func (c calendar) match(reading time.Time) time.Time {
	for ; ; reading = reading.AddDate(4, 0, 0) {
		if next := c.spec.Next(reading); !next.IsZero() {
			return next
		}
	}
}

func offsetAt(t time.Time) time.Duration {
	_, seconds := t.Zone()
	return time.Duration(seconds) * time.Second
}
