package store

import (
	"cmp"
	"context"
	"math"

	"github.com/jetoutbox/outbox/internal/query"
	"github.com/jetoutbox/outbox/listener"
)

// Cursor is a place in an order by due time and then id. In an order by id alone, RunAt is 0.
type Cursor struct{ RunAt, Seq int64 }

func (c Cursor) compare(other Cursor) int {
	return cmp.Or(cmp.Compare(c.RunAt, other.RunAt), cmp.Compare(c.Seq, other.Seq))
}

func (r *Row) cursor() Cursor { return Cursor{r.RunAt, r.ID.Seq} }

// finder returns the next limit entries that a filter selects, or fewer if there are no more.
type finder func(ctx context.Context, limit int) ([]Cursor, error)

// ByTime reports whether List goes by due time. It takes the order that an
// index has, so that a page costs the same whatever else is in the table.
func (f Filter) ByTime() bool {
	if f.OrderKey+f.UniqueKey != "" || len(f.IDs) > 0 {
		return false
	}
	switch f.State {
	case listener.Due, listener.Delayed, listener.Retrying:
		return true
	default:
		return f.State == "" && f.Name+f.Queue != ""
	}
}

// findByID finds unfinished and dead entries in the order they were stored.
func (s *Store) findByID(ctx context.Context, f Filter) (finder, error) {
	f.After.RunAt = 0
	everything := []span{{0, math.MaxInt64}}
	switch {
	case len(f.IDs) > 0:
		return s.walk(f, everything), nil
	case f.State == listener.Running:
		first, last, _, err := s.extent(ctx)
		if err != nil {
			return nil, err
		}
		blocks, err := s.heldBlocks(ctx, max(first, f.After.Seq), last)
		return s.walk(f, spansOf(blocks, math.MaxInt64)), err
	case f.UniqueKey != "":
		return s.mergeByUniqueKey(ctx, f)
	case f.OrderKey != "":
		return s.mergeByOrderKey(ctx, f)
	case f.State == listener.Dead:
		return s.mergeByName(ctx, f, s.shelved(shelfDead, 0))
	default:
		return s.walk(f, everything), nil
	}
}

func (s *Store) findByTime(ctx context.Context, f Filter) (finder, error) {
	now, err := s.DatabaseClock(ctx)
	if err != nil {
		return nil, err
	}
	routes, after := s.byTime(f.State, now)
	if f.After.RunAt = min(f.After.RunAt, maxTime); f.After.Seq == 0 || f.After.RunAt <= after {
		f.After = Cursor{after, math.MaxInt64}
	}
	return s.mergeByName(ctx, f, routes...)
}

// walk reads the rows in spans of the primary key.
func (s *Store) walk(f Filter, spans []span) finder {
	e := s.Entries
	return func(ctx context.Context, limit int) (found []Cursor, err error) {
		for len(spans) > 0 && len(found) < limit {
			var args query.Args
			within := s.within(span{max(spans[0].after, f.After.Seq), spans[0].last}, &args)
			if len(f.IDs) > 0 {
				within = within.AND(args.In(e.ID, seqsOf(f.IDs)))
			}
			_, where := s.where(f, &args)
			matches := query.Select{
				From: e.Table, Index: query.Primary, Columns: columns(e.ID), Where: within.AND(opaque(where)),
				OrderBy: orderBy(e.ID), Limit: args.Int(int64(limit - len(found))),
			}
			var ids []int64
			if err := s.Select(ctx, matches, args, collect(&ids)); err != nil {
				return nil, err
			}
			for _, f.After.Seq = range ids {
				found = append(found, f.After)
			}
			if len(found) < limit {
				spans = spans[1:]
			}
		}
		return found, nil
	}
}
