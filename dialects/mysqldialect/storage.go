package mysqldialect

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"embed"
	"errors"
	"io/fs"

	"github.com/go-sql-driver/mysql"

	"github.com/jetoutbox/outbox/gen/mysql/table"
	"github.com/jetoutbox/outbox/internal/query"
)

//go:embed migrations
var migrations embed.FS

type storage struct{}

// Storage renders the outbox's own statements.
func (dialect) Storage() query.Dialect { return storage{} }

func (storage) Traits() query.Traits {
	// MariaDB turns a list of 1,000 into a join, which may scan and lock other rows.
	return query.Traits{Rows: 999, Branches: 250, Variables: true, IDStep: "@@auto_increment_increment"}
}

func (storage) Generated() query.Generated {
	return query.Generated{
		Entries: table.Jetoutbox.AS(""), Unique: table.JetoutboxUnique.AS(""),
		Archive: table.JetoutboxArchive.AS(""), Control: table.JetoutboxControl.AS(""),
	}
}

func (storage) Quote(identifier string) string { return "`" + identifier + "`" }

func (storage) IsConflict(err error) bool {
	var server *mysql.MySQLError
	return errors.As(err, &server) && server.Number == 1062
}

func (storage) Migrations() fs.FS { return migrations }

func (storage) Migrating(ctx context.Context, db *sql.DB, t query.Table, fn func(query.Session) error) error {
	conn, err := db.Conn(ctx)
	if err != nil {
		return err
	}
	// Dropping the connection frees the lock, whatever state it is in.
	defer func() { _ = conn.Raw(func(any) error { return driver.ErrBadConn }) }()

	var locked sql.NullBool
	lock := "SELECT GET_LOCK(CONCAT('jetoutbox ', CRC32(CONCAT_WS('.', DATABASE(), '" + t.Name + "'))), 3600)"
	if err := conn.QueryRowContext(ctx, lock).Scan(&locked); err != nil {
		return err
	}
	if !locked.Bool {
		return errors.New("another process has held the migration lock for an hour")
	}
	return fn(conn)
}
