package store

import (
	"cmp"
	"slices"

	jet "github.com/go-jet/jet/v2/mysql"

	"github.com/jetoutbox/outbox/internal/query"
	"github.com/jetoutbox/outbox/listener"
)

// Filter selects entries. Its zero fields select all.
type Filter struct {
	State                            listener.State
	Name, Queue, OrderKey, UniqueKey string
	// Error is the first line of the last error.
	Error string
	IDs   []ID
	// After, unless its Seq is 0, leaves out the entries up to this place in the order of List.
	After Cursor
	// OmitPayload is for List, and Progress for Revive and Discard, which tell it of each batch.
	OmitPayload bool
	Progress    func(changed int64)
	// Known is from [Notices.Queues].
	Known Queues
}

// states are those of an entry that is not archived. It is in the first whose test it passes.
func states() []listener.State {
	return []listener.State{listener.Dead, listener.Running, listener.Due, listener.Retrying, listener.Delayed}
}

// stateTests has a test for each of states but the last, which needs none.
func (s *Store) stateTests(now jet.IntegerExpression) []jet.BoolExpression {
	e := s.Entries
	return []jet.BoolExpression{isDead(e.State), e.LeaseUntil.GT_EQ(now), e.RunAt.LT_EQ(now), e.Shelf.LT(query.Const(0))}
}

// dead repeats the condition of the partial index, for SQLite to see.
func (s *Store) dead() jet.BoolExpression { return s.aside().AND(isDead(s.Entries.State)) }

func isDead(state jet.IntegerExpression) jet.BoolExpression { return state.LT(query.Const(stateReady)) }

func (s *Store) aside() jet.BoolExpression { return s.Entries.State.NOT_EQ(query.Const(stateReady)) }

// stateOf is the place of an entry's state among states.
func (s *Store) stateOf(now jet.IntegerExpression) jet.Expression {
	tests, place := s.stateTests(now), jet.CASE()
	for i, test := range tests {
		place = place.WHEN(test).THEN(query.Const(int64(i)))
	}
	return place.ELSE(query.Const(int64(len(tests))))
}

// inState begins with the state's own test, which spares most rows the others.
func (s *Store) inState(state listener.State) jet.BoolExpression {
	tests, i := s.stateTests(query.Now()), slices.Index(states(), state)
	var all []jet.BoolExpression
	if i < len(tests) {
		all = append(all, tests[i])
	}
	for _, earlier := range slices.Backward(tests[:i]) {
		all = append(all, jet.NOT(earlier))
	}
	return jet.AND(all...)
}

// where returns the table that f is about, and its conditions but for After.
func (s *Store) where(f Filter, args *query.Args) (query.Table, jet.BoolExpression) {
	e := s.Entries
	table, id, nonce, name := e.Table, e.ID, e.Nonce, e.Name
	orderKey, uniqueKey, lastError := e.OrderKey, e.UniqueKey, e.LastError
	var all []jet.BoolExpression
	switch a := s.Archive; f.State {
	case "":
	case listener.Archived:
		table, id, nonce, name = a.Table, a.ID, a.Nonce, a.Name
		orderKey, uniqueKey, lastError = a.OrderKey, a.UniqueKey, a.LastError
		all = appendEqual(all, a.Queue, f.Queue, args)
	case listener.Dead:
		if all = append(all, s.dead()); f.Error != "" {
			all[0], f.Error = s.diedOf(f.Error), ""
		}
	default:
		all = append(all, opaque(s.inState(f.State)))
	}
	if scope := cmp.Or(f.Name, f.Queue); f.OrderKey != "" && scope != "" && f.State != listener.Archived {
		all = append(all, e.OrderHash.EQ(args.Int(orderHash(scope, f.OrderKey))))
	}
	if f.Queue != "" && f.State != listener.Archived {
		all = append(all, s.inQueue(f.Known, f.Queue, args))
	}
	all = appendEqual(all, name, f.Name, args)
	all = appendEqual(all, orderKey, f.OrderKey, args)
	all = appendEqual(all, uniqueKey, f.UniqueKey, args)
	all = appendEqual(all, s.firstLine(lastError, args), f.Error, args)
	if len(f.IDs) > 0 {
		// No sum of an id and a nonce is likely to equal that of another pair.
		sums := seqsOf(f.IDs)
		for i, one := range f.IDs {
			sums[i] += one.Nonce
		}
		all = append(all, args.In(id, seqsOf(f.IDs)), args.In(id.ADD(nonce), sums))
	}
	return table, jet.AND(append(all, jet.RawBool("TRUE"))...)
}

// whereAfter is where with After.
func (s *Store) whereAfter(f Filter, args *query.Args) (query.Table, jet.BoolExpression) {
	table, where := s.where(f, args)
	switch e := s.Entries; {
	case f.After.Seq == 0:
		return table, where
	case f.ByTime():
		return table, where.AND(s.after(s.listedAt(f), e.ID, args.Int(f.After.RunAt), args.Int(f.After.Seq)))
	case f.State == listener.Archived:
		return table, where.AND(s.Archive.ID.GT(args.Int(f.After.Seq)))
	default:
		return table, where.AND(e.ID.GT(args.Int(f.After.Seq)))
	}
}

// appendEqual adds the condition that text has the value, if there is one.
func appendEqual(all []jet.BoolExpression, text jet.StringExpression, value string, args *query.Args) []jet.BoolExpression {
	if value == "" {
		return all
	}
	return append(all, text.EQ(args.Text(value)))
}

func oneOf(column jet.ColumnString, values []string, args *query.Args) jet.BoolExpression {
	if len(values) == 0 {
		return jet.RawBool("FALSE")
	}
	list := make([]jet.Expression, len(values))
	for i, value := range values {
		list[i] = args.Text(value)
	}
	return column.IN(list...)
}

func seqsOf(ids []ID) []int64 {
	seqs := make([]int64, len(ids))
	for i, id := range ids {
		seqs[i] = id.Seq
	}
	return seqs
}

func seqsAt(places []Cursor) []int64 {
	seqs := make([]int64, len(places))
	for i, at := range places {
		seqs[i] = at.Seq
	}
	return seqs
}

// opaque hides a condition from the planner, which would pick an index for it.
func opaque(condition jet.BoolExpression) jet.BoolExpression {
	return jet.BoolExp(jet.COALESCE(condition, jet.RawBool("FALSE")))
}
