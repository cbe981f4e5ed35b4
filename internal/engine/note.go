package engine

import (
	"context"
	"time"
)

const (
	// noteLimit is short, as the connection could be the application's.
	noteLimit     = lastWords
	noteRetry     = 2 * time.Second
	noteWarnEvery = 12
)

// noteLoop tells operators where we hold entries. It also looks unasked, for
// notes that a failure or another runner has left.
func (r *runner) noteLoop() {
	for failures := 0; sleep(r.hard, noteRetry, r.Store.NotesDue()); {
		err := r.writeNotes()
		if err == nil {
			failures = 0
			continue
		}
		// An outage is reported by the other loops.
		if failures++; failures%noteWarnEvery == 0 && r.database.current() == nil {
			r.Logger.Warn("jetoutbox: cannot write to the control table, so running entries may show as due", "table", r.Table, "error", err)
		}
		sleep(r.hard, noteRetry, nil)
	}
}

func (r *runner) writeNotes() error {
	if r.Pool.singleWriter() {
		return r.Store.WriteNotes(r.hard) // a wait is only ever for the lock
	}
	// A short Drain often ends during the write, and cancelling it would cost the connection.
	ctx, cancel := context.WithTimeout(r.base, noteLimit)
	defer cancel()
	return r.Store.WriteNotes(ctx)
}
