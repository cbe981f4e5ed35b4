package pgdialect_test

import (
	"bytes"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/jetoutbox/outbox/dialects"
	"github.com/jetoutbox/outbox/dialects/pgdialect"
	"github.com/jetoutbox/outbox/internal/testdb"
)

const insertItem = "INSERT INTO items VALUES ($1)"

func openItems(t *testing.T, dsn string) *sql.DB {
	t.Helper()
	db, err := pgdialect.Open(dsn)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, db.Close()) })
	db.SetMaxOpenConns(1)
	_, err = db.Exec("DROP TABLE IF EXISTS items; CREATE TABLE items (id int PRIMARY KEY)")
	require.NoError(t, err)
	return db
}

func beginTx(t *testing.T, db *sql.DB) dialects.Tx {
	t.Helper()
	tx, err := pgdialect.New().Begin(t.Context(), db, sql.TxOptions{})
	require.NoError(t, err)
	return tx
}

func countItems(t *testing.T, db *sql.DB) (n int) {
	t.Helper()
	require.NoError(t, db.QueryRow("SELECT count(*) FROM items").Scan(&n))
	return n
}

func withPgxConn(t *testing.T, conn *sql.Conn, fn func(*pgx.Conn)) {
	t.Helper()
	require.NoError(t, conn.Raw(func(c any) error {
		fn(c.(interface{ Conn() *pgx.Conn }).Conn())
		return nil
	}))
}

func TestNoStatementEscapesItsTransactionInAnyExecMode(t *testing.T) {
	t.Parallel()
	direct := testdb.New(t, testdb.Postgres, "exec")
	for _, mode := range []string{"cache_statement", "cache_describe", "describe_exec", "exec", "simple_protocol"} {
		u, err := url.Parse(direct.DSN)
		require.NoError(t, err)
		q := u.Query()
		q.Set("default_query_exec_mode", mode)
		u.RawQuery = q.Encode()
		t.Run(mode, func(t *testing.T) { checkNothingEscapes(t, openItems(t, u.String())) })
	}
}

func TestNoStatementEscapesItsTransactionBehindPgBouncer(t *testing.T) {
	t.Parallel()
	checkNothingEscapes(t, openItems(t, testdb.New(t, testdb.Postgres, "pgbouncer", "exec").DSN))
}

func checkNothingEscapes(t *testing.T, db *sql.DB) {
	t.Helper()
	for _, first := range []dialects.Statement{
		{SQL: insertItem, Args: []any{1}},
		{SQL: insertItem, Args: []any{pgx.QueryExecModeExec, 1}},
		{SQL: "INSERT INTO items VALUES (1) -- comment"},
		{SQL: "CREATE TABLE other (id int); INSERT INTO items VALUES (1)"},
		{SQL: insertItem + " RETURNING id", Args: []any{1}, Row: func(dialects.Scanner) error { return nil }},
	} {
		first.Result = func(r sql.Result) error {
			n, err := r.RowsAffected()
			assert.Equal(t, int64(1), n, first.SQL)
			return err
		}
		tx := beginTx(t, db)
		require.NoError(t, dialects.Run(t.Context(), tx.SQL(), first))
		require.NoError(t, tx.Rollback())
		assert.Zero(t, countItems(t, db), first.SQL)
	}
	for _, bad := range []dialects.Statement{
		{SQL: "not sql"},
		{SQL: "not sql $1", Args: []any{1}},
		{SQL: "INSERT INTO items VALUES ($1), ($1)", Args: []any{1}},
	} {
		tx := beginTx(t, db)
		require.Error(t, dialects.Run(t.Context(), tx.SQL(), bad))
		_, err := tx.SQL().Exec(insertItem, 2)
		require.ErrorContains(t, err, "transaction is aborted", bad.SQL)
		require.ErrorIs(t, tx.Commit(t.Context()), dialects.ErrAborted)
	}

	unsendable := dialects.Statement{SQL: insertItem, Args: []any{make(chan int)}}
	tx := beginTx(t, db)
	require.Error(t, dialects.Run(t.Context(), tx.SQL(), unsendable))
	// In some modes pgx hangs up on a batch that it cannot encode.
	if _, err := tx.SQL().Exec(insertItem, 1); err != nil {
		require.ErrorIs(t, err, dialects.ErrAborted)
	}
	require.NoError(t, tx.Rollback())
	err := beginTx(t, db).Commit(t.Context(), dialects.Statement{SQL: insertItem, Args: []any{1}}, unsendable)
	require.Error(t, err)
	require.NotErrorIs(t, err, dialects.ErrCommitUnknown)
	assert.Zero(t, countItems(t, db))

	var ids []int64
	require.NoError(t, beginTx(t, db).Commit(t.Context(),
		dialects.Statement{SQL: insertItem, Args: []any{pgx.QueryExecModeExec, 1}},
		dialects.Statement{SQL: insertItem + " RETURNING id", Args: []any{2}, Row: func(row dialects.Scanner) error { return row.Scan(new(bool), nil) }},
		dialects.Statement{SQL: "SELECT array_agg(id ORDER BY id) FROM items", Row: func(row dialects.Scanner) error { return row.Scan(&ids) }},
	), "a Row cannot veto a COMMIT that has been sent")
	assert.Equal(t, []int64{1, 2}, ids)
	assert.Equal(t, 2, countItems(t, db))
}

