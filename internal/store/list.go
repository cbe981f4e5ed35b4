package store

import (
	"cmp"
	"context"
	"strings"

	jet "github.com/go-jet/jet/v2/mysql"

	"github.com/jetoutbox/outbox/dialects"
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
	// After leaves out the entries up to this sequence number.
	After int64
	// OmitPayload is for List, and Progress for Revive and Discard, which tell it of each batch.
	OmitPayload bool
	Progress    func(changed int64)
}

// Listed is an entry as an operator sees it.
type Listed struct {
	Row
	State                    listener.State
	Queue, Holder, LastError string
}

// stateOf names an entry's state. The first that fits wins.
func (s *Store) stateOf(now jet.IntegerExpression) jet.StringExpression {
	e := s.Entries
	word := func(state listener.State) jet.Expression { return query.Word(string(state)) }
	return jet.StringExp(jet.CASE().
		WHEN(e.State.EQ(query.Const(stateDead))).THEN(word(listener.Dead)).
		WHEN(e.LeaseUntil.GT_EQ(now)).THEN(word(listener.Running)).
		WHEN(e.RunAt.LT_EQ(now)).THEN(word(listener.Due)).
		WHEN(e.LastError.IS_NOT_NULL()).THEN(word(listener.Retrying)).
		ELSE(word(listener.Delayed)))
}

// where returns the table that f is about, and its conditions.
func (s *Store) where(f Filter, args *query.Args) (query.Table, jet.BoolExpression) {
	e := s.Entries
	table, id, nonce, texts := e.Table, e.ID, e.Nonce, []jet.ColumnString{e.Name, e.Queue, e.OrderKey, e.UniqueKey}
	lastError := e.LastError
	var all []jet.BoolExpression
	switch a := s.Archive; f.State {
	case "":
	case listener.Archived:
		table, id, nonce, texts = a.Table, a.ID, a.Nonce, []jet.ColumnString{a.Name, a.Queue, a.OrderKey, a.UniqueKey}
		lastError = a.LastError
	case listener.Dead:
		all = append(all, s.dead())
	default:
		all = append(all, s.stateOf(query.Now()).EQ(args.Text(string(f.State))))
	}
	if scope := cmp.Or(f.Name, f.Queue); f.OrderKey != "" && scope != "" && f.State != listener.Archived {
		all = append(all, e.OrderHash.EQ(args.Int(orderHash(scope, f.OrderKey))))
	}
	for i, value := range []string{f.Name, f.Queue, f.OrderKey, f.UniqueKey} {
		if value != "" {
			all = append(all, texts[i].EQ(args.Text(value)))
		}
	}
	if f.Error != "" {
		all = append(all, s.firstLine(lastError, args).EQ(args.Text(f.Error)))
	}
	if len(f.IDs) > 0 {
		// No sum of an id and a nonce is likely to equal that of another pair.
		seqs, sums := make([]int64, len(f.IDs)), make([]int64, len(f.IDs))
		for i, one := range f.IDs {
			seqs[i], sums[i] = one.Seq, one.Seq+one.Nonce
		}
		all = append(all, args.In(id, seqs), args.In(id.ADD(nonce), sums))
	}
	return table, jet.AND(append(all, id.GT(args.Int(f.After)))...)
}

// Count returns how many entries f selects.
func (s *Store) Count(ctx context.Context, f Filter) (n int64, err error) {
	var args query.Args
	table, where := s.where(f, &args)
	count := query.Select{From: table, Columns: columns(jet.COUNT(jet.STAR)), Where: where}
	err = s.Select(ctx, count, args, func(row dialects.Scanner) error { return row.Scan(&n) })
	return n, err
}

// List returns up to limit entries, in the order they were stored.
func (s *Store) List(ctx context.Context, f Filter, limit int) ([]Listed, error) {
	var args query.Args
	e, a := s.Entries, s.Archive
	if limit == 0 {
		return nil, nil
	}
	list := query.Select{Index: query.Primary, Limit: args.Int(int64(limit)), OrderBy: orderBy(e.ID)}
	list.From, list.Where = s.where(f, &args)
	if f.State != listener.Archived && len(f.IDs) == 0 {
		ids, err := s.find(ctx, f, limit)
		if err != nil || len(ids) == 0 {
			return nil, err
		}
		list.Where = args.In(e.ID, ids).AND(opaque(list.Where))
	}
	list.Columns = columns(e.ID, e.Nonce, e.CreatedAt, e.RunAt, e.Attempts, s.stateOf(query.Now()), e.Holder,
		e.Name, e.Queue, e.OrderKey, e.UniqueKey, e.LastError, e.Errors, e.Meta, e.Payload)
	if f.State == listener.Archived {
		list.OrderBy = orderBy(a.ID)
		list.Columns = columns(a.ID, a.Nonce, a.CreatedAt, a.FinishedAt, a.Attempts, query.Word(string(f.State)), query.Word(""),
			a.Name, a.Queue, a.OrderKey, a.UniqueKey, a.LastError, a.Errors, a.Meta, a.Payload)
	}
	if f.OmitPayload {
		list.Columns[len(list.Columns)-1] = jet.NULL
	}
	var entries []Listed
	err := s.Select(ctx, list, args, func(row dialects.Scanner) error {
		var l Listed
		var state string
		var lastError []byte
		err := row.Scan(&l.ID.Seq, &l.ID.Nonce, &l.CreatedAt, &l.RunAt, &l.Attempts, &state, &l.Holder,
			&l.Name, &l.Queue, &l.OrderKey, &l.UniqueKey, &lastError, &l.Errors, &l.Meta, &l.Payload)
		l.State, l.LastError = listener.State(state), string(lastError)
		if l.Holder = strings.TrimRight(l.Holder, "\x00"); l.State != listener.Running { // MySQL pads it
			l.Holder = ""
		}
		entries = append(entries, l)
		return err
	})
	return entries, err
}
