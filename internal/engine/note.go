package engine

import (
	"time"

	"github.com/jetoutbox/outbox/internal/store"
)

// unnoted are entries, born leased, whose blocks the store has yet to note.
type unnoted struct {
	ids   []int64
	lease time.Duration
}

// noteBorn has the drafts noted in the background, as the application is waiting for its commit.
func (r *runner) noteBorn(drafts []*store.Draft, lease time.Duration) {
	for _, d := range drafts {
		if u := &r.unnoted; !r.stopped && !r.Store.Noted(d.ID.Seq, lease) {
			u.ids, u.lease = append(u.ids, d.ID.Seq), max(u.lease, lease)
			r.noteNow.raise()
		}
	}
}

func (r *runner) noteLoop() {
	for sleep(r.hard, time.Hour, r.noteNow) {
		r.mu.Lock()
		u := r.unnoted
		r.unnoted = unnoted{}
		r.mu.Unlock()
		ctx, cancel := r.statement(signLimit)
		r.Store.NoteBorn(ctx, u.ids, u.lease)
		cancel()
	}
}
