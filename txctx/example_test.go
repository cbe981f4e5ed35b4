package txctx_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"

	jet "github.com/go-jet/jet/v2/sqlite"

	"github.com/jetoutbox/outbox/dialects/sqlitedialect"
	"github.com/jetoutbox/outbox/listener"
	"github.com/jetoutbox/outbox/txctx"
)

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func openShop() *sql.DB {
	db, err := sqlitedialect.Open(":memory:")
	check(err)
	_, err = db.ExecContext(context.Background(), "CREATE TABLE customers (name TEXT PRIMARY KEY)")
	check(err)
	return db
}

// addCustomer spells out a table that jet would generate.
func addCustomer(name string) jet.InsertStatement {
	column := jet.StringColumn("name")
	return jet.NewTable("", "customers", "", column).INSERT(column).VALUES(name)
}

func printCustomers(db *sql.DB) {
	var names string
	check(db.QueryRowContext(context.Background(), "SELECT group_concat(name, ', ' ORDER BY name) FROM customers").Scan(&names))
	fmt.Println(names)
}

func ExampleManager_Run() {
	db := openShop()
	defer db.Close()
	txm := txctx.NewManager(db, sqlitedialect.New())

	check(txm.Run(context.Background(), func(ctx context.Context) error {
		_, err := addCustomer("first").ExecContext(ctx, txm.DB(ctx))
		return err
	}))
	printCustomers(db)
	// Output: first
}

func ExampleTx_RunTx() {
	db := openShop()
	defer db.Close()
	txm := txctx.NewManager(db, sqlitedialect.New())

	check(txm.RunTx(context.Background(), func(ctx context.Context, tx *txctx.Tx) error {
		err := tx.RunTx(ctx, func(ctx context.Context, tx *txctx.Tx) error {
			if _, err := addCustomer("undone").ExecContext(ctx, tx); err != nil {
				return err
			}
			return errors.New("changed my mind")
		})
		fmt.Println("savepoint:", err)
		tx.AfterCommit(func(context.Context) { printCustomers(db) })
		_, err = addCustomer("kept").ExecContext(ctx, tx)
		return err
	}))
	// Output:
	// savepoint: changed my mind
	// kept
}

func ExampleManager_Adopt() {
	ctx, db := context.Background(), openShop()
	defer db.Close()
	txm := txctx.NewManager(db, sqlitedialect.New())

	theirs, err := db.BeginTx(ctx, nil)
	check(err)
	tx := txm.Adopt(ctx, theirs)
	tx.AfterCommit(func(context.Context) { printCustomers(db) })
	_, err = addCustomer("adopted").ExecContext(ctx, tx)
	check(err)

	check(theirs.Commit())
	tx.Committed()
	// Output: adopted
}

func ExampleNewManager_listener() {
	db := openShop()
	defer db.Close()
	txm := txctx.NewManager(db, sqlitedialect.New(), listener.Func(func(_ context.Context, e listener.TxEvent) {
		fmt.Println(e.Kind, e.Err)
	}))

	_ = txm.Run(context.Background(), func(context.Context) error { return errors.New("out of stock") })
	// Output:
	// begin <nil>
	// rollback out of stock
}
