package sqlitedialect

import (
	"context"
	"database/sql"
	"embed"
	"io/fs"
	"strings"

	"github.com/jetoutbox/outbox/gen/sqlite/table"
	"github.com/jetoutbox/outbox/internal/query"
)

//go:embed migrations
var migrations embed.FS

type storage struct{ dialect dialect }

// Storage renders the outbox's own statements.
func (d dialect) Storage() query.Dialect { return storage{d} }

func (storage) Traits() query.Traits { return query.Traits{Partial: true, Rows: 1000, Branches: 50} }

func (storage) Generated() query.Generated {
	return query.Generated{
		Entries: table.Jetoutbox.AS(""), Unique: table.JetoutboxUnique.AS(""),
		Archive: table.JetoutboxArchive.AS(""), Control: table.JetoutboxControl.AS(""),
	}
}

func (storage) Quote(identifier string) string { return "`" + identifier + "`" }

// IsConflict reads the text, because the driver's error type needs cgo.
func (storage) IsConflict(err error) bool {
	return err != nil && strings.Contains(err.Error(), "UNIQUE constraint failed")
}

func (storage) Migrations() fs.FS { return migrations }

func (s storage) Migrating(ctx context.Context, db *sql.DB, _ query.Table, fn func(query.Session) error) error {
	tx, err := s.dialect.Begin(ctx, db, sql.TxOptions{})
	if err != nil {
		return err
	}
	defer tx.Rollback()
	if err := fn(tx.SQL()); err != nil {
		return err
	}
	return tx.Commit(ctx)
}
