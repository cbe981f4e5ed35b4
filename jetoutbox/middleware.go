package jetoutbox

import "context"

// Middleware wraps a run. It calls next, at most once, and returns its error or
// another. A handler's panic reaches it as an error.
type Middleware func(ctx context.Context, run *Run, next func(context.Context) error) error

// Run is one call of a task's handler or of a channel's sink.
type Run struct {
	// Name is the task's or the channel's.
	Name string
	// Queue is the task's queue, or "@" and the channel's name.
	Queue string
	// Entries has one entry for a task, and one for each record for a channel.
	Entries []Entry
	// Records is nil for a task. Middleware may change a record's headers.
	Records []Record
}

func (o *Outbox) hasMiddleware() bool { return len(o.config.Middleware)+len(o.config.TxMiddleware) > 0 }

func chain(ctx context.Context, list []Middleware, run *Run, last func(context.Context) error) error {
	if len(list) == 0 {
		return last(ctx)
	}
	return list[0](ctx, run, func(ctx context.Context) error { return chain(ctx, list[1:], run, last) })
}
