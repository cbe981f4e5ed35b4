package engine

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/jetoutbox/outbox/internal/store"
	"github.com/jetoutbox/outbox/txctx"
)

// RecordUnique adds an entry unless its unique key is taken, under its name or an alias.
func (e *Engine) RecordUnique(ctx context.Context, tx *txctx.Tx, d *store.Draft, aliases []string, retention time.Duration) (recorded bool, err error) {
	err = e.enlist(ctx, tx, func(b *buffer) error {
		for _, alias := range aliases {
			if taken, err := e.Store.Taken(ctx, tx, store.UniqueKey{Name: alias, Key: d.UniqueKey}); err != nil || taken {
				return err
			}
		}
		if recorded, err = e.Store.Reserve(ctx, tx, store.UniqueKey{Name: d.Name, Key: d.UniqueKey}, retention); err != nil || !recorded {
			return err
		}
		return b.add(ctx, tx, d)
	})
	return recorded, err
}

// RecordGroups commits, in order, the groups of entries whose first has a free
// unique key or none, and returns how many. All have one name.
func (e *Engine) RecordGroups(ctx context.Context, name string, groups [][]*store.Draft, retention time.Duration) (recorded int, err error) {
	var keys []string
	for _, group := range groups {
		if key := group[0].UniqueKey; key != "" {
			keys = append(keys, key)
		}
	}
	record := func(ctx context.Context, tx *txctx.Tx) error {
		free, err := e.Store.ReserveAll(ctx, tx, name, keys, retention)
		if err != nil {
			return err
		}
		var drafts []*store.Draft
		recorded = 0
		for _, group := range groups {
			if key := group[0].UniqueKey; key == "" || free[key] {
				delete(free, key)
				drafts, recorded = append(drafts, group...), recorded+1
			}
		}
		return e.Record(ctx, tx, drafts...)
	}
	// Each repeat finds at least one more key taken.
	for range len(keys) + 1 {
		if err = e.Transact(ctx, record); !errors.Is(err, store.ErrContended) {
			break
		}
	}
	if err != nil {
		return 0, err
	}
	return recorded, nil
}

// Cancel removes the entry with a unique key under one of the names, unless a worker holds it.
func (e *Engine) Cancel(ctx context.Context, tx *txctx.Tx, names []string, key string) (cancelled bool, err error) {
	err = e.enlist(ctx, tx, func(b *buffer) error {
		own := b.find(names, key)
		if own != nil && !tx.Adopted() {
			if err := e.Store.Unreserve(ctx, tx, store.UniqueKey{Name: own.Name, Key: key}); err != nil {
				return err
			}
			cancelled, b.log = true, append(b.log, logged{cancels: own})
			return nil
		}
		for _, name := range names {
			var order int64
			if cancelled, order, err = e.Store.Cancel(ctx, tx, store.UniqueKey{Name: name, Key: key}); err != nil {
				return err
			} else if cancelled {
				b.log = append(b.log, logged{cancels: own, reopens: order})
				break
			}
		}
		return nil
	})
	return cancelled, err
}

// find returns the transaction's own live draft with a unique key.
func (b *buffer) find(names []string, key string) *store.Draft {
	for _, l := range slices.Backward(b.log) {
		switch {
		case l.cancels != nil && l.cancels.UniqueKey == key && slices.Contains(names, l.cancels.Name):
			return nil
		case l.draft != nil && l.draft.UniqueKey == key && slices.Contains(names, l.draft.Name):
			return l.draft
		}
	}
	return nil
}

// reopen lets the successors of cancelled entries start. If it fails, the sweep does.
func (b *buffer) reopen(ctx context.Context) {
	var keys []int64
	for _, l := range b.log {
		if l.reopens != 0 {
			keys = append(keys, l.reopens)
		}
	}
	if keys == nil {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, lastWords)
	defer cancel()
	if err := b.engine.Store.Reopen(ctx, keys); err == nil {
		b.engine.Wake()
	}
}
