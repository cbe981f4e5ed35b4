package jetoutbox

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/jetoutbox/outbox/internal/engine"
	"github.com/jetoutbox/outbox/internal/store"
)

// DeadGroup is the dead letters of one name whose last errors have the same first line.
type DeadGroup struct {
	Name, Queue string
	// Error is that line, or "(no message)" if it is empty.
	Error string
	Count int64
	// First and Last are when the first and the last of them died.
	First, Last time.Time
}

// Filter selects the group's entries and no others.
func (g DeadGroup) Filter() Filter { return Filter{State: Dead, Name: g.Name, Error: g.Error} }

// DeadLetters groups the dead letters that f selects, and returns the f.Limit
// largest groups, by default 1,000.
func (o *Outbox) DeadLetters(ctx context.Context, f Filter) ([]DeadGroup, error) {
	if f.State = cmp.Or(f.State, Dead); f.State != Dead {
		return nil, invalidFilter(fmt.Errorf("dead letters are never %.40q; leave State unset", f.State))
	}
	limit := cmp.Or(f.Limit, defaultLimit)
	var groups []DeadGroup
	err := o.each(ctx, f, func(e *engine.Engine, filter store.Filter) error {
		found, err := e.Store.Groups(ctx, filter, limit)
		for _, g := range found {
			groups = append(groups, DeadGroup{g.Name, g.Queue, g.Error, g.Count, time.UnixMicro(g.First).UTC(), time.UnixMicro(g.Last).UTC()})
		}
		return err
	})
	slices.SortStableFunc(groups, func(a, b DeadGroup) int { return cmp.Compare(b.Count, a.Count) })
	return groups[:min(len(groups), max(limit, 0))], err
}

// BlockedKey is an ordering or partition key whose entries wait because the
// first is dead, retrying or delayed. Retry or discard that one to free the rest.
type BlockedKey struct {
	Key string
	// Entry blocks the key. It comes without its payload.
	Entry Entry
	// Waiting counts the entries behind it.
	Waiting int64
}

// BlockedKeys returns up to limit blocked keys, oldest blocking entry first.
// A limit of 0 means 1,000, and it is at most 10,000.
func (o *Outbox) BlockedKeys(ctx context.Context, limit int) ([]BlockedKey, error) {
	if err := inRange("the limit", limit, 0, maxFilterIDs); err != nil {
		return nil, invalidFilter(err)
	}
	limit = cmp.Or(limit, defaultLimit)
	var keys []BlockedKey
	err := o.each(ctx, Filter{}, func(e *engine.Engine, all store.Filter) error {
		var ids []store.ID
		waiting := map[store.ID]int64{}
		err := e.Store.Blockers(ctx, all.Known, func(b store.Blocker) bool {
			ids, waiting[b.ID] = append(ids, b.ID), b.Waiting
			return len(ids) < limit
		})
		if err != nil || len(ids) == 0 {
			return err
		}
		rows, err := e.Store.List(ctx, store.Filter{IDs: ids, OmitPayload: true, Known: all.Known}, limit)
		for _, row := range rows {
			keys = append(keys, BlockedKey{row.OrderKey, listedEntry(e, &row), waiting[row.ID]})
		}
		return err
	})
	slices.SortStableFunc(keys, func(a, b BlockedKey) int { return a.Entry.CreatedAt.Compare(b.Entry.CreatedAt) })
	return keys[:min(len(keys), limit)], err
}
