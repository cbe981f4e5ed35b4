package jetoutbox

import (
	"context"
	"fmt"
)

// AttachTable makes List, Stats, Retry and the like cover the table of a channel
// that this process does not define. It is for tools: [NewChannel] attaches a
// channel's table by itself.
func (o *Outbox) AttachTable(ctx context.Context, table string) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.engines[table] != nil {
		return nil
	}
	e, err := o.newEngine(ctx, table)
	if err != nil {
		return fmt.Errorf("jetoutbox: %w", err)
	}
	o.engines[table] = e
	return nil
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
