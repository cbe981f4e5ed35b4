package engine

import "context"

// Outage keeps the failures of one activity to a few lines of log, and paces its retries.
type Outage struct {
	Engine *Engine
	What   string
	state  trouble
}

// Note records a result. After an error it waits before returning, unless ctx has ended.
func (o *Outage) Note(ctx context.Context, err error) {
	if err == nil {
		o.state.clear(o.Engine.Logger, o.What)
	} else if ctx.Err() == nil {
		sleep(ctx, o.state.fail(o.Engine.Logger, o.What, err), nil)
	}
}
