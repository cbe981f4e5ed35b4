package engine

import (
	"context"
	"database/sql"
	"maps"
	"slices"
	"time"

	"github.com/jetoutbox/outbox/internal/store"
)

// renewLoop extends every lease of which a third has passed.
func (r *runner) renewLoop() {
	// Take the connection now, while the pool is likely to have one.
	wait := r.reserved(func(context.Context, *sql.Conn) error { return nil })
	for sleep(r.hard, min(wait, r.lease/6), nil) {
		var due []*item
		now := time.Now()
		r.mu.Lock()
		for _, it := range r.items {
			if !it.lost && it.deadline.Sub(now) < it.lane.queue.Lease*2/3 {
				due = append(due, it)
			}
		}
		if len(due) > 0 && r.Pool.singleWriter() {
			// The wait for the lock may outlast the others' leases too.
			due = slices.DeleteFunc(slices.Collect(maps.Values(r.items)), func(it *item) bool { return it.lost })
		}
		r.mu.Unlock()
		if wait = r.lease; len(due) > 0 {
			wait = r.reserved(func(ctx context.Context, conn *sql.Conn) error { return r.renew(ctx, conn, due) })
		}
	}
}

// reserved runs fn on the reserved connection, and returns when to come back at the latest.
func (r *runner) reserved(fn func(context.Context, *sql.Conn) error) time.Duration {
	ctx, cancel := r.statement(max(r.lease/3, time.Second))
	defer cancel()
	err := r.Pool.Reserved(ctx, func(conn *sql.Conn) error { return fn(ctx, conn) })
	if err == nil || r.hard.Err() != nil {
		return r.lease
	}
	return r.database.fail(r.Logger, "the database", err)
}

func (r *runner) renew(ctx context.Context, conn *sql.Conn, items []*item) error {
	byLease := map[time.Duration][]*item{}
	for _, it := range items {
		byLease[it.lane.queue.Lease] = append(byLease[it.lane.queue.Lease], it)
	}
	for lease, items := range byLease {
		started := time.Now()
		ids, err := r.Store.Renew(ctx, conn, heldOf(items), lease)
		if err != nil {
			return err
		}
		renewed, others := partition(items, ids)
		r.mu.Lock()
		for _, it := range renewed {
			it.deadline = started.Add(lease)
		}
		r.mu.Unlock()
		if len(others) > 0 {
			if _, err := r.findLost(ctx, conn, others, func(it *item) bool { return it.fenced }); err != nil {
				return err
			}
		}
	}
	return nil
}

func heldOf(items []*item) (held store.Held) {
	for _, it := range items {
		held.Add(it.ID.Seq, it.token)
	}
	return held
}

// findLost marks the items that no longer bear their token, but for those it is to spare.
func (r *runner) findLost(ctx context.Context, conn *sql.Conn, items []*item, spare func(*item) bool) (lost int, err error) {
	owned, err := r.Store.Owned(ctx, conn, heldOf(items))
	if err != nil {
		return 0, err
	}
	_, gone := partition(items, owned)
	r.mu.Lock()
	for _, it := range gone {
		if spare == nil || !spare(it) {
			r.lose(it)
			lost++
		}
	}
	r.mu.Unlock()
	if lost > 0 {
		r.Logger.Warn("jetoutbox: entries are no longer held here; any that are unfinished run elsewhere", "entries", lost)
	}
	return lost, nil
}
