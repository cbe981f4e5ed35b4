package store

import (
	"context"

	"github.com/jetoutbox/outbox/dialects"
	"github.com/jetoutbox/outbox/internal/query"
)

// kindTick is a control row whose amount is the time up to which a periodic task has been scheduled.
const kindTick = "tick"

// DatabaseClock returns the database's clock.
func (s *Store) DatabaseClock(ctx context.Context) (now int64, err error) {
	err = s.Select(ctx, query.Select{Columns: columns(query.Now())}, nil, func(row dialects.Scanner) error { return row.Scan(&now) })
	return now, err
}

// LastTick returns the time up to which a periodic task has been scheduled. One
// that is new to the database starts at first.
func (s *Store) LastTick(ctx context.Context, name string, first int64) (int64, error) {
	last, err := s.readControl(ctx, s.db, kindTick, name)
	if err != nil || last != 0 {
		return last, err
	}
	var args query.Args
	amount := args.Int(first)
	if err := s.addControl(ctx, kindTick, name, amount, args); err != nil {
		return 0, err
	}
	return s.readControl(ctx, s.db, kindTick, name)
}

// TakeTick moves a periodic task on to tick, and reports false if another process has.
func (s *Store) TakeTick(ctx context.Context, tx dialects.Runner, name string, tick int64) (bool, error) {
	var args query.Args
	c, to := s.Control, args.Int(tick)
	take := query.Update{Table: c.Table, Set: assign(c.Amount.SET(to)), Where: s.controlRow(&args, kindTick, name).AND(c.Amount.LT(to))}
	n, err := affected(ctx, tx, s.bind(s.compile(take), args...))
	return n == 1, err
}
