package engine

import (
	"context"
	"time"
)

const (
	// noteLimit is short, as the connection could be the application's.
	noteLimit = lastWords
	noteRetry = 3 * time.Second
)

// noteLoop tells operators where we hold entries. An outage is reported by the other loops.
func (r *runner) noteLoop() {
	for sleep(r.hard, time.Hour, r.Store.NotesDue()) {
		for err := r.writeNotes(); err != nil && sleep(r.hard, noteRetry, nil); err = r.writeNotes() {
			r.Logger.Debug("jetoutbox: could not record where this process holds entries", "table", r.Table, "error", err)
		}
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
