package main

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"strings"
)

// The systems' names.
const (
	ours         = "ours"
	riverTuned   = "river"
	riverDefault = "river-default"
	gueTuned     = "gue"
	watermillSQL = "watermill"
	usualLoop    = "loop"
	ackOnly      = "ack-only"
	none         = "none"
	noneOpen     = "none-open"
)

// contender is a system that can be measured.
type contender struct {
	name, title string
	dbs         []string
	open        func(context.Context, *trial) (system, error)
}

func contenders() []contender {
	all := []string{postgres, mysql, sqlite}
	return []contender{
		{ours, "jetoutbox", all, openOurs},
		{riverTuned, "River", []string{postgres, sqlite}, openRiver},
		{riverDefault, "River, defaults", []string{postgres, sqlite}, openRiver},
		{gueTuned, "gue", []string{postgres}, openGue},
		{watermillSQL, "Watermill", []string{postgres, mysql}, openWatermill},
		{usualLoop, "SKIP LOCKED loop", all, openLoop},
		{ackOnly, "Only acknowledging", all, openAckOnly},
		{none, "No outbox", all, openNone},
		{noneOpen, "No outbox, our Open", all, openNone},
	}
}

// system is a contender on one trial's database. Its handlers call [trial.handle].
type system interface {
	// commit runs one transaction.
	commit(context.Context, batch) error
	// work runs handlers until ctx ends.
	work(ctx context.Context) error
	// table holds a row for each stored entry.
	table() string
	// unfinished is a query that returns a row while any entry is unfinished. It
	// looks at the newest first, so it costs little until the answer is no.
	unfinished() string
}

// batch is what one transaction does.
type batch struct {
	// Its entries are numbered from first.
	first, n int
	// business is whether it inserts a business row.
	business bool
	// committing is called last before COMMIT.
	committing func()
}

// job is every system's payload.
type job struct {
	Seq int    `json:"n"`
	Pad string `json:"p"`
}

// Kind names the job for River.
func (job) Kind() string { return "job" }

// padding makes a job about size bytes of JSON that does not compress away.
func padding(size int) string {
	const rest = len(`{"n":123456,"p":""}`)
	var pad strings.Builder
	for pad.Len() < size {
		pad.WriteString(rand.Text())
	}
	return pad.String()[:max(size-rest, 0)]
}

func (t *trial) job(seq int) job { return job{seq, t.pad} }

func (t *trial) encode(seq int) []byte {
	data, _ := json.Marshal(t.job(seq)) // a number and a string cannot fail
	return data
}

// handleJSON is [trial.handle] for systems that leave decoding to the handler.
func (t *trial) handleJSON(data []byte, insert func(seq int) error) error {
	var j job
	if err := json.Unmarshal(data, &j); err != nil {
		return err
	}
	return t.handle(j, insert)
}
