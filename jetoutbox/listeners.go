package jetoutbox

import (
	"context"
	"slices"

	"github.com/jetoutbox/outbox/internal/engine"
	"github.com/jetoutbox/outbox/internal/panics"
	"github.com/jetoutbox/outbox/internal/store"
	"github.com/jetoutbox/outbox/listener"
)

// connectListeners leaves out the hooks that nobody listens to, as they cost an Entry each.
func (o *Outbox) connectListeners(config *engine.Config) {
	all, table := o.config.Listeners, config.Table
	if slices.ContainsFunc(all, func(l listener.EntryListener) bool { return l.Scheduled != nil }) {
		config.Scheduled = func(ctx context.Context, d *store.Draft) {
			row, state := d.Row, Due
			if row.RunAt = max(d.CreatedAt+max(d.Delay, 0).Microseconds(), d.NotBefore); row.RunAt > d.CreatedAt {
				state = Delayed
			}
			entry := newEntry(&row, table, d.Queue, state)
			o.tell(func(l listener.EntryListener) {
				if l.Scheduled != nil {
					l.Scheduled(ctx, entry)
				}
			})
		}
	}
	if slices.ContainsFunc(all, func(l listener.EntryListener) bool { return l.Succeeded != nil || l.Failed != nil || l.Dead != nil }) {
		config.Settled = func(ctx context.Context, r engine.Report) {
			entry := newEntry(r.Row, table, r.Queue, [...]State{engine.Succeeded: "", engine.Failed: Retrying, engine.Dead: Dead}[r.Result])
			o.tell(func(l listener.EntryListener) {
				switch {
				case r.Result == engine.Succeeded && l.Succeeded != nil:
					l.Succeeded(ctx, entry)
				case r.Result == engine.Failed && l.Failed != nil:
					l.Failed(ctx, entry, r.Err)
				case r.Result == engine.Dead && l.Dead != nil:
					l.Dead(ctx, entry, r.Err)
				}
			})
		}
	}
}

func (o *Outbox) tell(call func(listener.EntryListener)) {
	for _, l := range o.config.Listeners {
		if err := panics.Catch(func() error { call(l); return nil }); err != nil {
			o.config.Logger.Error("jetoutbox: an entry listener panicked", "error", err)
		}
	}
}
