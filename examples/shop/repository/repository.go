// Package repository stores the shop's orders and invoices. jet's tables belong
// to one kind of database, so there is a small repository for each.
package repository

import (
	"context"

	"github.com/go-jet/jet/v2/qrm"
)

// Order is a row of the orders table.
type Order struct {
	ID       int64
	Customer string
	Cents    int64
}

// Repository knows nothing of the outbox: db is a transaction or the pool.
type Repository interface {
	// AddOrder stores an order and returns its id.
	AddOrder(ctx context.Context, db qrm.DB, o Order) (int64, error)
	AddInvoice(ctx context.Context, db qrm.DB, o Order) error
	OrderIDs(ctx context.Context, db qrm.DB) ([]int64, error)
	// InvoicedIDs returns the order id of each invoice.
	InvoicedIDs(ctx context.Context, db qrm.DB) ([]int64, error)
}
