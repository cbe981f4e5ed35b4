package store

import (
	"cmp"
	"context"
	"math"
	"slices"

	jet "github.com/go-jet/jet/v2/mysql"

	"github.com/jetoutbox/outbox/dialects"
	"github.com/jetoutbox/outbox/internal/query"
)

// lane is one name's, or one key's, part of some routes. One statement reads all
// its routes, as entries move between them.
type lane struct {
	name, queue string
	hash        int64
	// read is how far all its entries are in the pool.
	read Cursor
}

// The arguments of a merge's statement.
const (
	laneNumber query.PerRow = iota
	laneName
	laneQueue
	laneHash
	laneTime
	laneSeq
	laneRows = query.Arg(iota)
)

// lanesFor has a lane for each name that an entry which f selects may have.
func (s *Store) lanesFor(ctx context.Context, f Filter) (lanes []lane, err error) {
	stored, err := s.names(ctx)
	for name, queues := range stored {
		for _, queue := range queues {
			if its := f.Known.of(name, queue); (f.Name == "" || name == f.Name) && (f.Queue == "" || its == f.Queue || its == "") {
				lanes = append(lanes, lane{name: name, queue: queue})
			}
		}
	}
	return lanes, err
}

func (s *Store) findByName(ctx context.Context, f Filter, routes ...route) (finder, error) {
	e := s.Entries
	for i, r := range routes {
		if routes[i].where = r.where.AND(e.Name.EQ(query.Text(laneName))); r.index == query.Shelved && s.shelvesByQueue() {
			routes[i].where = routes[i].where.AND(e.Queue.EQ(query.Text(laneQueue)))
		}
	}
	lanes, err := s.lanesFor(ctx, f)
	return s.merge(lanes, f.After, routes...), err
}

// findByKey has a lane for each hash that the key has under some name.
func (s *Store) findByKey(ctx context.Context, f Filter) (finder, error) {
	index, column, hash, key := query.Keyed, s.Entries.UniqueHash, uniqueHash, f.UniqueKey
	if key == "" {
		index, column, hash, key = query.Ordered, s.Entries.OrderHash, orderHash, f.OrderKey
	}
	lanes, err := []lane{{name: f.Name}}, error(nil)
	if f.Name == "" {
		lanes, err = s.lanesFor(ctx, f)
	}
	for i, l := range lanes {
		lanes[i] = lane{hash: hash(l.name, key)}
	}
	slices.SortFunc(lanes, func(a, b lane) int { return cmp.Compare(a.hash, b.hash) })
	return s.merge(slices.Compact(lanes), f.After, route{index, column.IS_NOT_NULL(), column, query.Int(laneHash), 0}), err
}

// merger puts the entries of several lanes into one order. It reads indexes only.
type merger struct {
	*Store
	statement *query.Template
	routes    int
	lanes     []lane
	pool      []Cursor
}

func (s *Store) merge(lanes []lane, after Cursor, routes ...route) finder {
	e := s.Entries
	var each query.Each
	for i, r := range routes {
		each.Members = append(each.Members, query.Select{
			From: e.Table, Index: r.index, Columns: columns(query.Int(laneNumber), query.Const(int64(i)), r.key.SUB(r.base), e.ID),
			// Given an equality, a planner that sees one big range would scan by id.
			Where: jet.AND(r.where, s.after(r.key, e.ID, r.base.ADD(query.Int(laneTime)), query.Int(laneSeq)),
				r.key.LT_EQ(r.base.ADD(query.Const(r.until)))),
			OrderBy: orderBy(r.key, e.ID), Limit: query.Int(laneRows),
		})
	}
	for i := range lanes {
		lanes[i].read = after
	}
	return (&merger{Store: s, statement: s.compile(each), routes: len(routes), lanes: lanes}).next
}

func pastAll() Cursor { return Cursor{math.MaxInt64, math.MaxInt64} }

// next reads on, in ever larger rounds, in the lanes that may still have one of the first limit entries.
func (m *merger) next(ctx context.Context, limit int) ([]Cursor, error) {
	for rows := 2 * limit; ; rows *= 2 {
		slices.SortFunc(m.pool, Cursor.compare)
		m.pool = slices.Compact(m.pool) // two lanes of one name share some routes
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
		if err := m.advanceAll(ctx, behind, min(rows/len(behind), limit)+2); err != nil {
			return nil, err
		}
	}
}

// advanceAll shares many lanes among several connections: MySQL takes a fifth of a millisecond to plan each route.
func (m *merger) advanceAll(ctx context.Context, lanes []*lane, rows int) error {
	chunks := slices.Collect(slices.Chunk(lanes, max(m.traits.Branches/maxReaders/m.routes, 1)))
	found, err := readAll(m.Store, chunks, func(chunk []*lane) ([]Cursor, error) { return m.advance(ctx, chunk, rows) })
	m.pool = append(m.pool, found...)
	return err
}

// advance reads up to rows entries on each route of the lanes, and returns those for the pool.
func (m *merger) advance(ctx context.Context, lanes []*lane, rows int) (read []Cursor, err error) {
	n := len(lanes)
	numbers, hashes, times, seqs := make([]int64, n), make([]int64, n), make([]int64, n), make([]int64, n)
	names, queues := make([]string, n), make([]string, n)
	for i, l := range lanes {
		numbers[i], names[i], queues[i], hashes[i], times[i], seqs[i] = int64(i), l.name, l.queue, l.hash, l.read.RunAt, l.read.Seq
	}
	found := make([][]Cursor, n*m.routes)
	var number, route int
	var at Cursor
	err = m.read(ctx, nil, m.query(m.statement, func(row dialects.Scanner) error {
		err := row.Scan(&number, &route, &at.RunAt, &at.Seq)
		found[number*m.routes+route] = append(found[number*m.routes+route], at)
		return err
	}, numbers, names, queues, hashes, times, seqs, int64(rows)))
	if err != nil {
		return nil, err
	}
	for i, l := range lanes {
		l.read = pastAll()
		routes := found[i*m.routes:][:m.routes]
		for _, list := range routes {
			if len(list) == rows {
				l.read = slices.MinFunc([]Cursor{l.read, slices.MaxFunc(list, Cursor.compare)}, Cursor.compare)
			}
		}
		read = append(read, slices.DeleteFunc(slices.Concat(routes...), func(c Cursor) bool { return c.compare(l.read) > 0 })...)
	}
	return read, nil
}
