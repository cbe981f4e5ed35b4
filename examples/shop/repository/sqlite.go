package repository

import (
	"context"

	"github.com/go-jet/jet/v2/qrm"

	"github.com/jetoutbox/outbox/examples/shop/gen/sqlite/table"
)

// SQLite is the repository for SQLite.
type SQLite struct{}

// AddOrder implements [Repository].
func (SQLite) AddOrder(ctx context.Context, db qrm.DB, o Order) (int64, error) {
	err := table.Orders.INSERT(table.Orders.MutableColumns).MODEL(o).
		RETURNING(table.Orders.ID.AS("order.id")).QueryContext(ctx, db, &o)
	return o.ID, err
}

// AddInvoice implements [Repository].
func (SQLite) AddInvoice(ctx context.Context, db qrm.DB, o Order) error {
	_, err := table.Invoices.INSERT(table.Invoices.OrderID, table.Invoices.Cents).VALUES(o.ID, o.Cents).ExecContext(ctx, db)
	return err
}

// OrderIDs implements [Repository].
func (SQLite) OrderIDs(ctx context.Context, db qrm.DB) (ids []int64, err error) {
	err = table.Orders.SELECT(table.Orders.ID).QueryContext(ctx, db, &ids)
	return ids, err
}

// InvoicedIDs implements [Repository].
func (SQLite) InvoicedIDs(ctx context.Context, db qrm.DB) (ids []int64, err error) {
	err = table.Invoices.SELECT(table.Invoices.OrderID).QueryContext(ctx, db, &ids)
	return ids, err
}
