package poller

import (
	"context"
	"slices"

	"github.com/jetoutbox/outbox/internal/store"
	"github.com/jetoutbox/outbox/txctx"
)

func idsOf(entries []*store.Row) []string {
	ids := make([]string, len(entries))
	for i, entry := range entries {
		ids[i] = string(entry.Payload)
	}
	return ids
}

// lock is [engine.Link.Lock].
func (p *Poller[T]) lock(ctx context.Context, tx *txctx.Tx, entries []*store.Row) ([]*store.Row, error) {
	t := p.table
	if t.dialect.SingleWriter() {
		return nil, nil
	}
	ids := idsOf(entries)
	locked, err := t.having(ctx, tx, ids, t.state.taken, skipLocked())
	if err != nil || len(locked) == len(ids) {
		return nil, err
	}
	// The others are busy, unless they are no longer in progress.
	busy, err := t.having(ctx, tx, without(ids, locked), t.state.taken, nil)
	slices.Sort(busy)
	return slices.DeleteFunc(slices.Clone(entries), func(entry *store.Row) bool {
		_, found := slices.BinarySearch(busy, string(entry.Payload))
		return !found
	}), err
}

func without(ids, others []string) []string {
	slices.Sort(others)
	return slices.DeleteFunc(ids, func(id string) bool { _, found := slices.BinarySearch(others, id); return found })
}
