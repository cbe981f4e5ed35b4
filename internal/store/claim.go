package store

import (
	"context"
	"slices"
	"time"

	jet "github.com/go-jet/jet/v2/mysql"

	"github.com/jetoutbox/outbox/dialects"
	"github.com/jetoutbox/outbox/internal/query"
)

// MaxInlinePayload is the largest payload that comes with a claim. Larger ones
// are loaded as they start, so that no claim can exhaust memory.
const MaxInlinePayload = 16 << 10

// Lease is the terms of a claim.
type Lease struct {
	Token int64
	For   time.Duration
	// ExpiredBefore protects another holder's lease that ran out at or after this time.
	ExpiredBefore int64
}

type claimStatements struct {
	scan, byID taker
	load       *query.Template
}

func (s *Store) renderClaims() claimStatements {
	e := s.Entries
	const token, holder, lease, expiredBefore, own query.Arg = 0, 1, 2, 3, 4
	// A token that is still there was never given back: its lease was lost.
	losses := ifElse(e.Token.EQ(query.Const(0)), e.Losses, e.Losses.ADD(query.Const(1)))
	size := jet.IntExp(jet.Func("length", e.Payload))
	small := size.LT_EQ(query.Const(MaxInlinePayload))
	take := query.Take{
		Key: e.ID,
		Select: query.Select{
			From: e.Table,
			Columns: columns(e.ID, e.Nonce, e.CreatedAt, e.RunAt, e.Attempts, losses, e.Crashes,
				e.Name, e.OrderKey, e.UniqueKey, e.Meta, e.Errors, size, jet.CASE().WHEN(small).THEN(e.Payload)),
		},
		// MySQL assigns from left to right, so losses must come before token.
		Set: assign(e.Losses.SET(losses), e.Token.SET(query.Int(token)), e.Holder.SET(query.Int(holder)),
			e.LeaseUntil.SET(query.Now().ADD(query.Int(lease)))),
	}
	claimable := jet.AND(e.RunAt.LT_EQ(query.Now()), s.unheld(), e.LeaseUntil.LT(query.Int(expiredBefore)))

	scan := take
	scan.Select.Index, scan.Select.OrderBy, scan.Select.Limit = query.Ready, orderBy(e.RunAt, e.ID), query.Int(own+3)
	scan.Select.Where = jet.AND(s.ready(), e.Name.EQ(query.Text(own)), claimable,
		s.after(e.RunAt, e.ID, query.Int(own+1), query.Int(own+2)))

	byID := take
	byID.Select.Index = query.Primary
	byID.Select.Where = jet.AND(query.In(e.ID, own), jet.NOT(isDead(e.State)), claimable)

	return claimStatements{
		scan: s.renderTaker(scan, int(own)+4),
		byID: s.renderTaker(byID, int(own)+1),
		load: s.compile(query.Select{From: e.Table, Index: query.Primary, Columns: columns(e.ID, e.Payload), Where: query.In(e.ID, 0)}),
	}
}

func (s *Store) ready() jet.BoolExpression { return s.Entries.State.EQ(query.Const(stateReady)) }

func (s *Store) unheld() jet.BoolExpression { return s.Entries.LeaseUntil.LT(query.Now()) }

// Claim leases up to limit due entries of one name that lie after from, oldest first.
func (s *Store) Claim(ctx context.Context, lease Lease, name string, from Cursor, limit int) ([]*Row, error) {
	return s.claim(ctx, s.claims.scan, lease, name, from.RunAt, from.Seq, int64(limit))
}

// ClaimIDs leases those of the entries that are due and free, parked or not.
func (s *Store) ClaimIDs(ctx context.Context, lease Lease, ids []int64) ([]*Row, error) {
	return s.claim(ctx, s.claims.byID, lease, ids)
}

func (s *Store) claim(ctx context.Context, t taker, lease Lease, own ...any) ([]*Row, error) {
	var rows []*Row
	var ids []int64
	var r Row
	dest := []any{&r.ID.Seq, &r.ID.Nonce, &r.CreatedAt, &r.RunAt, &r.Attempts, &r.Losses, &r.Crashes,
		&r.Name, &r.OrderKey, &r.UniqueKey, &r.Meta, &r.Errors, &r.Size, &r.Payload}
	args := append([]any{lease.Token, s.holder, lease.For.Microseconds(), lease.ExpiredBefore}, own...)
	err := s.take(ctx, nil, taking{t, args, func(row dialects.Scanner) (int64, error) {
		err := row.Scan(dest...)
		if r.Size == 0 {
			r.Payload = []byte{}
		}
		scanned := r
		rows, ids = append(rows, &scanned), append(ids, r.ID.Seq)
		return r.ID.Seq, err
	}})
	if err != nil {
		return nil, err
	}
	s.noteHeld(ids, lease.For, len(ids)/8) // for 32 more such claims
	slices.SortFunc(rows, func(a, b *Row) int { return a.cursor().compare(b.cursor()) })
	return rows, nil
}

// Load returns payloads by id. An entry that is gone is left out.
func (s *Store) Load(ctx context.Context, ids []int64) (map[int64][]byte, error) {
	payloads := make(map[int64][]byte, len(ids))
	err := s.read(ctx, nil, s.query(s.claims.load, func(row dialects.Scanner) error {
		var id int64
		var payload []byte
		err := row.Scan(&id, &payload)
		payloads[id] = payload
		return err
	}, ids))
	return payloads, err
}
