package repository

import (
	"context"

	"github.com/go-jet/jet/v2/qrm"

	"github.com/jetoutbox/outbox/examples/shop/gen/postgres/table"
)

// Postgres is the repository for PostgreSQL.
type Postgres struct{}

// AddOrder implements [Repository].
func (Postgres) AddOrder(ctx context.Context, db qrm.DB, o Order) (int64, error) {
	err := table.Orders.INSERT(table.Orders.MutableColumns).MODEL(o).
		RETURNING(table.Orders.ID.AS("order.id")).QueryContext(ctx, db, &o)
	return o.ID, err
}

// AddInvoice implements [Repository].
func (Postgres) AddInvoice(ctx context.Context, db qrm.DB, o Order) error {
	_, err := table.Invoices.INSERT(table.Invoices.OrderID, table.Invoices.Cents).VALUES(o.ID, o.Cents).ExecContext(ctx, db)
	return err
}

// OrderIDs implements [Repository].
func (Postgres) OrderIDs(ctx context.Context, db qrm.DB) (ids []int64, err error) {
	err = table.Orders.SELECT(table.Orders.ID).QueryContext(ctx, db, &ids)
	return ids, err
}

// InvoicedIDs implements [Repository].
func (Postgres) InvoicedIDs(ctx context.Context, db qrm.DB) (ids []int64, err error) {
	err = table.Invoices.SELECT(table.Invoices.OrderID).QueryContext(ctx, db, &ids)
	return ids, err
}
