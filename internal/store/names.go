package store

import (
	"context"
	"maps"
	"slices"

	jet "github.com/go-jet/jet/v2/mysql"

	"github.com/jetoutbox/outbox/dialects"
	"github.com/jetoutbox/outbox/internal/query"
)

// storedNames has the names that have entries and, where an index tells, the queues that those were stored with.
type storedNames map[string][]string

// names is one statement, as entries move between the indexes.
func (s *Store) names(ctx context.Context) (storedNames, error) {
	e := s.Entries
	distinct := query.Distinct{Name: e.Name}
	for _, r := range s.everywhere() {
		distinct.In = append(distinct.In, query.Select{From: e.Table, Index: r.index, Where: r.where, OrderBy: orderBy(e.Name, r.key)})
	}
	if s.shelvesByQueue() {
		distinct.Then = e.Queue
	}
	names := storedNames{}
	err := s.read(ctx, nil, s.query(s.compile(distinct), func(row dialects.Scanner) error {
		var name, queue string
		err := row.Scan(&name, &queue)
		names[name] = append(names[name], queue)
		return err
	}))
	return names, err
}

// shelvesByQueue reports whether the queue follows the name in the index of shelves.
// That is of use only where the index has every entry.
func (s *Store) shelvesByQueue() bool { return !s.traits.Partial }

// among narrows the index of shelves to one range for each name, unless they are too many.
func (s *Store) among(stored storedNames, args *query.Args) jet.BoolExpression {
	e, ranges := s.Entries, []jet.BoolExpression{jet.RawBool("FALSE")}
	if len(stored) > s.traits.Rows {
		return jet.RawBool("TRUE")
	}
	if !s.shelvesByQueue() {
		return oneOf(e.Name, slices.Collect(maps.Keys(stored)), args)
	}
	for name, queues := range stored {
		ranges = append(ranges, e.Name.EQ(args.Text(name)).AND(oneOf(e.Queue, queues, args)))
	}
	return jet.OR(ranges...)
}
