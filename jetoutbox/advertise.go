package jetoutbox

import (
	"context"
	"time"

	"github.com/jetoutbox/outbox/internal/engine"
	"github.com/jetoutbox/outbox/internal/store"
)

const (
	advertiseEvery = time.Minute
	// advertisedFor outlasts a refresh that fails, or is left to another process.
	advertisedFor  = 3 * advertiseEvery
	advertiseRetry = 10 * time.Second
)

// advertise records, until ctx ends, which names this process works, and in which queue.
func (o *Outbox) advertise(ctx context.Context, e *engine.Engine, queues []*engine.Queue) {
	if len(queues) == 0 {
		return
	}
	queueOf := store.Queues{}
	for _, q := range queues {
		for _, lane := range q.Lanes {
			queueOf[lane.Name] = q.Name
		}
	}
	for {
		attempt, cancel := context.WithTimeout(ctx, advertiseEvery)
		err := e.Store.Advertise(attempt, queueOf, advertisedFor)
		cancel()
		wait := advertiseEvery
		if err != nil && ctx.Err() == nil {
			// The workers report an outage, and only operators depend on this.
			o.config.Logger.DebugContext(ctx, "jetoutbox: could not record this process's handlers", "table", e.Table, "error", err)
			wait = advertiseRetry
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(wait):
		}
	}
}