// answers counts the server's ReadyForQuery messages, one for each round trip.
type answers int

func (a *answers) Write(line []byte) (int, error) {
	*a += answers(bytes.Count(line, []byte("ReadyForQuery")))
	return len(line), nil
}

func TestAnExecAndACommitWithItsLastStatementsTakeTwoRoundTrips(t *testing.T) {
	t.Parallel()
	db := openItems(t, testdb.New(t, testdb.Postgres, "exec").DSN)
	var trips answers
	conn, err := db.Conn(t.Context())
	require.NoError(t, err)
	withPgxConn(t, conn, func(c *pgx.Conn) { c.PgConn().Frontend().Trace(&trips, pgproto3.TracerOptions{}) })
	require.NoError(t, conn.Close())

	tx := beginTx(t, db)
	trips = 0 // the pool may have pinged
	_, err = tx.SQL().Exec(insertItem, 1)
	require.NoError(t, err)
	require.NoError(t, tx.Commit(t.Context(), dialects.Statement{SQL: insertItem, Args: []any{2}}, dialects.Statement{SQL: insertItem, Args: []any{3}}))
	assert.Equal(t, answers(2), trips)
	assert.Equal(t, 3, countItems(t, db))
}

func TestTheRawConnectionIsInsideTheTransactionWithItsOptions(t *testing.T) {
	t.Parallel()
	conn, err := openItems(t, testdb.New(t, testdb.Postgres).DSN).Conn(t.Context())
	require.NoError(t, err)
	defer conn.Close()
	for _, level := range []sql.IsolationLevel{sql.LevelReadUncommitted, sql.LevelReadCommitted, sql.LevelRepeatableRead, sql.LevelSerializable} {
		tx, err := conn.BeginTx(t.Context(), &sql.TxOptions{Isolation: level, ReadOnly: true})
		require.NoError(t, err)
		var got string
		withPgxConn(t, conn, func(c *pgx.Conn) {
			require.NoError(t, c.QueryRow(t.Context(), "SELECT current_setting('transaction_isolation') || current_setting('transaction_read_only')").Scan(&got))
		})
		assert.Equal(t, strings.ToLower(level.String())+"on", got)
		require.NoError(t, tx.Commit())
	}
	_, err = conn.BeginTx(t.Context(), &sql.TxOptions{Isolation: sql.LevelLinearizable})
	require.ErrorContains(t, err, "Linearizable")
}

func TestACommitThatIsStuckWhenItsContextEndsIsACertainRollback(t *testing.T) {
	t.Parallel()
	db := openItems(t, testdb.New(t, testdb.Postgres).DSN)
	tx := beginTx(t, db)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	err := tx.Commit(ctx,
		dialects.Statement{SQL: insertItem, Args: []any{1}, Result: func(sql.Result) error { cancel(); return nil }},
		dialects.Statement{SQL: "SELECT pg_sleep(60)"})
	require.ErrorContains(t, err, "57014")
	require.NotErrorIs(t, err, dialects.ErrCommitUnknown)
	assert.False(t, pgdialect.New().Retryable(err))
	assert.Zero(t, countItems(t, db))
}

func TestOpenTakesPastedFormsAndKeepsPasswordsOutOfErrors(t *testing.T) {
	t.Parallel()
	for _, dsn := range []string{
		"postgres://u:hunter2@localhost:port/db", "postgres://u:hunter2%zz@localhost/db", "postgres://u:a/hunter2@localhost/db",
		"mysql://u:hunter2@localhost/db", "password = hunter2 port=x", "password=a hunter2", "host=localhost password=hunter2 sslmode=verify-full sslrootcert=missing.pem",
	} {
		_, err := pgdialect.Open(dsn)
		require.Error(t, err, dsn)
		assert.NotContains(t, err.Error(), "hunter2")
	}

	d := testdb.New(t, testdb.Postgres)
	config, err := pgx.ParseConfig(d.DSN)
	require.NoError(t, err)
	_, rest, _ := strings.Cut(d.DSN, "://")
	for _, dsn := range []string{
		" postgresql://" + rest + "\n", "PostgreSQL+psycopg://" + rest,
		fmt.Sprintf("host=%s port=%d user=%s password='%s' dbname=%s pool_max_conns=4", config.Host, config.Port, config.User, config.Password, config.Database),
	} {
		db, err := pgdialect.Open(dsn)
		require.NoError(t, err)
		assert.Equal(t, 32, db.Stats().MaxOpenConnections)
		require.NoError(t, errors.Join(db.Ping(), db.Close()))
	}
}
