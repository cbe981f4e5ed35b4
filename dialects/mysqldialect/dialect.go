// Package mysqldialect connects the transaction manager and the outbox to
// MySQL 8 or MariaDB 10.11 and later, through go-sql-driver/mysql.
//
//	db, err := mysqldialect.Open("mysql://app@localhost/shop")
//	txm := txctx.NewManager(db, mysqldialect.New())
package mysqldialect

import (
	"context"
	"database/sql"
	"errors"
	"slices"

	"github.com/go-sql-driver/mysql"

	"github.com/jetoutbox/outbox/dialects"
	"github.com/jetoutbox/outbox/dialects/internal/guard"
	"github.com/jetoutbox/outbox/dialects/internal/sqltext"
)

// Server error numbers.
const (
	codeRecordChanged  = 1020 // MariaDB's snapshot isolation
	codeDuplicateEntry = 1062
	codeLockTimeout    = 1205
	codeDeadlock       = 1213
	codeReadOnlyServer = 1290
	codeGroupConflict  = 3101 // group replication's certification
)

type dialect struct{}

// New returns the dialect of MySQL and MariaDB.
func New() dialects.Dialect { return dialect{} }

func (dialect) Name() string { return "mysql" }

func (dialect) SingleWriter() bool { return false }

func (dialect) Begin(ctx context.Context, db *sql.DB, opts sql.TxOptions) (dialects.Tx, error) {
	return guard.Begin(ctx, db, opts, guard.Rules{Rejected: rejected})
}

func (dialect) Classify(query string) dialects.Effect { return sqltext.MySQL.Classify(query, effectOf) }

func effectOf(s sqltext.Statement) dialects.Effect {
	switch first, second := s.Head[0], s.Head[1]; {
	case first.Is("SELECT", "INSERT", "UPDATE", "DELETE"):
		return 0
	case first.Is("CREATE", "DROP") && (second.Is("TEMPORARY", "PREPARE") || s.Head[3].Is("TEMPORARY") && second.Is("OR")):
		return 0
	case first.Is("CREATE", "DROP", "ALTER", "RENAME", "TRUNCATE", "GRANT", "REVOKE", "LOCK", "FLUSH", "RESET",
		"OPTIMIZE", "REPAIR", "CHECK", "CACHE", "INSTALL", "UNINSTALL", "CHANGE", "STOP"),
		first.Is("ANALYZE") && (second.Is("TABLE", "TABLES") || s.Head[2].Is("TABLE", "TABLES")),
		first.Is("LOAD") && second.Is("INDEX"),
		first.Is("SET") && (second.Is("PASSWORD") || s.Has("autocommit")):
		return dialects.CommitsImplicitly
	case first.Is("CALL", "EXECUTE", "UNLOCK", "IF", "CASE", "LOOP", "WHILE", "REPEAT", "FOR"),
		first.Is("SET") && second.Is("STATEMENT"):
		return dialects.Opaque
	}
	return s.Control()
}

func (dialect) Alive(ctx context.Context, tx *sql.Tx, cause error) bool {
	return alive(cause, func(query string) error {
		_, err := tx.ExecContext(ctx, query)
		return err
	})
}

// alive asks the server unless cause settles it: what a lock timeout, for one,
// rolls back is a server setting. A savepoint outlives its statement only in a transaction.
func alive(cause error, exec func(string) error) bool {
	switch {
	case hasCode(cause, codeDuplicateEntry):
		return true
	case hasCode(cause, codeDeadlock):
		return false
	}
	return exec("SAVEPOINT txctx_probe") == nil && exec("RELEASE SAVEPOINT txctx_probe") == nil
}

func (dialect) Retryable(err error) bool {
	return hasCode(err, codeDeadlock, codeRecordChanged, codeGroupConflict)
}

// rejected lists the errors that prove a COMMIT failed. Others, such as a
// shutdown or a KILL, can follow one that succeeded.
func rejected(err error) bool {
	return dialect{}.Retryable(err) || hasCode(err, codeLockTimeout, codeReadOnlyServer)
}

func hasCode(err error, codes ...uint16) bool {
	e, ok := errors.AsType[*mysql.MySQLError](err)
	return ok && slices.Contains(codes, e.Number)
}
