package store

import (
	"context"
	"maps"
	"slices"

	jet "github.com/go-jet/jet/v2/mysql"

	"github.com/jetoutbox/outbox/internal/query"
)

// namesPage is how many index rows are read before skipping to the next name.
const namesPage = 50

// names returns, in order, the names that have entries. It adds the known ones,
// whose entries may be moving between the indexes.
func (s *Store) names(ctx context.Context, known Queues) ([]string, error) {
	names := slices.Collect(maps.Keys(known))
	for _, r := range s.everywhere() {
		if err := s.skipThroughNames(ctx, r, &names); err != nil {
			return nil, err
		}
	}
	slices.Sort(names)
	return slices.Compact(names), nil
}

func (s *Store) skipThroughNames(ctx context.Context, r route, names *[]string) error {
	e := s.Entries
	next := s.compile(query.Select{
		From: e.Table, Index: r.index, Columns: columns(e.Name), Where: r.where.AND(e.Name.GT(query.Text(query.Arg(0)))),
		OrderBy: orderBy(e.Name, r.key), Limit: query.Const(namesPage),
	})
	for last := ""; ; {
		var page []string
		if err := s.read(ctx, nil, s.query(next, collect(&page), last)); err != nil {
			return err
		}
		if *names = append(*names, slices.Compact(slices.Clone(page))...); len(page) < namesPage {
			return nil
		}
		last = page[namesPage-1]
	}
}

// named narrows an index that begins with the name to one range for each, unless they are too many.
func (s *Store) named(names []string, args *query.Args) jet.BoolExpression {
	if len(names) > s.traits.Rows {
		return jet.RawBool("TRUE")
	}
	return oneOf(s.Entries.Name, names, args)
}
