// Package pinned fixes the entries that a filter selects, so that a discard
// takes only those that an operator was asked about.
package pinned

import (
	"context"
	"slices"

	"github.com/jetoutbox/outbox/jetoutbox"
)

const pageSize = 1000

// IDs returns the ids of all entries that f selects, in the order of List.
func IDs(ctx context.Context, outbox *jetoutbox.Outbox, f jetoutbox.Filter) (ids []string, err error) {
	f.Limit, f.OmitPayload = pageSize, true
	for {
		page, err := outbox.List(ctx, f)
		for _, entry := range page {
			ids, f.After = append(ids, entry.ID), entry
		}
		if err != nil || len(page) < pageSize {
			return ids, err
		}
	}
}

// Discard discards those of ids that f still selects, and returns how many.
func Discard(ctx context.Context, outbox *jetoutbox.Outbox, f jetoutbox.Filter, ids []string) (done int64, err error) {
	if progress := f.Progress; progress != nil {
		f.Progress = func(n int64) { progress(done + n) }
	}
	for f.IDs = range slices.Chunk(ids, pageSize) {
		n, err := outbox.Discard(ctx, f)
		if done += n; err != nil {
			return done, err
		}
	}
	return done, nil
}
