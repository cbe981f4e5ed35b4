package pgdialect

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"

	"github.com/jetoutbox/outbox/dialects"
	"github.com/jetoutbox/outbox/dialects/internal/guard"
)

// Transaction states, as the server reports them.
const (
	txIdle   = 'I'
	txFailed = 'E'
)

type stdConn = stdlib.Conn

// session is what sql.Conn.Raw hands out.
type session struct {
	*guard.Session
	backend *backend
}

// Conn returns the pgx connection, as stdlib's Conn does.
func (s session) Conn() *pgx.Conn {
	ctx, cancel := context.WithTimeout(context.Background(), guard.Grace)
	defer cancel()
	if s.backend.sendBegin(ctx) != nil {
		_ = s.backend.Close() // or the caller's statements would run outside the transaction
	}
	return s.backend.Conn()
}

// backend holds BEGIN back until there is a statement to send with it.
type backend struct {
	*stdConn
	begin string // not yet sent
}

func (b *backend) status() byte { return b.Conn().PgConn().TxStatus() }

func (b *backend) IsValid() bool { return !b.Conn().IsClosed() }

func (b *backend) Alive(error) bool { return b.IsValid() }

func (b *backend) Start(_ context.Context, opts driver.TxOptions) error {
	if !b.IsValid() {
		return driver.ErrBadConn
	}
	switch level := sql.IsolationLevel(opts.Isolation); level {
	case sql.LevelDefault:
		b.begin = "BEGIN"
	case sql.LevelReadUncommitted:
		b.begin = "BEGIN ISOLATION LEVEL READ UNCOMMITTED"
	case sql.LevelReadCommitted:
		b.begin = "BEGIN ISOLATION LEVEL READ COMMITTED"
	case sql.LevelRepeatableRead, sql.LevelSnapshot:
		b.begin = "BEGIN ISOLATION LEVEL REPEATABLE READ"
	case sql.LevelSerializable:
		b.begin = "BEGIN ISOLATION LEVEL SERIALIZABLE"
	default:
		return fmt.Errorf("pgdialect: PostgreSQL has no isolation level %v", level)
	}
	if opts.ReadOnly {
		b.begin += " READ ONLY"
	}
	return nil
}

func (b *backend) sendBegin(ctx context.Context) error {
	if b.begin == "" {
		return nil
	}
	_, err := b.Conn().Exec(ctx, b.begin)
	if err == nil {
		b.begin = ""
	}
	return err
}

func (b *backend) ExecContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Result, error) {
	if b.begin != "" && (dialect{}).Classify(query)&dialects.Ends == 0 && (len(args) == 0 || !isMode(args[0].Value)) {
		tag, err := b.execWithBegin(ctx, query, args)
		if err == nil || !b.IsValid() || b.status() != txIdle {
			b.begin = ""
			return driver.RowsAffected(tag.RowsAffected()), err
		}
		// It failed before BEGIN ran, so nothing ran. The long way round leaves
		// the transaction in the state that this error should leave it in.
	}
	if err := b.sendBegin(ctx); err != nil {
		return nil, err
	}
	return b.stdConn.ExecContext(ctx, query, args)
}

func (b *backend) execWithBegin(ctx context.Context, query string, args []driver.NamedValue) (pgconn.CommandTag, error) {
	if len(args) == 0 {
		// The simple protocol, as in pgx: only it takes several statements.
		return b.Conn().Exec(ctx, b.begin+";"+query)
	}
	values := make([]any, len(args))
	for i, arg := range args {
		values[i] = arg.Value
	}
	results := b.Conn().SendBatch(ctx, &pgx.Batch{QueuedQueries: []*pgx.QueuedQuery{{SQL: b.begin}, {SQL: query, Arguments: values}}})
	tag, err := results.Exec()
	if err == nil {
		tag, err = results.Exec()
	}
	if closeErr := results.Close(); err == nil {
		err = closeErr
	}
	return tag, err
}

func (b *backend) QueryContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Rows, error) {
	if err := b.sendBegin(ctx); err != nil {
		return nil, err
	}
	return b.stdConn.QueryContext(ctx, query, args)
}

func (b *backend) PrepareContext(ctx context.Context, query string) (driver.Stmt, error) {
	// Behind a pooler, only BEGIN pins the server that will know the statement.
	if err := b.sendBegin(ctx); err != nil {
		return nil, err
	}
	stmt, err := b.stdConn.PrepareContext(ctx, query)
	if err != nil {
		return nil, err
	}
	return guard.Forwarded{Stmt: stmt}, nil
}

func (b *backend) Commit(ctx context.Context, last []dialects.Statement) error {
	err := b.commit(ctx, last)
	if err != nil {
		_ = b.Rollback() // closes the connection if it fails
	}
	return err
}

func (b *backend) commit(ctx context.Context, last []dialects.Statement) error {
	begin := b.begin
	b.begin = ""
	switch {
	case begin != "" && len(last) == 0:
		return nil
	case !b.IsValid():
		return dialects.Ended(driver.ErrBadConn)
	case b.status() == txFailed:
		return dialects.Ended(pgx.ErrTxCommitRollback)
	}
	all := make([]dialects.Statement, 0, len(last)+2)
	if begin != "" {
		all = append(all, dialects.Statement{SQL: begin})
	}
	all = append(all, last...)
	tail := len(all)
	for tail > 0 && !travelsAlone(all[tail-1]) {
		tail--
	}
	if err := sendBatch(ctx, b.Conn(), all[:tail]); err != nil {
		return err
	}
	if ctx.Done() != nil {
		defer b.hurryAfter(ctx)()
		ctx = context.WithoutCancel(ctx)
	}
	var err error
	if tail == len(all) {
		_, err = b.Conn().Exec(ctx, "COMMIT")
	} else {
		// A Row's error comes too late to matter: COMMIT is already on its way.
		_, err = pipeline(ctx, b.Conn(), append(all[tail:], dialects.Statement{SQL: "COMMIT"}))
	}
	return guard.Verdict(err, func(err error) bool {
		_, unsent := errors.AsType[pgx.ErrPreprocessingBatch](err)
		_, answered := errors.AsType[*pgconn.PgError](err)
		// pgx hangs up on any I/O error, so its own error on a live connection precedes sending.
		return unsent || rejected(err) || !answered && b.IsValid()
	})
}

// hurryAfter bounds a commit whose context ends. Hanging up would lose the
// outcome, so it first waits, then asks the server to cancel and hears its answer.
func (b *backend) hurryAfter(ctx context.Context) (stop func()) {
	conn := b.Conn().PgConn()
	finished, hurried := make(chan struct{}), make(chan bool, 1)
	unwatch := context.AfterFunc(ctx, func() {
		select {
		case <-finished:
			hurried <- false
		case <-time.After(time.Second):
			ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), guard.Grace)
			defer cancel()
			// If either fails, the connection is lost and the commit returns by itself.
			_ = conn.Conn().SetDeadline(time.Now().Add(guard.Grace))
			_ = conn.CancelRequest(ctx)
			hurried <- true
		}
	})
	return func() {
		close(finished)
		if !unwatch() && <-hurried {
			_ = b.Close() // a late cancellation must not hit the next user
		}
	}
}

func (b *backend) Rollback() error {
	b.begin = ""
	if !b.IsValid() || b.status() == txIdle {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), guard.Grace)
	defer cancel()
	if _, err := b.Conn().Exec(ctx, "ROLLBACK"); err != nil {
		return errors.Join(err, b.Close())
	}
	return nil
}
