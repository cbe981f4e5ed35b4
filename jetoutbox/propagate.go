package jetoutbox

import (
	"context"
	"fmt"
)

// Propagator carries something, such as a tenant or a trace, from the context of
// Schedule to that of the handler. A channel's events keep the values too, in
// [Entry.Values], but a batch has no one context to restore.
type Propagator interface {
	// Capture adds to values, under names of its own. An error refuses the call.
	Capture(ctx context.Context, values map[string]string) error
	// Restore returns the handler's context. An error fails the attempt.
	Restore(ctx context.Context, values map[string]string) (context.Context, error)
}

func (o *Outbox) capture(ctx context.Context) (map[string]string, error) {
	if len(o.config.Propagators) == 0 {
		return nil, nil
	}
	values := map[string]string{}
	for _, p := range o.config.Propagators {
		if err := p.Capture(ctx, values); err != nil {
			return nil, fmt.Errorf("capturing the context: %w", err)
		}
	}
	return values, nil
}

func (o *Outbox) restore(ctx context.Context, values map[string]string) (_ context.Context, err error) {
	for _, p := range o.config.Propagators {
		if ctx, err = p.Restore(ctx, values); err != nil {
			return nil, fmt.Errorf("restoring the context: %w", err)
		}
	}
	return ctx, nil
}
