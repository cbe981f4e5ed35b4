package store

import (
	"cmp"
	"context"
	"math"
	"slices"

	jet "github.com/go-jet/jet/v2/mysql"

	"github.com/jetoutbox/outbox/dialects"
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
	case listener.Dead:
		return f.Error != ""
	default:
		return f.State == "" && f.Name+f.Queue != ""
	}
}

// Place returns where an entry stands in f's list. Among others, the dead come last.
func (f Filter) Place(seq, runAt int64, state listener.State) Cursor {
	if f.State == "" && state == listener.Dead {
		return Cursor{maxTime, seq}
	}
	return Cursor{runAt, seq}
}

// listedAt is the time of [Filter.Place].
func (s *Store) listedAt(f Filter) jet.IntegerExpression {
	if f.State == "" {
		return ifElse(isDead(s.Entries.State), query.Const(maxTime), s.Entries.RunAt)
	}
	return s.Entries.RunAt
}

// find finds unfinished and dead entries, in order of time or else of id.
func (s *Store) find(ctx context.Context, f Filter, byTime bool) (finder, error) {
	first, last, now, err := s.extent(ctx)
	if err != nil {
		return nil, err
	}
	if !byTime {
		f.After.RunAt = 0
	}
	var candidates finder
	switch {
	case byTime:
		routes, after := s.byTime(f, now)
		if f.After.RunAt = min(f.After.RunAt, maxTime); f.After.Seq == 0 || f.After.RunAt <= after {
			f.After = Cursor{after, math.MaxInt64}
		}
		candidates, err = s.findByName(ctx, f, routes...)
	case len(f.IDs) > 0:
		return s.walk(f, false, everyID()), nil
	case f.State == listener.Running:
		blocks, err := s.heldBlocks(ctx, max(first, f.After.Seq), last)
		return s.walk(f, false, spansOf(blocks, math.MaxInt64)...), err
	case f.UniqueKey+f.OrderKey != "":
		candidates, err = s.findByKey(ctx, f)
	case f.State == listener.Dead:
		candidates, err = s.findByName(ctx, f, s.shelved(ShelfDead, 0))
	default:
		return s.walk(f, false, everyID()), nil
	}
	return s.sift(f, byTime, candidates, (last-first)/denseShare), err
}

// denseShare is the inverse of the share of the rows from which it is quicker to read all than to look each up.
const denseShare = 50

// sift keeps the candidates whose rows match. After too many misses it is quicker to read the table.
func (s *Store) sift(f Filter, byTime bool, candidates finder, misses int64) finder {
	var matches []Cursor
	var table finder
	more := true
	return func(ctx context.Context, limit int) ([]Cursor, error) {
		for ask := limit; more && table == nil && len(matches) < limit; ask *= 4 {
			ask = min(ask, s.traits.Rows)
			found, err := candidates(ctx, ask)
			if err != nil {
				return nil, err
			}
			if more = len(found) == ask; more {
				f.After = found[ask-1]
			}
			before := len(found)
			if found, err = s.matching(ctx, f, found); err != nil {
				return nil, err
			}
			matches = append(matches, found...)
			if misses -= int64(before - len(found)); more && misses < -int64(s.traits.Rows) {
				table = s.walk(f, byTime, everyID())
			}
		}
		found := slices.Clip(matches[:min(len(matches), limit)])
		if matches = matches[len(found):]; table == nil {
			return found, nil
		}
		rest, err := table(ctx, limit-len(found))
		return append(found, rest...), err
	}
}

func (s *Store) matching(ctx context.Context, f Filter, candidates []Cursor) ([]Cursor, error) {
	if len(candidates) == 0 {
		return nil, nil
	}
	e := s.Entries
	var args query.Args
	var ids []int64
	_, where := s.where(f, &args)
	check := query.Select{From: e.Table, Index: query.Primary, Columns: columns(e.ID), Where: args.In(e.ID, seqsAt(candidates)).AND(opaque(where))}
	err := s.read(ctx, nil, s.query(s.compile(check), collect(&ids), args...))
	slices.Sort(ids)
	return slices.DeleteFunc(candidates, func(c Cursor) bool { _, ok := slices.BinarySearch(ids, c.Seq); return !ok }), err
}

func everyID() span { return span{0, math.MaxInt64} }

// walk reads the rows in spans of the primary key. In order of time, each call reads its one span whole.
func (s *Store) walk(f Filter, byTime bool, spans ...span) finder {
	e := s.Entries
	return func(ctx context.Context, limit int) (found []Cursor, err error) {
		for len(spans) > 0 && len(found) < limit {
			var args query.Args
			_, where := s.where(f, &args)
			matches := query.Select{From: e.Table, Index: query.Primary, Limit: args.Int(int64(limit - len(found)))}
			if sp := spans[0]; byTime {
				due := s.listedAt(f).ADD(query.Const(0)) // a sum keeps the planner off the indexes
				matches.Columns, matches.OrderBy = columns(due, e.ID), orderBy(due, e.ID)
				matches.Where = opaque(where.AND(s.after(due, e.ID, args.Int(f.After.RunAt), args.Int(f.After.Seq))))
			} else {
				matches.Columns, matches.OrderBy = columns(query.Const(0), e.ID), orderBy(e.ID)
				matches.Where = s.within(span{max(sp.after, f.After.Seq), sp.last}, &args).AND(opaque(where))
			}
			if len(f.IDs) > 0 {
				matches.Where = matches.Where.AND(args.In(e.ID, seqsOf(f.IDs)))
			}
			err := s.Select(ctx, matches, args, func(row dialects.Scanner) error {
				err := row.Scan(&f.After.RunAt, &f.After.Seq)
				found = append(found, f.After)
				return err
			})
			if err != nil {
				return nil, err
			}
			if len(found) < limit {
				spans = spans[1:]
			}
		}
		return found, nil
	}
}
