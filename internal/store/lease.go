package store

import (
	"context"
	"database/sql"
	"slices"
	"time"

	jet "github.com/go-jet/jet/v2/mysql"

	"github.com/jetoutbox/outbox/dialects"
	"github.com/jetoutbox/outbox/internal/query"
)

// Held names claimed entries, and matches any of them that bears any of the
// tokens. So a caller that claims an entry a second time must stop naming it for
// the first claim before it uses the new token.
type Held struct{ IDs, Tokens []int64 }

// Add adds one entry.
func (h *Held) Add(id, token int64) {
	h.IDs = append(h.IDs, id)
	if !slices.Contains(h.Tokens, token) {
		h.Tokens = append(h.Tokens, token)
	}
}

// held is the fence: arguments 0 and 1 are a Held's ids and tokens.
func (s *Store) held() jet.BoolExpression {
	return query.In(s.Entries.ID, 0).AND(query.In(s.Entries.Token, 1))
}

func (s *Store) selectHeld() query.Select {
	return query.Select{From: s.Entries.Table, Index: query.Primary, Columns: columns(s.Entries.ID), Where: s.held()}
}

// renderFenced renders a change to held entries, with args arguments after the fence's two.
func (s *Store) renderFenced(args int, set ...jet.ColumnAssigment) taker {
	return s.renderTaker(query.Take{Select: s.selectHeld(), Key: s.Entries.ID, Set: set}, 2+args)
}

type leaseStatements struct {
	renew, mark taker
	owned       *query.Template
}

func (s *Store) renderLeases() leaseStatements {
	e := s.Entries
	return leaseStatements{
		renew: s.renderFenced(1, e.LeaseUntil.SET(query.Now().ADD(query.Int(query.Arg(2))))),
		mark:  s.renderFenced(0, e.Crashes.SET(e.Crashes.ADD(query.Const(1)))),
		owned: s.compile(s.selectHeld()),
	}
}

// Renew extends leases and returns which it did. The others are lost, or locked just now.
func (s *Store) Renew(ctx context.Context, conn *sql.Conn, h Held, lease time.Duration) (renewed []int64, err error) {
	var takings []taking
	for _, ids := range s.chunks(h.IDs) {
		takings = append(takings, taking{s.leases.renew, []any{ids, h.Tokens, lease.Microseconds()}, keysInto(&renewed)})
	}
	if err = s.take(ctx, conn, takings...); err == nil {
		s.noteHeld(renewed, lease, 0)
	}
	return renewed, err
}

// Owned returns the entries that still bear their token.
func (s *Store) Owned(ctx context.Context, conn *sql.Conn, h Held) (owned []int64, err error) {
	var statements []dialects.Statement
	for _, ids := range s.chunks(h.IDs) {
		statements = append(statements, s.query(s.leases.owned, collect(&owned), ids, h.Tokens))
	}
	err = s.read(ctx, conn, statements...)
	return owned, err
}

// MarkStart counts a crash in advance; ending the run in any way takes it back.
func (s *Store) MarkStart(ctx context.Context, id, token int64) (marked bool, err error) {
	var ids []int64
	err = s.take(ctx, nil, taking{s.leases.mark, []any{[]int64{id}, []int64{token}}, keysInto(&ids)})
	return err == nil && len(ids) == 1, err
}
