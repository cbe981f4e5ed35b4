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
)

// maxMergeRows is the most index entries that one round of a merge asks of a route.
const maxMergeRows = 16_000

// lane is one name's, or one key's, part of some routes. One statement reads all
// its routes, as entries move between them.
type lane struct {
	name string
	hash int64
	// queue, if set, is the one that its entries must have been stored with.
	queue string
	// read is how far all its matches are in the pool.
	read Cursor
}

// The arguments of a merge's statement. The filter's follow.
const (
	laneNumber query.PerRow = iota
	laneName
	laneHash
	laneQueue
	laneTime
	laneSeq
	laneRows = query.Arg(iota)
)

// merge puts the entries of several lanes into one order.
type merge struct {
	*Store
	lanes     []lane
	pool      []Cursor
	statement *query.Template
	args      query.Args
	routes    int
	// width is how many lanes a statement reads.
	width int
}

// lanesFor has a lane for each name that an entry which f selects may have.
func (s *Store) lanesFor(ctx context.Context, f Filter) (lanes []lane, err error) {
	names := []string{cmp.Or(f.Name, f.Queue)}
	if f.Name == "" && !strings.HasPrefix(f.Queue, ChannelMark) {
		names, err = s.names(ctx, f.Known)
	}
	for _, name := range names {
		switch its := f.Known.of(name, ""); {
		case f.Queue == "" || its == f.Queue:
			lanes = append(lanes, lane{name: name, read: f.After})
		case its == "":
			lanes = append(lanes, lane{name: name, queue: f.Queue, read: f.After})
		}
	}
	return lanes, err
}

func (s *Store) mergeByName(ctx context.Context, f Filter, routes ...route) (finder, error) {
	lanes, err := s.lanesFor(ctx, f)
	for i := range routes {
		routes[i].where = routes[i].where.AND(s.Entries.Name.EQ(query.Text(laneName)))
	}
	f.Queue = "" // the lanes see to it
	return s.merge(f, lanes, routes...), err
}

func (s *Store) mergeByUniqueKey(ctx context.Context, f Filter) (finder, error) {
	lanes, err := s.lanesFor(ctx, f)
	for i, l := range lanes {
		lanes[i].hash = uniqueHash(l.name, f.UniqueKey)
	}
	f.Queue = ""
	return s.merge(f, lanes, byHash(query.Keyed, s.Entries.UniqueHash)), err
}

// mergeByOrderKey has one lane for all tasks, which share their keys, and one for each channel.
func (s *Store) mergeByOrderKey(ctx context.Context, f Filter) (finder, error) {
	named, err := s.lanesFor(ctx, f)
	lanes := []lane{{hash: orderHash("", f.OrderKey), read: f.After}}
	for _, l := range named {
		if l.hash = orderHash(l.name, f.OrderKey); l.hash != lanes[0].hash {
			lanes = append(lanes, l)
		}
	}
	return s.merge(f, lanes, byHash(query.Ordered, s.Entries.OrderHash)), err
}

func byHash(index query.Index, hash jet.ColumnInteger) route {
	return route{index, hash.IS_NOT_NULL(), hash, query.Int(laneHash), 0}
}

// merge asks for entries whether they match or not: a lane that has no match
// would otherwise be read to its end for every page.
func (s *Store) merge(f Filter, lanes []lane, routes ...route) finder {
	e, zero := s.Entries, query.Const(0)
	m := &merge{Store: s, lanes: lanes, args: make(query.Args, laneRows+1), routes: len(routes)}
	m.width = min(s.traits.Branches, maxInsertBytes/(len(f.Error)+1)) / len(routes)
	_, where := s.where(f, &m.args)
	matches := where.AND(query.Text(laneQueue).IN(query.Word(""), e.Queue))
	var each query.Each
	for i, r := range routes {
		each.Members = append(each.Members, query.Select{
			From: e.Table, Index: r.index,
			Columns: columns(query.Int(laneNumber), query.Const(int64(i)), r.key.SUB(r.base), e.ID, ifElse(matches, query.Const(1), zero)),
			// Given an equality, a planner that sees one big range would scan by id.
			Where: jet.AND(r.where, s.after(r.key, e.ID, r.base.ADD(query.Int(laneTime)), query.Int(laneSeq)),
				r.key.LT_EQ(r.base.ADD(m.args.Int(r.until)))),
			OrderBy: orderBy(r.key, e.ID), Limit: query.Int(laneRows),
		})
	}
	m.statement = s.compile(each)
	return m.next
}

func pastAll() Cursor { return Cursor{math.MaxInt64, math.MaxInt64} }

// next reads on, in ever larger rounds, in the lanes that may still have one of the first limit matches.
func (m *merge) next(ctx context.Context, limit int) ([]Cursor, error) {
	for rows := 2 * limit; ; rows *= 2 {
		slices.SortFunc(m.pool, Cursor.compare)
		last := pastAll()
		if len(m.pool) >= limit {
			last = m.pool[limit-1]
		}
		var behind []*lane
		for i := range m.lanes {
			if m.lanes[i].read.compare(last) < 0 {
				behind = append(behind, &m.lanes[i])
			}
		}
		if behind == nil {
			found := m.pool[:min(len(m.pool), limit)]
			m.pool = m.pool[len(found):]
			return slices.Clip(found), nil
		}
		rows = min(rows, maxMergeRows)
		for chunk := range slices.Chunk(behind, m.width) {
			if err := m.advance(ctx, chunk, rows/len(behind)+2); err != nil {
				return nil, err
			}
		}
	}
}

// advance reads up to rows entries on each route of the lanes.
func (m *merge) advance(ctx context.Context, lanes []*lane, rows int) error {
	n := len(lanes)
	numbers, hashes, times, seqs := make([]int64, n), make([]int64, n), make([]int64, n), make([]int64, n)
	names, queues := make([]string, n), make([]string, n)
	for i, l := range lanes {
		numbers[i], names[i], hashes[i], queues[i], times[i], seqs[i] = int64(i), l.name, l.hash, l.queue, l.read.RunAt, l.read.Seq
	}
	copy(m.args, []any{numbers, names, hashes, queues, times, seqs, int64(rows)})

	type stretch struct {
		rows int
		last Cursor
	}
	stretches, matches := make([]stretch, n*m.routes), make([][]Cursor, n)
	var number, route, match int64
	var at Cursor
	err := m.read(ctx, nil, m.query(m.statement, func(row dialects.Scanner) error {
		if err := row.Scan(&number, &route, &at.RunAt, &at.Seq, &match); err != nil {
			return err
		}
		s := &stretches[int(number)*m.routes+int(route)]
		if s.rows++; s.rows == 1 || at.compare(s.last) > 0 {
			s.last = at
		}
		if match == 1 {
			matches[number] = append(matches[number], at)
		}
		return nil
	}, m.args...))
	if err != nil {
		return err
	}
	for i, l := range lanes {
		l.read = pastAll()
		for _, s := range stretches[i*m.routes:][:m.routes] {
			if s.rows == rows && s.last.compare(l.read) < 0 {
				l.read = s.last
			}
		}
		m.pool = append(m.pool, slices.DeleteFunc(matches[i], func(c Cursor) bool { return c.compare(l.read) > 0 })...)
	}
	return nil
}
