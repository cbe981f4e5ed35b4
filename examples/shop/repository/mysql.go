package repository

import (
	"context"

	"github.com/go-jet/jet/v2/qrm"

	"github.com/jetoutbox/outbox/examples/shop/gen/mysql/table"
)

// MySQL is the repository for MySQL and MariaDB.
type MySQL struct{}

// AddOrder implements [Repository].
func (MySQL) AddOrder(ctx context.Context, db qrm.DB, o Order) (int64, error) {
	result, err := table.Orders.INSERT(table.Orders.MutableColumns).MODEL(o).ExecContext(ctx, db)
	if err != nil {
		return 0, err
	}
	return result.LastInsertId()
}

// AddInvoice implements [Repository].
func (MySQL) AddInvoice(ctx context.Context, db qrm.DB, o Order) error {
	_, err := table.Invoices.INSERT(table.Invoices.OrderID, table.Invoices.Cents).VALUES(o.ID, o.Cents).ExecContext(ctx, db)
	return err
}

// OrderIDs implements [Repository].
func (MySQL) OrderIDs(ctx context.Context, db qrm.DB) (ids []int64, err error) {
	err = table.Orders.SELECT(table.Orders.ID).QueryContext(ctx, db, &ids)
	return ids, err
}

// InvoicedIDs implements [Repository].
func (MySQL) InvoicedIDs(ctx context.Context, db qrm.DB) (ids []int64, err error) {
	err = table.Invoices.SELECT(table.Invoices.OrderID).QueryContext(ctx, db, &ids)
	return ids, err
}
