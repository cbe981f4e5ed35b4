// Package sqlitedialect connects the transaction manager and the outbox to
// SQLite, through mattn/go-sqlite3. It needs cgo.
//
//	db, err := sqlitedialect.Open("shop.db")
//	txm := txctx.NewManager(db, sqlitedialect.New())
package sqlitedialect

import (
	"context"
	"database/sql"
	"errors"
	"strings"

	"github.com/mattn/go-sqlite3"

	"github.com/jetoutbox/outbox/dialects"
	"github.com/jetoutbox/outbox/dialects/internal/sqltext"
)

type dialect struct{ lobbies *lobbies }

// New returns the SQLite dialect.
func New() dialects.Dialect { return dialect{&lobbies{open: map[*sql.DB]*lobby{}}} }

func (dialect) Name() string { return "sqlite" }

func (dialect) SingleWriter() bool { return true }

func (dialect) Classify(query string) dialects.Effect {
	return sqltext.SQLite.Classify(query, effectOf)
}

func effectOf(s sqltext.Statement) dialects.Effect {
	switch first := s.Head[0]; {
	case first.Is("INSERT", "UPDATE", "DELETE", "REPLACE", "CREATE", "DROP", "ALTER", "VACUUM", "REINDEX", "ANALYZE"),
		// REPLACE is also a function; as a statement it comes with INTO.
		first.Is("WITH") && s.Has("INTO", "UPDATE", "DELETE"):
		return dialects.Writes
	}
	return s.Control()
}

// Alive tries BEGIN, which fails inside a transaction. If it succeeds, the new
// transaction keeps later statements out of autocommit until the rollback.
func (dialect) Alive(ctx context.Context, tx *sql.Tx, _ error) bool {
	_, err := tx.ExecContext(ctx, "BEGIN")
	return err != nil && strings.Contains(err.Error(), "within a transaction")
}

func (dialect) Retryable(err error) bool {
	e, ok := errors.AsType[sqlite3.Error](err)
	return ok && (e.Code == sqlite3.ErrBusy || e.Code == sqlite3.ErrLocked)
}

// rejected excludes I/O errors, which can strike once the commit is on disk.
func rejected(err error) bool {
	e, ok := errors.AsType[sqlite3.Error](err)
	return ok && e.Code != sqlite3.ErrIoErr
}
