package jetoutbox

import (
	"cmp"
	"context"
	"fmt"

	"github.com/jetoutbox/outbox/internal/engine"
)

// AttachTable makes List, Stats, Retry and the like cover the table of a channel
// that this process does not define. It is for tools: [NewChannel] attaches a
// channel's table by itself.
func (o *Outbox) AttachTable(ctx context.Context, table string) error {
	if _, err := o.engineFor(ctx, table); err != nil {
		return fmt.Errorf("jetoutbox: %w", err)
	}
	return nil
}

// engineFor attaches a table if need be. It holds no lock while it migrates: it
// may wait there for a transaction that is about to need the lock.
func (o *Outbox) engineFor(ctx context.Context, table string) (*engine.Engine, error) {
	o.mu.Lock()
	e := o.engines[table]
	o.mu.Unlock()
	if e != nil {
		return e, nil
	}
	e, err := o.newEngine(ctx, table)
	if err != nil {
		return nil, err
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	o.engines[table] = cmp.Or(o.engines[table], e)
	return o.engines[table], nil
}

// AttachChannelTables attaches every table that a channel of this outbox has
// been given, in any process whose SchemaMode is not none.
func (o *Outbox) AttachChannelTables(ctx context.Context) error {
	tables, err := o.main.Store.NotedTables(ctx)
	if err != nil {
		return fmt.Errorf("jetoutbox: %w", err)
	}
	for _, table := range tables {
		if err := o.AttachTable(ctx, table); err != nil {
			return err
		}
	}
	return nil
}
