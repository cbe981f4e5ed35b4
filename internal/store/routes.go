package store

import (
	"cmp"
	"context"
	"slices"
	"strings"

	jet "github.com/go-jet/jet/v2/mysql"

	"github.com/jetoutbox/outbox/internal/query"
	"github.com/jetoutbox/outbox/listener"
)

// namesPage is how many index rows are read before skipping to the next name.
const namesPage = 200

// route is a range of an index.
type route struct {
	index query.Index
	where func(*query.Args) jet.BoolExpression
}

// routes returns ranges that together hold every entry that f selects, and
// whether they are likely to leave any other out.
func (s *Store) routes(ctx context.Context, f Filter) (routes []route, narrow bool, err error) {
	e := s.Entries
	if strings.HasPrefix(f.Queue, ChannelMark) {
		f.Name = cmp.Or(f.Name, f.Queue)
	}
	names := []string{f.Name}
	keyed := f.UniqueKey != "" || f.OrderKey != ""
	if f.Name == "" && (keyed || f.State != listener.Dead) {
		if names, err = s.names(ctx, keyed); err != nil {
			return nil, false, err
		}
	}
	all := len(names)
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
		return byHash(query.Keyed, e.UniqueHash, uniqueHash, f.UniqueKey), true, nil
	case f.OrderKey != "":
		return byHash(query.Ordered, e.OrderHash, orderHash, f.OrderKey), true, nil
	}
	return s.stateRoutes(f, names), f.State != "" || f.Name != "" || len(names) < all, nil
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
	var others []route
	if f.State == "" || f.State == listener.Dead {
		others = append(others, aside(s.dead()))
	}
	if f.State == listener.Dead {
		return others
	}
	// An entry is parked only after a claim, so its time has come.
	if f.State != listener.Delayed && f.State != listener.Retrying {
		others = append(others, aside(s.parked()))
	}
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
	// Each is a read of its own, and entries move both ways between ready and the others.
	return slices.Concat(others, routes, others)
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
