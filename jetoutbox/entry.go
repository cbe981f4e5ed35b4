package jetoutbox

import (
	"context"
	"time"

	"github.com/jetoutbox/outbox/internal/engine"
	"github.com/jetoutbox/outbox/internal/store"
	"github.com/jetoutbox/outbox/listener"
)

// Entry is a recorded call of a task, or an event of a channel.
type Entry = listener.Entry

// State is where an entry is in its life.
type State = listener.State

// The states; see [listener.State].
const (
	Due      = listener.Due
	Delayed  = listener.Delayed
	Running  = listener.Running
	Retrying = listener.Retrying
	Dead     = listener.Dead
	Archived = listener.Archived
)

type entryKey struct{}

// handlerContext puts off building the Entry until somebody asks for it.
type handlerContext struct {
	context.Context
	def *definition
	run *engine.Run
}

func (c *handlerContext) Value(key any) any {
	if key == (entryKey{}) {
		return c
	}
	return c.Context.Value(key)
}

// EntryFrom returns the entry that a task's handler is running.
func EntryFrom(ctx context.Context) (Entry, bool) {
	c, ok := ctx.Value(entryKey{}).(*handlerContext)
	if !ok {
		return Entry{}, false
	}
	o := c.def.outbox
	return o.runningEntry(c.run, 0, c.def.queue, o.main), true
}

func (o *Outbox) runningEntry(r *engine.Run, i int, queue string, e *engine.Engine) Entry {
	entry := newEntry(r.Row(i), e.Table, queue, Running)
	entry.Attempt++
	entry.Holder, entry.Recovered = o.config.Instance, r.Recovered(i)
	return entry
}

func newEntry(row *store.Row, table, queue string, state State) Entry {
	meta, _ := decodeMetadata(row.Meta) // a corrupt entry must still be shown
	entry := Entry{
		ID: row.ID.String(), Name: row.Name, Queue: queue, Table: table, State: state,
		Type: meta.Type, AggregateID: meta.AggregateID, Headers: meta.Headers,
		Attempt: int(row.Attempts), OrderKey: row.OrderKey, UniqueKey: row.UniqueKey,
		Payload: row.Payload, Values: meta.Values, Errors: store.History(row.Errors),
		CreatedAt: time.UnixMicro(row.CreatedAt).UTC(), RunAt: time.UnixMicro(row.RunAt).UTC(),
	}
	if n := len(entry.Errors); n > 0 {
		entry.LastError = entry.Errors[n-1].Error
	}
	return entry
}
