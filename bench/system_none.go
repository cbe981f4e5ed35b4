package main

import (
	"context"
	"database/sql"
)

// noOutbox is the business transaction alone. Its entries arrive when COMMIT returns.
type noOutbox struct {
	t  *trial
	db *sql.DB
}

func openNone(_ context.Context, t *trial) (system, error) {
	open := t.bestPlainPool
	if t.contender.name == noneOpen {
		open = t.dialectPool
	}
	db, err := open()
	return noOutbox{t, db}, err
}

func (s noOutbox) commit(ctx context.Context, b batch) error {
	if err := s.t.commitSQL(ctx, s.db, b, func(*sql.Tx) error { return nil }); err != nil {
		return err
	}
	for i := range b.n {
		s.t.arrive(b.first + i)
	}
	return nil
}

func (noOutbox) work(ctx context.Context) error {
	<-ctx.Done()
	return nil
}

func (noOutbox) table() string      { return "business" }
func (noOutbox) unfinished() string { return "SELECT 1 FROM business WHERE 1 = 0" }
