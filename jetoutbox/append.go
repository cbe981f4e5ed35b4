package jetoutbox

import (
	"bytes"
	"context"
	"encoding/json"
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

func encodePayload(payload any) ([]byte, error) {
	var raw []byte
	switch p := payload.(type) {
	case []byte:
		raw = p
	case json.RawMessage:
		raw = p
	default:
		data, err := json.Marshal(payload)
		if err != nil {
			return nil, fmt.Errorf("the payload: %w", err)
		}
		// This escape is written only in place of bytes that are not UTF-8.
		if replaced := []byte(`\ufffd`); bytes.Contains(data, replaced) && bytes.Contains(bytes.ReplaceAll(data, []byte(`\\`), nil), replaced) {
			return nil, errors.New("the payload has a string that is not valid UTF-8, which JSON would change; use []byte")
		}
		return data, checkPayload("the payload", data)
	}
	if err := checkPayload("the payload", raw); err != nil {
		return nil, err
	}
	return append([]byte{}, raw...), nil // the caller may reuse its slice before the commit
}
