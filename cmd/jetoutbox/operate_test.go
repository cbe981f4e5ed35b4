package main

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/creack/pty"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/jetoutbox/outbox/internal/fixture"
	"github.com/jetoutbox/outbox/internal/pinned"
	"github.com/jetoutbox/outbox/internal/testdb"
	"github.com/jetoutbox/outbox/jetoutbox"
)

func TestAnOperatorFindsAndReplaysDeadLetters(t *testing.T) {
	t.Parallel()
	testdb.Each(t, func(t *testing.T, d *testdb.Database) {
		app, sh := newTroubled(t, d), shellOn(t, d)
		app.schedule(3, "smtp is down\nsecond line")
		app.schedule(1, "no such user", jetoutbox.Ordered("ada"))
		app.schedule(2, "", jetoutbox.Ordered("ada"))
		app.schedule(1, "", jetoutbox.Delay(time.Hour))
		require.Equal(t, 4, app.MustDrain().Dead)

		stats := sh.ok("stats", "--top", "1")
		assert.Regexp(t, `default +2 +1 +0 +0 +4 +\w+ +1\n`, stats)
		assert.Regexp(t, `3 +mail +\w+ ago +smtp is down\n... and 1 more`, stats)
		assert.Regexp(t, `handler for\n.*\nmail +default +3\n`, stats)
		blocked := decoded[overview](sh, "stats").BlockedKeys
		require.Len(t, blocked, 1)
		assert.EqualValues(t, 2, blocked[0].Waiting)
		head := blocked[0].Entry.ID
		assert.Regexp(t, head+` +mail +dead +1 .* ada +no such user\n`, sh.ok("list", "--key", "ada"))
		assert.Regexp(t, `(?s)State +dead.*Arguments\n  \["no such user"\].*Attempt 1 failed at .*\n  no such user`, sh.ok("show", head))

		assert.Equal(t, "Retried 3 dead entries.\n", sh.ok("retry", "--error", "smtp is down"))
		assert.Equal(t, 1, app.count(jetoutbox.Dead))
		delayed := app.Entries(jetoutbox.Filter{State: jetoutbox.Delayed})[0].ID
		assert.Equal(t, map[string]int{"retried": 1}, decoded[map[string]int](sh, "retry", delayed, delayed))
		assert.Equal(t, "Discarded 1 entry.\n", sh.ok("discard", head, "--yes"))
		assert.Equal(t, jetoutbox.Summary{Succeeded: 3, Dead: 3}, app.MustDrain())

		assert.Contains(t, sh.fails(exitNotFound, "show", head), "no such entry")
		assert.Contains(t, sh.fails(exitNotFound, "retry", head), "1 of 1 IDs matched nothing")
	})
}

func TestAPauseHoldsUntilResume(t *testing.T) {
	t.Parallel()
	testdb.Each(t, func(t *testing.T, d *testdb.Database) {
		app, sh := newTroubled(t, d), shellOn(t, d)
		app.schedule(2, "")
		assert.Contains(t, sh.fails(exitNotFound, "pause", "default", "absent"), `"absent"; there are: default`)
		assert.Equal(t, "Paused default, later.\n", sh.ok("pause", "default", "later", "--force"))
		assert.Zero(t, app.MustDrain().Succeeded)
		assert.Contains(t, sh.ok("stats"), "default (paused)")
		assert.Contains(t, sh.ok("__complete", "resume", ""), "default\nlater\n")
		sh.ok("resume", "default")
		assert.Equal(t, 2, app.MustDrain().Succeeded)
	})
}

