// Package pinned fixes the entries that a filter selects, so that a discard
// takes only those that an operator was asked about.
package pinned

import (
	"context"
	"slices"

	"github.com/jetoutbox/outbox/jetoutbox"
)

const (
	// Max is the most entries that one question is about. It bounds memory, and the time of a request.
	Max      = 50_000
	pageSize = 1000
)

// IDs returns the ids of the first Max entries that f selects, in the order of List, and whether there are more.
func IDs(ctx context.Context, outbox *jetoutbox.Outbox, f jetoutbox.Filter) (ids []string, more bool, err error) {
	f.Limit, f.OmitPayload = pageSize, true
	for len(ids) <= Max {
		page, err := outbox.List(ctx, f)
		for _, entry := range page {
			ids, f.After = append(ids, entry.ID), entry
		}
		if err != nil {
			return nil, false, err
		}
		if len(page) < pageSize {
			break
		}
	}
	return ids[:min(len(ids), Max)], len(ids) > Max, nil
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
