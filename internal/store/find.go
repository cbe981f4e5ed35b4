package store

import (
	"cmp"
	"context"
	"math"
	"slices"
	"strconv"
	"strings"

	jet "github.com/go-jet/jet/v2/mysql"

	"github.com/jetoutbox/outbox/dialects"
	"github.com/jetoutbox/outbox/internal/query"
	"github.com/jetoutbox/outbox/listener"
)

// A page is in id order, and no index but the primary key gives that order.
// Walking it is quick when many entries match, and the workers' indexes are
// quick when few do. Statistics cannot be trusted to say which, so find tries.
const (
	// nearRows is how many rows find walks before it turns to the indexes.
	nearRows = 4000
	// fewRows is the most rows that it reads through one index, to be sorted.
	fewRows = 40_000
	// namesPage is how many index rows are read before skipping to the next name.
	namesPage = 200
)

// route is a range of an index.
type route struct {
	index query.Index
	where func(*query.Args) jet.BoolExpression
}

// find returns the ids of the first limit unfinished or dead entries that f selects.
func (s *Store) find(ctx context.Context, f Filter, limit int) ([]int64, error) {
	id := s.Entries.ID
	rest := route{query.Primary, func(args *query.Args) jet.BoolExpression { return id.GT(args.Int(f.After)) }}
	if len(f.IDs) > 0 {
		return s.follow(ctx, rest, f, limit)
	}
	edge, more, err := s.beyond(ctx, rest, nearRows)
	if err != nil {
		return nil, err
	}
	if !more {
		return s.follow(ctx, rest, f, limit)
	}
	near := route{query.Primary, func(args *query.Args) jet.BoolExpression { return id.LT_EQ(args.Int(edge)) }}
	ids, err := s.follow(ctx, near, f, limit)
	if err != nil || len(ids) == limit {
		return ids, err
	}
	f.After = edge
	routes, err := s.routes(ctx, f)
	if err != nil {
		return nil, err
	}
	for _, r := range routes {
		if _, many, err := s.beyond(ctx, r, fewRows); err != nil {
			return nil, err
		} else if many {
			if f.State == listener.Dead || f.State == listener.Delayed || f.State == "" && f.Name != "" {
				// Most on these routes match, so walk from the first of them.
				if f.After, err = s.before(ctx, routes, f.After); err != nil {
					return nil, err
				}
			}
			routes = []route{rest}
			break
		}
	}
	wanted := limit - len(ids)
	for _, r := range routes {
		found, err := s.follow(ctx, r, f, wanted)
		if err != nil {
			return nil, err
		}
		ids = append(ids, found...)
	}
	slices.Sort(ids)
	ids = slices.Compact(ids) // an entry may have moved from one route to another
	return ids[:min(len(ids), limit)], nil
}

// beyond reports whether r has more than n rows and, on the primary key, the id of the next.
func (s *Store) beyond(ctx context.Context, r route, n int) (id int64, more bool, err error) {
	e := s.Entries
	var args query.Args
	next := query.Select{From: e.Table, Index: r.index, Columns: columns(query.Const(0)), Where: r.where(&args), Limit: query.Const(1)}
	switch r.index {
	case query.Primary:
		next.Columns, next.OrderBy = columns(e.ID), orderBy(e.ID)
	case query.Ordered, query.Keyed:
		// These are mostly NULL, and MySQL would read all of one that covers the query.
		next.Columns = columns(e.Nonce)
	}
	err = s.read(ctx, nil, s.query(query.Extend(s.sql, next, "OFFSET "+strconv.Itoa(n)), func(row dialects.Scanner) error {
		more = true
		return row.Scan(&id)
	}, args...))
	return id, more, err
}

// before returns the id just before the lowest on the routes above after. It reads only indexes.
func (s *Store) before(ctx context.Context, routes []route, after int64) (int64, error) {
	id := s.Entries.ID.ADD(query.Const(0)) // a sum keeps the planner off the primary key
	var lowest []int64
	for _, r := range routes {
		var args query.Args
		first := query.Select{
			From: s.Entries.Table, Index: r.index, Where: r.where(&args).AND(id.GT(args.Int(after))),
			Columns: columns(jet.COALESCE(jet.MIN(id), query.Const(math.MaxInt64))),
		}
		if err := s.read(ctx, nil, s.query(s.compile(first), collect(&lowest), args...)); err != nil {
			return 0, err
		}
	}
	return slices.Min(lowest) - 1, nil
}

// follow returns the lowest ids on r that f selects.
func (s *Store) follow(ctx context.Context, r route, f Filter, limit int) (ids []int64, err error) {
	e := s.Entries
	var args query.Args
	_, where := s.where(f, &args)
	list := query.Select{From: e.Table, Index: r.index, Columns: columns(e.ID), Limit: args.Int(int64(limit))}
	switch {
	case r.index != query.Primary:
		list.Where, list.OrderBy = r.where(&args).AND(opaque(where)), orderBy(e.ID.ADD(query.Const(0)))
		// With its preamble, PostgreSQL does not guess that the range is large and read the table.
		err = s.read(ctx, nil, s.query(s.compile(list), collect(&ids), args...))
		return ids, err
	case len(f.IDs) > 0:
		list.Where, list.OrderBy = where, orderBy(e.ID)
	default:
		list.Where, list.OrderBy = jet.AND(r.where(&args), e.ID.GT(args.Int(f.After)), opaque(where)), orderBy(e.ID)
	}
	err = s.Select(ctx, list, args, collect(&ids))
	return ids, err
}

