// Package pinned fixes the entries that a filter selects, so that a discard
// takes only those that an operator was asked about.
package pinned

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/jetoutbox/outbox/internal/store"
	"github.com/jetoutbox/outbox/jetoutbox"
)

const (
	// Max is the most entries that one question is about. It bounds memory, and the time of a request.
	Max      = 50_000
	pageSize = 1000
)

type place struct {
	table string
	seq   int64
}

// IDs returns the ids of the first Max entries that f selects, and whether there are more.
// They are in the order stored, which no retry changes and which puts newcomers last.
func IDs(ctx context.Context, outbox *jetoutbox.Outbox, f jetoutbox.Filter) (ids []string, more bool, err error) {
	f.Limit, f.OmitPayload = pageSize, true
	places := map[string]place{}
	for full := true; full && !more; {
		page, err := outbox.List(ctx, f)
		if err != nil {
			return nil, false, err
		}
		for _, f.After = range page {
			id, err := store.ParseID(f.After.ID)
			if err != nil {
				return nil, false, err
			}
			if more = len(places) == Max; !more {
				places[f.After.ID] = place{f.After.Table, id.Seq}
			}
		}
		full = len(page) == pageSize
	}
	return slices.SortedFunc(maps.Keys(places), func(a, b string) int {
		return cmp.Or(cmp.Compare(places[a].table, places[b].table), cmp.Compare(places[a].seq, places[b].seq))
	}), more, nil
}

// Discard discards those of ids that f still selects, and returns how many.
func Discard(ctx context.Context, outbox *jetoutbox.Outbox, f jetoutbox.Filter, ids []string) (done int64, err error) {
	if progress := f.Progress; progress != nil {
		f.Progress = func(n int64) { progress(done + n) }
	}
	// The newest go first, as within a call: the oldest may be all that holds them back.
	for _, f.IDs = range slices.Backward(slices.Collect(slices.Chunk(ids, pageSize))) {
		n, err := outbox.Discard(ctx, f)
		if done += n; err != nil {
			return done, err
		}
	}
	return done, nil
}
