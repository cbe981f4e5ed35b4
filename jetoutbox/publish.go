package jetoutbox

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jetoutbox/outbox/internal/engine"
	"github.com/jetoutbox/outbox/txctx"
)

// publish is a channel's lane handler.
func (c *Channel) publish(ctx context.Context, r *engine.Run) error {
	o := c.outbox
	records, corrupt := recordsOf(r)
	if corrupt != nil {
		return corrupt
	}
	var run *Run
	if o.hasMiddleware() {
		run = &Run{Name: c.name, Queue: c.stored, Records: records, Entries: make([]Entry, len(records))}
		for i := range records {
			run.Entries[i] = o.runningEntry(r, i, c.stored, c.engine)
		}
	}
	err := o.invoke(ctx, r, run, false, func(ctx context.Context, _ *txctx.Tx) error {
		return tidy(c.config.Sink.Publish(ctx, records), len(records))
	})
	if named, ok := errors.AsType[BatchError](tidy(err, len(records))); ok {
		return engine.Named(named)
	}
	return tidy(err, len(records))
}

// tidy drops a BatchError's nil members, and the BatchError if it has no others.
func tidy(err error, size int) error {
	named, ok := errors.AsType[BatchError](err)
	if !ok {
		return err
	}
	failed := BatchError{}
	for i, cause := range named {
		switch {
		case cause == nil:
		case i < 0 || i >= size:
			return fmt.Errorf("the sink named record %d of a batch of %d: %s", i, size, cause.Error())
		default:
			failed[i] = cause
		}
	}
	_, bare := err.(BatchError) //nolint:errorlint // wrapped, it may be joined to a real failure
	switch {
	case len(failed) > 0:
		return failed
	case bare:
		return nil
	}
	return errors.New(err.Error())
}

// recordsOf decodes a batch. If some of it is corrupt, the rest goes round again.
func recordsOf(r *engine.Run) ([]Record, engine.Named) {
	records := make([]Record, r.Len())
	var corrupt engine.Named
	var meta metadata
	var decoded []byte
	for i := range records {
		row := r.Row(i)
		// Neighbours mostly have the same metadata, but must not share a map.
		if meta.Headers != nil || !bytes.Equal(row.Meta, decoded) {
			var err error
			if meta, err = decodeMetadata(row.Meta); err != nil {
				if corrupt == nil {
					corrupt = engine.Named{}
				}
				corrupt[i], decoded = err, nil
				continue
			}
			decoded = row.Meta
		}
		records[i] = Record{
			ID: row.ID.String(), Type: meta.Type, AggregateID: meta.AggregateID, PartitionKey: row.OrderKey, Headers: meta.Headers,
			Payload: row.Payload, CreatedAt: time.UnixMicro(row.CreatedAt).UTC(), Attempt: int(row.Attempts) + 1,
		}
	}
	for i := 0; corrupt != nil && i < len(records); i++ {
		if corrupt[i] == nil {
			corrupt[i] = Snooze(0)
		}
	}
	return records, corrupt
}
