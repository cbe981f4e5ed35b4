package jetoutbox

import (
	"context"
	"fmt"
	"strings"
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
	if err := o.checkOutside(ctx); err != nil {
		return fmt.Errorf("jetoutbox: %w", err)
	}
	for _, e := range o.allEngines() {
		if err := e.Store.SetPaused(ctx, queue, paused); err != nil {
			return fmt.Errorf("jetoutbox: %w", err)
		}
		e.Wake()
		e.Announced(ctx)
	}
	return nil
}
