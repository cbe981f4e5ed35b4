package store

import (
	jet "github.com/go-jet/jet/v2/mysql"

	"github.com/jetoutbox/outbox/internal/query"
)

// The shelf column files an entry for operators, in an index by name, shelf and
// id. Every change of state keeps it in step, and no claim reads it. Besides the values below it is
// the due time of a delayed entry, and minus that of one whose last run failed.
// So each state is a few ranges of the index, and those below are in id order.
const (
	// shelfPlain is for an entry that was due when it was last written. That is
	// most, so a database with partial indexes leaves these out.
	shelfPlain  = 0
	shelfParked = 1
	shelfDead   = 2
)

// shelfIf is the given shelf where condition holds.
func shelfIf(condition jet.BoolExpression, shelf int64, otherwise jet.IntegerExpression) jet.IntegerExpression {
	return jet.IntExp(jet.CASE().WHEN(condition).THEN(query.Const(shelf)).ELSE(otherwise))
}

// route is a range of an index.
type route struct {
	index query.Index
	where jet.BoolExpression
	// columns begin the index. Asking for their order keeps PostgreSQL's planner on it.
	columns []jet.Expression
	// timed is set if it is in order of time, so that its lowest ids may be anywhere.
	timed bool
}

func (r route) order(backwards bool) (order []jet.OrderByClause) {
	for _, column := range r.columns {
		if backwards {
			order = append(order, column.DESC())
		} else {
			order = append(order, column)
		}
	}
	return order
}

// shelved repeats the condition of the partial index, for SQLite to see.
func (s *Store) shelved(conditions ...jet.BoolExpression) route {
	e := s.Entries
	if s.traits.Partial {
		conditions = append(conditions, e.Shelf.NOT_EQ(query.Const(shelfPlain)))
	}
	return route{query.Shelved, jet.AND(append(conditions, jet.RawBool("TRUE"))...), columns(e.Name, e.Shelf), false}
}

func (s *Store) onShelf(shelf int64) route { return s.shelved(s.Entries.Shelf.EQ(query.Const(shelf))) }

func (s *Store) between(low, high int64, args *query.Args) route {
	r := s.shelved(s.Entries.Shelf.BETWEEN(args.Int(low), args.Int(high)))
	r.timed = true
	return r
}

// plain holds the plain entries, and perhaps others whose time has come.
func (s *Store) plain(now int64, args *query.Args) route {
	if !s.traits.Partial {
		return s.onShelf(shelfPlain)
	}
	r := s.readyRoute()
	r.where = r.where.AND(s.Entries.RunAt.LT_EQ(args.Int(now)))
	return r
}

func (s *Store) readyRoute() route {
	return route{query.Ready, s.ready(), columns(s.Entries.Name, s.Entries.RunAt), true}
}

// everywhere is routes that begin with the name, and together hold all entries.
func (s *Store) everywhere() []route {
	if !s.traits.Partial {
		return []route{s.shelved()}
	}
	return []route{s.shelved(), s.readyRoute()}
}