// opaque hides a condition from the planner, which would pick an index for it.
func opaque(condition jet.BoolExpression) jet.BoolExpression {
	return jet.BoolExp(jet.COALESCE(condition, jet.RawBool("FALSE")))
}

// routes returns ranges that together hold every entry that f selects.
func (s *Store) routes(ctx context.Context, f Filter) ([]route, error) {
	e := s.Entries
	if strings.HasPrefix(f.Queue, ChannelMark) {
		f.Name = cmp.Or(f.Name, f.Queue)
	}
	names := []string{f.Name}
	keyed := f.UniqueKey != "" || f.OrderKey != ""
	if f.Name == "" {
		var err error
		if names, err = s.names(ctx, keyed); err != nil {
			return nil, err
		}
	}
	if f.Name == "" && f.Queue != "" {
		names = slices.DeleteFunc(names, func(name string) bool { return strings.HasPrefix(name, ChannelMark) })
	}
	byHash := func(index query.Index, column jet.ColumnInteger, hash func(name, key string) int64, key string) []route {
		hashes := []int64{hash("", key)}
		for _, name := range names {
			hashes = append(hashes, hash(name, key))
		}
		return []route{{index, func(args *query.Args) jet.BoolExpression { return column.IS_NOT_NULL().AND(args.In(column, hashes)) }}}
	}
	switch {
	case f.UniqueKey != "":
		return byHash(query.Keyed, e.UniqueHash, uniqueHash, f.UniqueKey), nil
	case f.OrderKey != "":
		return byHash(query.Ordered, e.OrderHash, orderHash, f.OrderKey), nil
	}
	return s.stateRoutes(f, names), nil
}

func (s *Store) stateRoutes(f Filter, readyNames []string) (routes []route) {
	e := s.Entries
	aside := func(state jet.BoolExpression) route {
		return route{query.Aside, func(args *query.Args) jet.BoolExpression {
			if f.Name == "" {
				return state
			}
			return state.AND(e.Name.EQ(args.Text(f.Name)))
		}}
	}
	if f.State == "" || f.State == listener.Dead {
		routes = append(routes, aside(s.dead()))
	}
	if f.State == listener.Dead {
		return routes
	}
	routes = append(routes, aside(s.parked()))
	for chunk := range slices.Chunk(readyNames, s.traits.Rows) {
		routes = append(routes, route{query.Ready, func(args *query.Args) jet.BoolExpression {
			named := s.ready().AND(oneOf(e.Name, chunk, args))
			switch f.State {
			case listener.Due, listener.Running:
				return named.AND(e.RunAt.LT_EQ(query.Now()))
			case listener.Delayed, listener.Retrying:
				return named.AND(e.RunAt.GT(query.Now()))
			default:
				return named
			}
		}})
	}
	return routes
}

// dead and parked repeat the condition of the partial index, for SQLite to see.
func (s *Store) dead() jet.BoolExpression {
	return s.Entries.State.NOT_EQ(query.Const(stateReady)).AND(s.Entries.State.EQ(query.Const(stateDead)))
}

func (s *Store) parked() jet.BoolExpression {
	return s.Entries.State.NOT_EQ(query.Const(stateReady)).AND(s.Entries.State.GT(query.Const(stateReady)))
}

// names returns the names of ready entries, and with aside those of all others.
func (s *Store) names(ctx context.Context, aside bool) ([]string, error) {
	names, err := s.skipThroughNames(ctx, query.Ready, s.ready())
	if err != nil || !aside {
		return names, err
	}
	dead, err := s.skipThroughNames(ctx, query.Aside, s.dead())
	if err != nil {
		return nil, err
	}
	e := s.Entries
	parked := query.Select{From: e.Table, Index: query.Aside, Columns: columns(e.Name), Where: s.parked(), GroupBy: []jet.GroupByClause{e.State, e.Name}}
	err = s.Select(ctx, parked, nil, collect(&names))
	return slices.Compact(slices.Sorted(slices.Values(append(names, dead...)))), err
}

func (s *Store) skipThroughNames(ctx context.Context, index query.Index, state jet.BoolExpression) (names []string, err error) {
	e := s.Entries
	next := query.Select{
		From: e.Table, Index: index, Columns: columns(e.Name), Where: state.AND(e.Name.GT(query.Text(query.Arg(0)))),
		OrderBy: orderBy(e.Name), Limit: query.Const(namesPage),
	}
	for last := ""; ; last = names[len(names)-1] {
		var page []string
		err := s.Select(ctx, next, query.Args{last}, collect(&page))
		full := len(page) == namesPage
		if names = append(names, slices.Compact(page)...); err != nil || !full {
			return names, err
		}
	}
}
