package store

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/jetoutbox/outbox/dialects"
	"github.com/jetoutbox/outbox/internal/query"
)

// namesPage is how many index rows are read before skipping to the next name.
const namesPage = 50

// names returns, in order, the names that are worked or have entries.
func (s *Store) names(ctx context.Context) ([]string, error) {
	worked, err := s.workedQueues(ctx)
	names := slices.Collect(maps.Keys(worked))
	for _, r := range s.everywhere() {
		if err == nil {
			err = s.skipThroughNames(ctx, r, &names)
		}
	}
	slices.Sort(names)
	return slices.Compact(names), err
}

func (s *Store) skipThroughNames(ctx context.Context, r route, names *[]string) error {
	e := s.Entries
	next := s.compile(query.Select{
		From: e.Table, Index: r.index, Columns: columns(e.Name), Where: r.where.AND(e.Name.GT(query.Text(query.Arg(0)))),
		OrderBy: r.order(false), Limit: query.Const(namesPage),
	})
	for last := ""; ; {
		var page []string
		if err := s.read(ctx, nil, s.query(next, collect(&page), last)); err != nil {
			return err
		}
		if *names = append(*names, page...); len(page) < namesPage {
			return nil
		}
		last = page[namesPage-1]
	}
}

// queuesOf returns the queue of each name that has entries. Workers go by the
// name alone, so once a task has moved, its older entries wait and pause with
// the new queue. The stored one counts only for a name that nobody works.
func (s *Store) queuesOf(ctx context.Context, names []string) (map[string]string, error) {
	queues, err := s.workedQueues(ctx)
	if err != nil {
		return nil, err
	}
	e := s.Entries
	names = slices.Compact(slices.Sorted(slices.Values(names)))
	// The second time is for entries that have moved meanwhile.
	for _, r := range slices.Repeat(s.everywhere(), 2) {
		names = slices.DeleteFunc(names, func(name string) bool { return queues[name] != "" })
		for chunk := range slices.Chunk(names, s.traits.Branches) {
			first := query.Each{Select: query.Select{
				From: e.Table, Index: r.index, Columns: columns(e.Name, e.Queue),
				Where: r.where.AND(e.Name.EQ(query.Text(query.PerRow(0)))), OrderBy: r.order(false), Limit: query.Const(1),
			}}
			if err := s.read(ctx, nil, s.query(s.compile(first), pairsInto(queues), chunk)); err != nil {
				return nil, err
			}
		}
	}
	return queues, nil
}

// pairsInto returns a row callback that maps the first column to the second.
func pairsInto(pairs map[string]string) func(dialects.Scanner) error {
	return func(row dialects.Scanner) error {
		var key, value string
		err := row.Scan(&key, &value)
		pairs[key] = value
		return err
	}
}

// namesIn returns the names of a queue.
func (s *Store) namesIn(ctx context.Context, queue string, among []string) (names []string, err error) {
	if strings.HasPrefix(queue, ChannelMark) {
		if among == nil || slices.Contains(among, queue) {
			names = append(names, queue)
		}
		return names, nil
	}
	if among == nil {
		if among, err = s.names(ctx); err != nil {
			return nil, err
		}
	}
	queues, err := s.queuesOf(ctx, among)
	return slices.DeleteFunc(among, func(name string) bool { return queues[name] != queue }), err
}

// fillQueues sets the queue of each item whose name still has entries.
func fillQueues[T any](ctx context.Context, s *Store, items []T, fields func(*T) (name string, queue *string)) error {
	if len(items) == 0 {
		return nil
	}
	names := make([]string, len(items))
	for i := range items {
		names[i], _ = fields(&items[i])
	}
	queues, err := s.queuesOf(ctx, names)
	for i := range items {
		if name, queue := fields(&items[i]); queues[name] != "" {
			*queue = queues[name]
		}
	}
	return err
}
