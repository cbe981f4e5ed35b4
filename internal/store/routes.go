package store

import (
	"cmp"
	"context"
	"math"
	"slices"
	"strings"

	jet "github.com/go-jet/jet/v2/mysql"

	"github.com/jetoutbox/outbox/dialects"
	"github.com/jetoutbox/outbox/internal/query"
	"github.com/jetoutbox/outbox/listener"
)

// routes returns ranges that together hold every entry that f selects, or none
// if no index would leave any other out.
func (s *Store) routes(ctx context.Context, f Filter, args *query.Args) (routes []route, err error) {
	if f.State == "" && f.Name+f.Queue+f.UniqueKey+f.OrderKey == "" {
		return nil, nil
	}
	names, err := s.namesFor(ctx, f)
	if err != nil {
		return nil, err
	}
	e := s.Entries
	byHash := func(index query.Index, column jet.ColumnInteger, hash func(name, key string) int64, key string) []route {
		hashes := []int64{hash("", key)}
		for _, name := range names {
			hashes = append(hashes, hash(name, key))
		}
		return []route{{index: index, where: column.IS_NOT_NULL().AND(args.In(column, hashes))}}
	}
	switch {
	case f.UniqueKey != "":
		return byHash(query.Keyed, e.UniqueHash, uniqueHash, f.UniqueKey), nil
	case f.OrderKey != "":
		return byHash(query.Ordered, e.OrderHash, orderHash, f.OrderKey), nil
	}
	now, err := s.DatabaseClock(ctx)
	named := s.named(names, args)
	for _, r := range s.stateRoutes(f.State, now, args) {
		r.where = r.where.AND(named)
		routes = append(routes, r)
	}
	return routes, err
}

// namesFor returns the names that the entries which f selects may have.
func (s *Store) namesFor(ctx context.Context, f Filter) ([]string, error) {
	if f.Name != "" || strings.HasPrefix(f.Queue, ChannelMark) {
		return []string{cmp.Or(f.Name, f.Queue)}, nil
	}
	names, err := s.names(ctx, f.Known)
	return slices.DeleteFunc(names, func(name string) bool {
		return f.Queue != "" && f.Known.of(name, f.Queue) != f.Queue
	}), err
}

func (s *Store) stateRoutes(state listener.State, now int64, args *query.Args) []route {
	until := func(t int64) []route {
		return []route{s.plain(t, args), s.onShelf(shelfParked), s.between(shelfDead+1, t, args), s.between(-t, -1, args)}
	}
	switch state {
	case listener.Dead:
		return []route{s.onShelf(shelfDead)}
	case listener.Delayed:
		return []route{s.between(now+1, math.MaxInt64, args)}
	case listener.Retrying:
		return []route{s.between(-math.MaxInt64, -now-1, args)}
	case listener.Due:
		return until(now)
	default:
		return append(until(math.MaxInt64), s.onShelf(shelfDead))
	}
}

// scan is a read of routes. It is one statement, as entries move between them.
type scan struct {
	routes    []route
	args      query.Args
	within    span
	limit     int
	backwards bool
}

// sample returns all ids on the routes, or else at least the limit, and how many are on timed ones.
func (s *Store) sample(ctx context.Context, sc scan) (ids []int64, timed int, err error) {
	e, args := s.Entries, slices.Clone(sc.args)
	var all query.All
	for i, r := range sc.routes {
		id := jet.IntegerExpression(e.ID)
		if r.columns == nil {
			id = id.ADD(query.Const(0)) // a sum keeps the planner off the primary key
		}
		all = append(all, query.Select{
			From: e.Table, Index: r.index, Columns: columns(e.ID, query.Const(int64(i))),
			Where:   jet.AND(id.LT_EQ(args.Int(sc.within.last)), id.GT(args.Int(sc.within.after)), r.where),
			OrderBy: r.order(sc.backwards), Limit: args.Int(int64(sc.limit)),
		})
	}
	var id, on int64
	// With its preamble, PostgreSQL does not guess that a range is large and read the table.
	err = s.read(ctx, nil, s.query(s.compile(all), func(row dialects.Scanner) error {
		err := row.Scan(&id, &on)
		if ids = append(ids, id); sc.routes[on].timed {
			timed++
		}
		return err
	}, args...))
	return ids, timed, err
}
