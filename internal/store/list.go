package store

import (
	"context"
	"slices"

	jet "github.com/go-jet/jet/v2/mysql"

	"github.com/jetoutbox/outbox/dialects"
	"github.com/jetoutbox/outbox/internal/query"
	"github.com/jetoutbox/outbox/listener"
)

// Listed is an entry as an operator sees it.
type Listed struct {
	Row
	State                    listener.State
	Queue, Holder, LastError string
}

// Count returns how many entries f selects.
func (s *Store) Count(ctx context.Context, f Filter) (n int64, err error) {
	var args query.Args
	table, where := s.whereAfter(f, &args)
	count := query.Select{From: table, Columns: columns(jet.COUNT(jet.STAR)), Where: where}
	err = s.Select(ctx, count, args, func(row dialects.Scanner) error { return row.Scan(&n) })
	return n, err
}

// List returns up to limit entries, in the order they were stored or [Filter.ByTime].
// It returns fewer only if there are no more.
func (s *Store) List(ctx context.Context, f Filter, limit int) (entries []Listed, err error) {
	if f.State == listener.Archived || len(f.IDs) > 0 || limit == 0 {
		return s.listAmong(ctx, f, nil, limit)
	}
	next, err := s.find(ctx, f, f.ByTime())
	// An entry that was found may be gone, or no longer match, when it is read.
	for wanted := limit; err == nil && wanted > 0; wanted = limit - len(entries) {
		found, err := next(ctx, wanted)
		if err != nil || len(found) == 0 {
			return entries, err
		}
		read, err := s.listAmong(ctx, f, seqsAt(found), wanted)
		if f.ByTime() {
			read = f.inPlace(read, found)
		}
		if entries = append(entries, read...); err != nil || len(found) < wanted {
			return entries, err
		}
	}
	return entries, err
}

func (f Filter) placeOf(l Listed) Cursor { return f.Place(l.ID.Seq, l.RunAt, l.State) }

// inPlace sorts entries by time. It drops those whose time has changed since
// they were found, as a next page that began there would skip others.
func (f Filter) inPlace(entries []Listed, found []Cursor) []Listed {
	entries = slices.DeleteFunc(entries, func(l Listed) bool {
		_, still := slices.BinarySearchFunc(found, f.placeOf(l), Cursor.compare)
		return !still
	})
	slices.SortFunc(entries, func(a, b Listed) int { return f.placeOf(a).compare(f.placeOf(b)) })
	return entries
}

// listAmong reads the entries that f selects, among ids if there are any.
func (s *Store) listAmong(ctx context.Context, f Filter, ids []int64, limit int) ([]Listed, error) {
	var args query.Args
	e, a := s.Entries, s.Archive
	list := query.Select{Index: query.Primary, Limit: args.Int(int64(limit)), OrderBy: orderBy(e.ID)}
	if list.From, list.Where = s.whereAfter(f, &args); len(ids) > 0 {
		list.Where = args.In(e.ID, ids).AND(opaque(list.Where))
	}
	list.Columns = columns(e.ID, e.Nonce, e.CreatedAt, e.RunAt, e.Attempts, s.stateOf(query.Now()), e.Holder,
		e.Name, e.Queue, e.OrderKey, e.UniqueKey, e.LastError, e.Errors, e.Meta, e.Payload)
	if f.State == listener.Archived {
		list.OrderBy = orderBy(a.ID)
		list.Columns = columns(a.ID, a.Nonce, a.CreatedAt, a.FinishedAt, a.Attempts, query.Const(0), query.Const(0),
			a.Name, a.Queue, a.OrderKey, a.UniqueKey, a.LastError, a.Errors, a.Meta, a.Payload)
	}
	if f.OmitPayload {
		list.Columns[len(list.Columns)-1] = jet.NULL
	}
	var entries []Listed
	held := map[int]int64{}
	err := s.Select(ctx, list, args, func(row dialects.Scanner) error {
		var l Listed
		var state int
		var holder int64
		var lastError []byte
		err := row.Scan(&l.ID.Seq, &l.ID.Nonce, &l.CreatedAt, &l.RunAt, &l.Attempts, &state, &holder,
			&l.Name, &l.Queue, &l.OrderKey, &l.UniqueKey, &lastError, &l.Errors, &l.Meta, &l.Payload)
		l.State, l.LastError = states()[state], string(lastError)
		if f.State == listener.Archived {
			l.State = f.State
		} else {
			l.Queue = f.Known.of(l.Name, l.Queue)
		}
		if l.State == listener.Running {
			held[len(entries)] = holder
		}
		entries = append(entries, l)
		return err
	})
	if err != nil || len(held) == 0 {
		return entries, err
	}
	names, err := s.holders(ctx)
	for i, holder := range held {
		entries[i].Holder = names[holder]
	}
	return entries, err
}
