package jetoutbox

import (
	"context"
	"errors"
	"fmt"

	"github.com/jetoutbox/outbox/internal/store"
	"github.com/jetoutbox/outbox/txctx"
)

// Append records events in the context's transaction: all of them or, on an error, none.
func (c *Channel) Append(ctx context.Context, events ...Event) error {
	tx, err := c.outbox.txFromContext(ctx)
	if err != nil {
		return c.error(err)
	}
	return c.AppendTx(ctx, tx, events...)
}

// AppendTx is [Channel.Append] in tx.
func (c *Channel) AppendTx(ctx context.Context, tx *txctx.Tx, events ...Event) error {
	values, err := c.outbox.capture(ctx)
	if err = errors.Join(c.outbox.checkTx(tx), err); err != nil {
		return c.error(err)
	}
	drafts := make([]*store.Draft, len(events))
	for i, event := range events {
		if drafts[i], err = c.draft(event, values); err != nil {
			return c.error(fmt.Errorf("event %d: %w", i, err))
		}
	}
	if err := c.engine.Record(ctx, tx, drafts...); err != nil {
		return c.error(err)
	}
	return nil
}

func (c *Channel) draft(event Event, values map[string]string) (d *store.Draft, err error) {
	d = &store.Draft{Queue: c.stored}
	d.Name, d.OrderKey = c.stored, event.PartitionKey
	if event.PartitionKey != "" {
		if err := checkText("the partition key", event.PartitionKey, MaxKey); err != nil {
			return nil, err
		}
	}
	if d.Meta, err = (metadata{event.Type, event.AggregateID, event.Headers, values}).encode(); err != nil {
		return nil, err
	}
	d.Payload, err = encodePayload(event.Payload)
	return d, err
}
