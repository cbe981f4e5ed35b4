package main

import (
	"context"
	"database/sql"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
)

// commitSQL runs b through database/sql. enqueue stores its entries.
func (t *trial) commitSQL(ctx context.Context, db *sql.DB, b batch, enqueue func(*sql.Tx) error) error {
	tx, err := db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer tx.Rollback()
	err = b.run(func() error {
		_, err := tx.ExecContext(ctx, t.db.insert, b.first)
		return err
	}, func() error { return enqueue(tx) })
	if err != nil {
		return err
	}
	return tx.Commit()
}

// commitPgx is commitSQL through pgx.
func (t *trial) commitPgx(ctx context.Context, pool *pgxpool.Pool, b batch, enqueue func(pgx.Tx) error) error {
	return pgx.BeginFunc(ctx, pool, func(tx pgx.Tx) error {
		return b.run(func() error {
			_, err := tx.Exec(ctx, t.db.insert, b.first)
			return err
		}, func() error { return enqueue(tx) })
	})
}

// run is the body of every system's transaction.
func (b batch) run(insert, enqueue func() error) error {
	if b.business {
		if err := insert(); err != nil {
			return err
		}
	}
	if b.n > 0 {
		if err := enqueue(); err != nil {
			return err
		}
	}
	if b.committing != nil {
		b.committing()
	}
	return nil
}
