package ticks_test

import (
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/jetoutbox/outbox/internal/ticks"
)

func parse(t *testing.T, expression, zone string) ticks.Next {
	t.Helper()
	location, err := time.LoadLocation(zone)
	require.NoError(t, err)
	next, err := ticks.Cron(expression, location)
	require.NoError(t, err)
	return next
}

func at(t *testing.T, text string) time.Time {
	t.Helper()
	parsed, err := time.Parse(time.RFC3339, text)
	require.NoError(t, err)
	return parsed
}

func TestTicksAcrossClockChanges(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		expression, zone string
		times            []string
	}{
		"a skipped time runs at the change": {"30 2 * * *", "Europe/Berlin", []string{"2026-03-28T02:30:00+01:00", "2026-03-29T03:00:00+02:00", "2026-03-30T02:30:00+02:00"}},
		"a repeated time runs once":         {"30 2 * * *", "Europe/Berlin", []string{"2026-10-24T02:30:00+02:00", "2026-10-25T02:30:00+02:00", "2026-10-26T02:30:00+01:00"}},
		"hourly goes on through a repeat":   {"30 * * * *", "Europe/Berlin", []string{"2026-10-25T01:30:00+02:00", "2026-10-25T02:30:00+02:00", "2026-10-25T02:30:00+01:00", "2026-10-25T03:30:00+01:00"}},
		"hourly goes on through a skip":     {"30 * * * *", "Europe/Berlin", []string{"2026-03-29T01:30:00+01:00", "2026-03-29T03:30:00+02:00"}},
		"no midnight":                       {"@daily", "America/Sao_Paulo", []string{"2018-11-03T00:00:00-03:00", "2018-11-04T01:00:00-02:00", "2018-11-05T00:00:00-02:00"}},
		"leap days eight years apart":       {"0 0 29 2 *", "America/New_York", []string{"2096-02-29T00:00:00-05:00", "2104-02-29T00:00:00-05:00"}},
	} {
		next := parse(t, c.expression, c.zone)
		for i, want := range c.times[1:] {
			assert.Equal(t, want, next(at(t, c.times[i])).Format(time.RFC3339), name)
		}
	}
}

func TestDailyTicksOnceOnEveryDay(t *testing.T) {
	t.Parallel()
	for _, zone := range []string{"UTC", "Europe/Berlin", "America/New_York", "America/Santiago", "Australia/Lord_Howe", "Asia/Kolkata"} {
		for _, expression := range []string{"0 0 * * *", "30 1 * * *", "0 2 * * *", "15 2 * * *", "0 3 * * *", "30 23 * * *"} {
			next := parse(t, expression, zone)
			tick := next(at(t, "2039-12-01T00:00:00Z"))
			for day := time.Date(tick.Year(), tick.Month(), tick.Day(), 0, 0, 0, 0, time.UTC); day.Year() < 2042; day = day.AddDate(0, 0, 1) {
				require.Equal(t, day.Format(time.DateOnly), tick.Format(time.DateOnly), "%s in %s", expression, zone)
				tick = next(tick)
			}
		}
	}
}

func TestLatestIsTheLastTickOfAGap(t *testing.T) {
	t.Parallel()
	long, now := at(t, "1990-01-01T00:00:00Z"), at(t, "2026-06-10T12:34:56Z")
	assert.Equal(t, now, ticks.Every(time.Millisecond).Latest(long, now))
	monthly := parse(t, "@monthly", "UTC")
	assert.Equal(t, at(t, "2026-06-01T00:00:00Z"), monthly.Latest(long, now))
	assert.Zero(t, monthly.Latest(at(t, "2026-06-01T00:00:00Z"), now))
	assert.Zero(t, monthly.Latest(now, long))
}
