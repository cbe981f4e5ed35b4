package pgdialect

import (
	"context"
	"database/sql"
	"embed"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/jetoutbox/outbox/dialects"
	"github.com/jetoutbox/outbox/gen/postgres/table"
	"github.com/jetoutbox/outbox/internal/query"
)

//go:embed migrations
var migrations embed.FS

type storage struct{}

// Storage renders the outbox's own statements.
func (dialect) Storage() query.Dialect { return storage{} }

func (storage) Traits() query.Traits {
	return query.Traits{
		Compound: true, Schemas: true, Partial: true, Rows: 2000, Branches: 2000,
		// A plan made while the table was empty is kept after it has filled.
		// These settings leave the planner only the index that gives the order.
		Preamble: "SELECT set_config('enable_seqscan', 'off', true), set_config('enable_bitmapscan', 'off', true)," +
			" set_config('enable_sort', 'off', true), set_config('jit', 'off', true)," +
			" set_config('plan_cache_mode', 'force_generic_plan', true)",
	}
}

func (storage) Generated() query.Generated {
	return query.Generated{
		Entries: table.Jetoutbox.AS(""), Unique: table.JetoutboxUnique.AS(""),
		Archive: table.JetoutboxArchive.AS(""), Control: table.JetoutboxControl.AS(""),
	}
}

func (storage) Quote(identifier string) string { return `"` + identifier + `"` }

func (storage) IsConflict(err error) bool {
	var server *pgconn.PgError
	return errors.As(err, &server) && server.Code == "23505"
}

func (storage) Migrations() fs.FS { return migrations }

// lockSpace keeps a table's advisory locks apart from others. It leaves the
// schema out, because one process may name it and another rely on search_path.
func lockSpace(t query.Table) int32 {
	return int32(crc32.ChecksumIEEE([]byte("jetoutbox "+t.Name)) >> 1)
}

func (s storage) Migrating(ctx context.Context, db *sql.DB, t query.Table, fn func(query.Session) error) error {
	tx, err := db.BeginTx(ctx, &sql.TxOptions{Isolation: sql.LevelReadCommitted})
	if err != nil {
		return err
	}
	defer tx.Rollback()
	// One lock for all tables, since two of them may need the same new schema.
	if _, err := tx.ExecContext(ctx, fmt.Sprintf("SELECT pg_advisory_xact_lock(%d, -1)", lockSpace(query.Table{}))); err != nil {
		return err
	}
	if err := fn(tx); err != nil {
		return err
	}
	return tx.Commit()
}

// Pipeline sends statements in one round trip, in a READ COMMITTED transaction
// if they write. It reports false, having sent nothing, if conn is not pgx's.
func (storage) Pipeline(ctx context.Context, conn *sql.Conn, write bool, statements []dialects.Statement) (sent bool, err error) {
	if write {
		all := append(make([]dialects.Statement, 0, len(statements)+2), dialects.Statement{SQL: "BEGIN ISOLATION LEVEL READ COMMITTED"})
		statements = append(append(all, statements...), dialects.Statement{SQL: "COMMIT"})
	}
	return withPgx(conn, func(c *pgx.Conn) error {
		err := sendBatch(ctx, c, statements)
		if err != nil && !c.IsClosed() && c.PgConn().TxStatus() != 'I' {
			_, _ = c.Exec(ctx, "ROLLBACK") // if this fails too, the pool drops the connection
		}
		return err
	})
}

// Replan makes the server plan a statement for its arguments and today's table.
func (storage) Replan(args []any) []any { return append([]any{pgx.QueryExecModeExec}, args...) }

func withPgx(conn *sql.Conn, fn func(*pgx.Conn) error) (ok bool, err error) {
	err = conn.Raw(func(driverConn any) error {
		var c interface{ Conn() *pgx.Conn }
		if c, ok = driverConn.(interface{ Conn() *pgx.Conn }); !ok {
			return nil
		}
		return fn(c.Conn())
	})
	return ok, err
}
