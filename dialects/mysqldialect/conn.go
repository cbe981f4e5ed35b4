package mysqldialect

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"strings"
	"time"

	"github.com/jetoutbox/outbox/dialects"
	"github.com/jetoutbox/outbox/dialects/internal/guard"
	"github.com/jetoutbox/outbox/dialects/internal/sqltext"
	"github.com/jetoutbox/outbox/internal/query"
)

type driverConn interface {
	guard.Conn
	driver.ConnBeginTx
}

// sessionLevel is what a connection knows of its default isolation level.
type sessionLevel int

const (
	levelNotAsked sessionLevel = iota
	levelReadCommitted
	levelOther // or changed by the application
)

type backend struct {
	driverConn
	level  sessionLevel
	broken bool // a transaction may still be open
}

func (b *backend) IsValid() bool { return !b.broken && b.driverConn.IsValid() }

// Start skips SET TRANSACTION where the session is READ COMMITTED already. It
// never changes the session's level, which the application's statements rely on.
func (b *backend) Start(ctx context.Context, opts driver.TxOptions) error {
	if sql.IsolationLevel(opts.Isolation) == sql.LevelReadCommitted {
		if b.level == levelNotAsked {
			b.level = b.askLevel(ctx)
		}
		if b.level == levelReadCommitted {
			opts.Isolation = driver.IsolationLevel(sql.LevelDefault)
		}
	}
	_, err := b.BeginTx(ctx, opts)
	return err
}

func (b *backend) askLevel(ctx context.Context) sessionLevel {
	rows, err := b.driverConn.QueryContext(ctx, "SHOW SESSION VARIABLES WHERE Variable_name IN "+
		"('transaction_isolation', 'tx_isolation') AND Value = 'READ-COMMITTED'", nil)
	if err != nil {
		return levelOther
	}
	if errors.Join(rows.Next(make([]driver.Value, 2)), rows.Close()) != nil {
		return levelOther
	}
	return levelReadCommitted
}

// note stops trusting the session's level after a statement that could change it.
func (b *backend) note(query string) {
	if b.level != levelOther && sqltext.MySQL.Classify(query, maySetLevel) != 0 {
		b.level = levelOther
	}
}

func maySetLevel(s sqltext.Statement) dialects.Effect {
	if s.Head[0].Is("SET") && !strings.HasPrefix(string(s.Head[1]), query.RecallPrefix) {
		return dialects.Opaque
	}
	return effectOf(s) & (dialects.Opaque | dialects.Ends)
}

func (b *backend) ExecContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Result, error) {
	b.note(query)
	return b.driverConn.ExecContext(ctx, query, args)
}

func (b *backend) QueryContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Rows, error) {
	b.note(query)
	return b.driverConn.QueryContext(ctx, query, args)
}

func (b *backend) PrepareContext(ctx context.Context, query string) (driver.Stmt, error) {
	b.note(query)
	return b.driverConn.PrepareContext(ctx, query)
}

func (b *backend) Alive(cause error) bool { return alive(cause, b.control) }

func (b *backend) control(query string) error {
	ctx, cancel := context.WithTimeout(context.Background(), guard.Grace)
	defer cancel()
	_, err := b.driverConn.ExecContext(ctx, query, nil)
	return err
}

func (b *backend) Commit(ctx context.Context, _ []dialects.Statement) error {
	if !b.IsValid() {
		return dialects.Ended(driver.ErrBadConn)
	}
	if ctx.Done() != nil {
		// Hanging up as soon as ctx ends would lose the outcome.
		patient, cancel := context.WithCancel(context.Background())
		defer cancel()
		defer context.AfterFunc(ctx, func() { time.AfterFunc(guard.Grace, cancel) })()
		ctx = patient
	}
	_, err := b.driverConn.ExecContext(ctx, "COMMIT", nil)
	b.broken = err != nil
	return guard.Verdict(err, rejected)
}

func (b *backend) Rollback() error {
	if !b.IsValid() {
		return nil // the server rolls back when the connection closes
	}
	err := b.control("ROLLBACK")
	b.broken = err != nil
	return err
}
