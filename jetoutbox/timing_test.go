package jetoutbox_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/jetoutbox/outbox/internal/fixture"
	"github.com/jetoutbox/outbox/internal/testdb"
	"github.com/jetoutbox/outbox/jetoutbox"
)

func TestShortDelaysNeedNoPollAndAreNeverEarly(t *testing.T) {
	everywhere(t, func(t *testing.T, d *testdb.Database) {
		app := fixture.New(t, d, noPoll())
		late := make(chan time.Duration, 10)
		task := jetoutbox.MustRegister(app.Outbox, "timed", func(_ context.Context, due time.Time) error { late <- time.Since(due); return nil })
		app.Start()
		for _, delay := range []time.Duration{time.Hour, 200 * time.Millisecond, 0, 5 * time.Millisecond, -time.Hour} {
			app.Commit(func(ctx context.Context) error {
				due := time.Now().Add(delay)
				assert.NoError(t, task.With(jetoutbox.Delay(delay)).Schedule(ctx, due))
				return task.With(jetoutbox.At(due.In(time.FixedZone("", 13*3600)))).Schedule(ctx, due)
			})
		}
		for _, lateness := range receiveN(t, late, 8) {
			assert.GreaterOrEqual(t, lateness, time.Duration(0))
		}
		app.AwaitCount(jetoutbox.Filter{}, 2)
	})
}

// inZone returns the database with a session time zone, where it has such a thing.
func inZone(d *testdb.Database, postgres, mysql string) *testdb.Database {
	zoned, separator := *d, "?"
	if strings.Contains(d.DSN, "?") {
		separator = "&"
	}
	switch d.Name {
	case testdb.Postgres:
		zoned.DSN += separator + "timezone=" + postgres
	case testdb.MySQL, testdb.MariaDB:
		zoned.DSN += separator + "loc=UTC&time_zone=%27" + mysql + "%27"
	}
	return &zoned
}

func TestLongDelaySurvivesARestartInAnotherZone(t *testing.T) {
	everywhere(t, func(t *testing.T, d *testdb.Database) {
		offset, advance := movableClock()
		east := fixture.New(t, inZone(d, "Pacific/Auckland", "%2B13:00"), jetoutbox.Config{})
		task, _ := echo(east, "echo")
		send(east, task.With(jetoutbox.Delay(time.Hour)), 1)
		send(east, task, 2)

		west := fixture.New(t, inZone(d, "America/Los_Angeles", "-08:00"), jetoutbox.Config{ClockOffset: offset})
		_, ran := echo(west, "echo")
		advance(55 * time.Minute)
		west.MustDrain()
		assert.Equal(t, []int{2}, pending(ran))
		assert.WithinDuration(t, time.Now().Add(time.Hour), west.Entries(jetoutbox.Filter{State: jetoutbox.Delayed})[0].RunAt, 2*time.Minute)
		advance(5 * time.Minute)
		west.MustDrain()
		assert.Equal(t, []int{1}, pending(ran))
	})
}

// The server's clock is moved, which to the outbox is the same as the application's being wrong.
func TestOnlyTheDatabasesClockCounts(t *testing.T) {
	t.Parallel()
	for _, target := range []string{testdb.Postgres, testdb.MySQL, testdb.MariaDB} {
		for _, skew := range []time.Duration{5 * time.Minute, -5 * time.Minute} {
			t.Run(fmt.Sprint(target, skew), func(t *testing.T) {
				t.Parallel()
				d := testdb.New(t, target, "exec", "parseTime=true")
				if target == testdb.Postgres {
					fixture.New(t, d, jetoutbox.Config{}).Exec(fmt.Sprintf(`CREATE FUNCTION statement_timestamp() RETURNS timestamptz STABLE
						LANGUAGE sql AS $$ SELECT pg_catalog.statement_timestamp() + interval '%v seconds' $$`, skew.Seconds()))
					d.DSN += "&search_path=public,pg_catalog"
				} else {
					d.DSN += fmt.Sprint("&timestamp=", time.Now().Add(skew).Unix())
				}
				app := fixture.New(t, d, jetoutbox.Config{})
				task, ran := echo(app, "echo")
				send(app, task.With(jetoutbox.Delay(2*time.Minute)), 1)
				send(app, task, 2)
				assert.Equal(t, jetoutbox.Summary{Succeeded: 1}, app.MustDrain())
				assert.Equal(t, []int{2}, pending(ran))
				assert.WithinDuration(t, time.Now().Add(skew+2*time.Minute), app.Entries(jetoutbox.Filter{})[0].RunAt, time.Minute)
			})
		}
	}
}
