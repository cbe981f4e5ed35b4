package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/jetoutbox/outbox/jetoutbox"
)

// placeMany places orders in both modes, eight at a time, and rolls back every tenth.
func (s *shop) placeMany(ctx context.Context, out io.Writer, n int) error {
	var rolledBack atomic.Int64
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(8)
	for i := 1; i <= n && ctx.Err() == nil; i++ {
		place, pay := s.place, paid
		if i%3 == 0 {
			place = s.placeOnAccount
		}
		if i%10 == 0 {
			pay = declined
		}
		group.Go(func() error {
			err := place(ctx, order{Customer: fmt.Sprintf("%d@example.com", i), Cents: int64(i)}, pay)
			if errors.Is(err, errDeclined) {
				rolledBack.Add(1)
				return nil
			}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	fmt.Fprintf(out, "placed %d orders, of which %d rolled back\n", n, rolledBack.Load())
	return nil
}

// audit fails unless each order has exactly one invoice, and no invoice lacks its order.
func (s *shop) audit(ctx context.Context, out io.Writer) error {
	unfinished, err1 := s.outbox.Count(ctx, jetoutbox.Filter{})
	invoiced, err2 := s.repo.InvoicedIDs(ctx, s.txm.DB(ctx))
	orders, err3 := s.repo.OrderIDs(ctx, s.txm.DB(ctx))
	if err := errors.Join(err1, err2, err3); err != nil {
		return err
	}
	invoices := map[int64]int{}
	for _, id := range invoiced {
		invoices[id]++
	}
	once := 0
	for _, id := range orders {
		if invoices[id] == 1 {
			once++
		}
	}
	fmt.Fprintf(out, "   %d orders, %d invoices, %d orders invoiced exactly once, %d calls unfinished\n",
		len(orders), len(invoiced), once, unfinished)
	if once != len(orders) || once != len(invoiced) {
		return errors.New("the books do not balance")
	}
	return nil
}
