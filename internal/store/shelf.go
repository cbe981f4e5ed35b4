package store

import (
	jet "github.com/go-jet/jet/v2/mysql"

	"github.com/jetoutbox/outbox/internal/query"
	"github.com/jetoutbox/outbox/listener"
)

// The shelf column files an entry for operators, in an index by name, shelf and
// id. Every change of state keeps it in step, and no claim reads it.
const (
	// shelfPlain is for an entry that was due when it was last written. That is
	// most, so a database with partial indexes leaves these out.
	shelfPlain = 0
	// These have their due time added, which is below maxTime.
	ShelfFailed  = -shelfWidth
	shelfDelayed = 0
	ShelfParked  = shelfWidth
	// ShelfDead has all dead entries, as if due at maxTime.
	ShelfDead = 2*shelfWidth + maxTime

	shelfWidth = 1 << 60
	maxTime    = shelfWidth - 2
)

func onShelf(shelf int64, due jet.IntegerExpression) jet.IntegerExpression {
	return due.ADD(query.Const(shelf))
}

func ifElse(condition jet.BoolExpression, then, otherwise jet.IntegerExpression) jet.IntegerExpression {
	return jet.IntExp(jet.CASE().WHEN(condition).THEN(then).ELSE(otherwise))
}

// route is a range of an index that has one name's entries by key, and then by id.
// An entry's key is base plus its due time, up to until; or base alone, if until is 0.
type route struct {
	index query.Index
	where jet.BoolExpression
	key   jet.ColumnInteger
	base  jet.IntegerExpression
	until int64
}

// shelved repeats the condition of the partial index, for SQLite to see.
func (s *Store) shelved(shelf, until int64) route {
	r := route{query.Shelved, jet.RawBool("TRUE"), s.Entries.Shelf, query.Const(shelf), until}
	if s.traits.Partial {
		r.where = r.key.NOT_EQ(query.Const(shelfPlain))
	}
	return r
}

func (s *Store) readyUntil(until int64) route {
	return route{query.Ready, s.ready(), s.Entries.RunAt, query.Const(0), until}
}

// everywhere is routes whose indexes begin with the name, and together hold all entries.
func (s *Store) everywhere() []route {
	if !s.traits.Partial {
		return []route{s.shelved(0, 0)}
	}
	return []route{s.shelved(0, 0), s.readyUntil(0)}
}

// byTime returns routes that hold all that f selects, and the time after which those entries are due.
func (s *Store) byTime(f Filter, now int64) (routes []route, after int64) {
	switch f.State {
	case listener.Dead:
		return []route{{query.Aside, s.diedOf(f.Error), s.Entries.RunAt, query.Const(0), maxTime}}, -1
	case listener.Delayed:
		return []route{s.shelved(shelfDelayed, maxTime)}, now
	case listener.Retrying:
		return []route{s.shelved(ShelfFailed, maxTime)}, now
	case listener.Due:
		return []route{s.readyUntil(now), s.shelved(ShelfParked, now)}, -1
	default:
		return []route{s.readyUntil(maxTime), s.shelved(ShelfParked, maxTime), s.shelved(ShelfDead-maxTime, maxTime)}, -1
	}
}
