package jetoutbox

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/jetoutbox/outbox/internal/engine"
	"github.com/jetoutbox/outbox/txctx"
)

// publish is a channel's lane handler.
func (c *Channel) publish(ctx context.Context, r *engine.Run) error {
	o := c.outbox
	records, corrupt := recordsOf(r)
	if corrupt != nil {
		return engine.Unsent{Named: corrupt}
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
	err = tidy(err, len(records))          // middleware may have wrapped or joined it
	if named, ok := err.(BatchError); ok { //nolint:errorlint // tidy leaves it bare
		return engine.Named(named)
	}
	return err
}

// tidy returns nil, a bare BatchError with only real failures, or an error for
// the whole batch. Records count as delivered only if every part of err says so.
func tidy(err error, size int) error {
	if _, ok := errors.AsType[BatchError](err); !ok {
		return err
	}
	failed := BatchError{}
	if !gather(err, failed) {
		return errors.New(err.Error())
	}
	for i, cause := range failed {
		if i < 0 || i >= size {
			return fmt.Errorf("the sink named record %d of a batch of %d: %s", i, size, cause.Error())
		}
	}
	if len(failed) == 0 {
		return nil
	}
	return failed
}

// gather merges the BatchErrors in err, and reports whether it has nothing else.
func gather(err error, failed BatchError) bool {
	switch e := err.(type) { //nolint:errorlint // it walks the tree itself
	case BatchError:
		for i, cause := range e {
			if cause != nil && failed[i] == nil {
				failed[i] = cause
			}
		}
		return true
	case interface{ Unwrap() error }:
		return gather(e.Unwrap(), failed)
	case interface{ Unwrap() []error }:
		return !slices.ContainsFunc(e.Unwrap(), func(part error) bool { return !gather(part, failed) })
	}
	return false
}

// recordsOf decodes a batch, and names the records that are corrupt.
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
	return records, corrupt
}