func TestChannelsWithTablesOfTheirOwnAreReached(t *testing.T) {
	t.Parallel()
	testdb.Each(t, func(t *testing.T, d *testdb.Database) {
		app, sh := newTroubled(t, d), shellOn(t, d)
		channel, err := jetoutbox.NewChannel(t.Context(), app.Outbox, "audit", jetoutbox.ChannelConfig{Table: "audit", AppendOnly: true})
		require.NoError(t, err)
		binary := []byte{0xff, 0, 1}
		app.schedule(2, "")
		app.Commit(func(ctx context.Context) error {
			return channel.Append(ctx, jetoutbox.Event{Payload: binary}, jetoutbox.Event{Payload: 2}, jetoutbox.Event{Payload: 3})
		})
		sh.write("f.yaml", "channels:\n  audit:\n    table: audit\n    sink:\n      type: webhook\n      secret: ${NOT_SET}\n")

		var got, want []string
		for _, entry := range app.Entries(jetoutbox.Filter{}) {
			want = append(want, entry.ID)
		}
		for args := []string{"list", "-c", "f.yaml", "--limit", "2"}; len(got) <= len(want); {
			p := decoded[page](sh, args...)
			for _, entry := range p.Entries {
				got = append(got, entry.ID)
			}
			if args = append(args[:5], "--after", p.Next); p.Next == "" {
				break
			}
		}
		assert.Len(t, got, 5)
		assert.Equal(t, want, got)
		assert.Equal(t, base64.StdEncoding.EncodeToString(binary), decoded[detailView](sh, "show", got[0], "-t", "jetoutbox,audit").PayloadBase64)
		assert.Equal(t, "Discarded 3 due entries.\n", sh.ok("discard", "--table", "audit", "--state", "due", "--yes"))
		assert.Equal(t, 2, app.count(""))
	})
}

func TestAListInOrderOfTimeContinuesFromItsCursor(t *testing.T) {
	t.Parallel()
	d := testdb.New(t, testdb.SQLite)
	app, sh := newTroubled(t, d), shellOn(t, d)
	app.schedule(2, "broken")
	app.MustDrain()
	app.schedule(2, "")
	var states []jetoutbox.State
	var p page
	for range 4 {
		p = decoded[page](sh, "list", "--name", "mail", "--limit", "1", "--after", p.Next+" ")
		states = append(states, p.Entries[0].State)
	}
	assert.Equal(t, []jetoutbox.State{jetoutbox.Due, jetoutbox.Due, jetoutbox.Dead, jetoutbox.Dead}, states)
	assert.Empty(t, p.Next)
	cut := sh.start("list", "--after", "jetoutbox/"+p.Entries[0].ID)
	cut.await("is not a cursor")
	cut.exits(exitUsage)
}

// atTerminal gives the commands a terminal to read from, and returns its keyboard.
func (s *shell) atTerminal(t *testing.T) *os.File {
	keyboard, terminal, err := pty.Open()
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, errors.Join(keyboard.Close(), terminal.Close())) })
	s.stdin = terminal
	return keyboard
}

func TestAQuestionIsAboutABoundedPartOfAHugeSet(t *testing.T) {
	t.Parallel()
	d := testdb.New(t, testdb.SQLite)
	app, sh := newTroubled(t, d), shellOn(t, d)
	app.schedule(1, "broken")
	app.MustDrain()
	app.Repeat(pinned.Max + 1)
	keyboard := sh.atTerminal(t)
	asking := sh.start("discard", "--all")
	asking.await(`Discard the first 50000 dead entries of 50002 `)
	_, err := keyboard.WriteString("n\n")
	require.NoError(t, err)
	asking.exits(exitFailure)
	assert.Equal(t, "Discarded 50002 dead entries.\n", sh.ok("discard", "--all", "--yes"))
}

func TestShowGivesAnEventsAggregateAndHeaders(t *testing.T) {
	t.Parallel()
	d := testdb.New(t, testdb.SQLite)
	app, sh := newTroubled(t, d), shellOn(t, d)
	events, err := jetoutbox.NewChannel(t.Context(), app.Outbox, "events", jetoutbox.ChannelConfig{AppendOnly: true})
	require.NoError(t, err)
	event := jetoutbox.Event{AggregateID: "order-1", Headers: map[string]string{"tenant": "7"}, Payload: 1}
	app.Commit(func(ctx context.Context) error { return events.Append(ctx, event) })
	id := app.Entries(jetoutbox.Filter{})[0].ID
	assert.Regexp(t, `(?s)Aggregate +order-1\n.*Header +tenant=7\n`, sh.ok("show", id))
	view := decoded[detailView](sh, "show", id)
	assert.Equal(t, event, jetoutbox.Event{AggregateID: view.AggregateID, Headers: view.Headers, Payload: 1})
}

