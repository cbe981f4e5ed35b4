package jetoutbox

import (
	"context"
	"strings"

	"github.com/jetoutbox/outbox/internal/engine"
	"github.com/jetoutbox/outbox/internal/store"
)

// Pause stops all processes, within one poll, from starting entries of a queue,
// or of a channel given as "@" and its name. Handlers that are running finish,
// and scheduling goes on. A pause lasts until Resume, across restarts.
func (o *Outbox) Pause(ctx context.Context, queue string) error { return o.setPaused(ctx, queue, true) }

// Resume ends a pause.
func (o *Outbox) Resume(ctx context.Context, queue string) error {
	return o.setPaused(ctx, queue, false)
}

func (o *Outbox) setPaused(ctx context.Context, queue string, paused bool) error {
	if err := checkName("queue", strings.TrimPrefix(queue, channelMark)); err != nil {
		return invalidFilter(err)
	}
	return o.each(ctx, Filter{}, func(e *engine.Engine, _ store.Filter) error {
		if err := o.checkOutside(ctx); err != nil {
			return err
		}
		if err := e.Store.SetPaused(ctx, queue, paused); err != nil {
			return err
		}
		e.Wake()
		e.Announced(ctx)
		return nil
	})
}
