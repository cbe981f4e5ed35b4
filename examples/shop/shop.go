package main

import (
	"context"
	"errors"

	"github.com/go-jet/jet/v2/qrm"

	"github.com/jetoutbox/outbox/examples/shop/repository"
	"github.com/jetoutbox/outbox/examples/shop/schema"
	"github.com/jetoutbox/outbox/jetoutbox"
	"github.com/jetoutbox/outbox/txctx"
)

type order = repository.Order

var errDeclined = errors.New("the card was declined")

type shop struct {
	txm    *txctx.Manager
	repo   repository.Repository
	outbox *jetoutbox.Outbox
	mail   mailer

	invoice *jetoutbox.Task[func(context.Context, qrm.DB, order) error]
	confirm *jetoutbox.Task[func(context.Context, string, int64) error]
}

func newShop(ctx context.Context, txm *txctx.Manager, repo repository.Repository, cfg jetoutbox.Config) (*shop, error) {
	if err := schema.Migrate(ctx, txm.Pool(), txm.Dialect().Name()); err != nil {
		return nil, err
	}
	outbox, err := jetoutbox.New(ctx, txm, cfg)
	if err != nil {
		return nil, err
	}
	s := &shop{txm: txm, repo: repo, outbox: outbox}
	// AddInvoice gets the transaction that completes its call, so each order is invoiced exactly once.
	s.invoice = jetoutbox.MustRegister(outbox, "invoice", repo.AddInvoice)
	// Mail is outside the database, so it is sent at least once.
	s.confirm = jetoutbox.MustRegister(outbox, "confirm", s.mail.confirm, jetoutbox.MaxAttempts(3))
	return s, nil
}

// place is the context-bound mode: ctx carries the transaction.
func (s *shop) place(ctx context.Context, o order, pay func() error) error {
	return s.txm.Run(ctx, func(ctx context.Context) (err error) {
		if o.ID, err = s.repo.AddOrder(ctx, s.txm.DB(ctx), o); err != nil {
			return err
		}
		if err := s.invoice.Schedule(ctx, s.txm.DB(ctx), o); err != nil {
			return err
		}
		if err := s.confirm.Schedule(ctx, o.Customer, o.ID); err != nil {
			return err
		}
		return pay() // an error takes back the order and both calls
	})
}

// placeOnAccount is the explicit mode: tx is passed by hand. It sends no mail.
func (s *shop) placeOnAccount(ctx context.Context, o order, pay func() error) error {
	return s.txm.RunTx(ctx, func(ctx context.Context, tx *txctx.Tx) (err error) {
		if o.ID, err = s.repo.AddOrder(ctx, tx, o); err != nil {
			return err
		}
		if err := s.invoice.Schedule(ctx, tx, o); err != nil {
			return err
		}
		return pay()
	})
}

func paid() error     { return nil }
func declined() error { return errDeclined }