func TestAChannelNamedWithoutItsMarkGetsAHint(t *testing.T) {
	t.Parallel()
	d := testdb.New(t, testdb.SQLite)
	appendNumbers(t, fixture.New(t, d, jetoutbox.Config{}), "orders", "", 1)
	sh := shellOn(t, d)
	for _, line := range []string{"list -q orders", "discard -q orders -s due --yes"} {
		p := sh.start(strings.Fields(line)...)
		p.await("write --queue @orders")
		p.exits(0)
	}
}

func TestANameThatCannotBeUsedIsABadArgument(t *testing.T) {
	t.Parallel()
	d := testdb.New(t, testdb.SQLite)
	newTroubled(t, d)
	sh := shellOn(t, d)
	assert.Contains(t, sh.fails(exitUsage, "pause", "two words", "--force"), "contains a space")
	assert.Contains(t, sh.fails(exitUsage, "list", "--name", "\xff"), "not valid UTF-8")
}

func TestNothingIsDiscardedByAccident(t *testing.T) {
	t.Parallel()
	d := testdb.New(t, testdb.SQLite)
	app, sh := newTroubled(t, d), shellOn(t, d)
	app.schedule(2, "broken")
	app.MustDrain()
	app.schedule(1, "")
	assert.Contains(t, sh.fails(exitUsage, "discard", "--yes"), "say which entries")
	assert.Contains(t, sh.fails(exitUsage, "discard", "--state", "dead", "--name", "", "--yes"), "--name is empty")
	assert.Contains(t, sh.fails(exitUsage, "discard", "--state", "dead", "", "--yes"), "not an entry id")
	assert.Contains(t, sh.fails(exitUsage, "discard", "--all", "--name", "mail", "--yes"), "leave it out")
	assert.Contains(t, sh.fails(exitUsage, "discard", "--all"), "would discard 2 dead entries: pass --yes")

	keyboard := sh.atTerminal(t)
	ask := func(answer string) *process {
		p := sh.start("discard", "--name", "mail")
		p.await(`Discard 2 dead entries\? `)
		_, err := keyboard.WriteString(answer)
		require.NoError(t, err)
		return p
	}
	ask("\n").exits(exitFailure)
	ask("").signal(os.Interrupt).exits(exitInterrupted)
	assert.Equal(t, 3, app.count(""))
	ask("y\n").exits(0)
	assert.Equal(t, []int{0, 1}, []int{app.count(jetoutbox.Dead), app.count(jetoutbox.Due)})

	app.schedule(2, "counted")
	app.MustDrain()
	asking := ask("")
	app.schedule(1, "died during the question")
	app.MustDrain()
	_, err := keyboard.WriteString("y\n")
	require.NoError(t, err)
	assert.Equal(t, "Discarded 2 dead entries.\n", asking.exits(0).stdout.String())
	assert.Len(t, app.Entries(jetoutbox.Filter{Error: "died during the question"}), 1)
}

func TestStoredTextCannotDriveTheTerminal(t *testing.T) {
	t.Parallel()
	const text = "a\x1b[2J\r\u009b\u202e\x7f\a\U000e0001é"
	d := testdb.New(t, testdb.SQLite)
	app, sh := newTroubled(t, d), shellOn(t, d)
	app.schedule(2, text, jetoutbox.Ordered(text))
	app.MustDrain()
	id := app.Entries(jetoutbox.Filter{State: jetoutbox.Dead})[0].ID
	for _, args := range [][]string{{"stats"}, {"list"}, {"show", id}} {
		plain, asJSON := sh.ok(args...), sh.ok(append(args, "--json")...)
		assert.Contains(t, plain, `a\x1b[2J\r\u009b`)
		assert.NotRegexp(t, `[^ -~\né…]`, plain+asJSON)
		assert.True(t, json.Valid([]byte(asJSON)))
	}
	assert.Equal(t, text, decoded[detailView](sh, "show", id).Key)
}

func TestALongRetryShowsProgress(t *testing.T) {
	t.Parallel()
	d := testdb.New(t, testdb.SQLite)
	app := newTroubled(t, d)
	app.schedule(2500, "", jetoutbox.Delay(time.Hour))
	p := shellOn(t, d).start("retry", "--state", "delayed").exits(0)
	assert.Regexp(t, `^Retried \d+ of 2500 \(\d+%\)\n`, p.stderr.String())
	assert.Equal(t, "Retried 2500 delayed entries.\n", p.stdout.String())
	assert.Equal(t, 2500, app.count(jetoutbox.Due))
}
