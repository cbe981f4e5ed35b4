package guard_test

import (
	"context"
	"database/sql"
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/jetoutbox/outbox/dialects"
	"github.com/jetoutbox/outbox/dialects/sqlitedialect"
	"github.com/jetoutbox/outbox/internal/testdb"
)

type pool struct {
	*sql.DB
	d *testdb.Database
}

// each runs test on every database, with a pool from Open and then with a plain one.
func each(t *testing.T, test func(t *testing.T, p pool)) {
	t.Helper()
	testdb.Each(t, func(t *testing.T, d *testdb.Database) {
		for _, db := range []*sql.DB{d.Open(t), d.OpenPlain(t)} {
			require.NoError(t, dialects.Run(t.Context(), db,
				dialects.Statement{SQL: "DROP TABLE IF EXISTS items"},
				dialects.Statement{SQL: "CREATE TABLE items (id INT PRIMARY KEY)"}))
			test(t, pool{db, d})
			assert.Zero(t, db.Stats().InUse)
		}
	})
}

const insert = "INSERT INTO items VALUES (1)"

func (p pool) begin(t *testing.T) dialects.Tx {
	t.Helper()
	tx, err := p.d.Dialect.Begin(t.Context(), p.DB, sql.TxOptions{})
	require.NoError(t, err)
	return tx
}

func (p pool) count(t *testing.T) (n int) {
	t.Helper()
	require.NoError(t, p.QueryRowContext(t.Context(), "SELECT COUNT(*) FROM items").Scan(&n))
	return n
}

func TestLastStatementsCommitTogetherOrNotAtAll(t *testing.T) {
	t.Parallel()
	each(t, func(t *testing.T, p pool) {
		first, veto := dialects.Statement{SQL: insert}, errors.New("veto")
		err := p.begin(t).Commit(t.Context(), first, first)
		require.Error(t, err)
		require.NotErrorIs(t, err, dialects.ErrCommitUnknown)
		require.ErrorIs(t, p.begin(t).Commit(t.Context(), dialects.Statement{SQL: insert, Result: func(sql.Result) error { return veto }}), veto)
		cancelled, cancel := context.WithCancel(t.Context())
		cancel()
		require.ErrorIs(t, p.begin(t).Commit(cancelled, first), context.Canceled)
		assert.Zero(t, p.count(t))

		var updated, seen int64
		tx := p.begin(t)
		require.NoError(t, tx.Commit(t.Context(), first,
			dialects.Statement{SQL: "UPDATE items SET id = 7", Result: func(r sql.Result) (err error) {
				updated, err = r.RowsAffected()
				return err
			}},
			dialects.Statement{SQL: "SELECT id FROM items", Row: func(row dialects.Scanner) error { return row.Scan(&seen) }},
		))
		require.NoError(t, tx.Rollback())
		require.ErrorIs(t, tx.Commit(t.Context()), sql.ErrTxDone)
		assert.Equal(t, []int64{1, 7}, []int64{updated, seen})
		assert.Equal(t, 1, p.count(t))
	})
}

func TestAStatementPreparedOnThePoolStaysInsideTheTransaction(t *testing.T) {
	t.Parallel()
	each(t, func(t *testing.T, p pool) {
		p.SetMaxOpenConns(1)
		write, err := p.PrepareContext(t.Context(), insert)
		require.NoError(t, err)
		defer write.Close()
		read, err := p.PrepareContext(t.Context(), "SELECT COUNT(*) FROM items")
		require.NoError(t, err)
		defer read.Close()

		tx := p.begin(t)
		_, err = tx.SQL().Stmt(write).Exec()
		require.NoError(t, err)
		_, err = tx.SQL().Stmt(write).Exec()
		require.Error(t, err)
		require.NoError(t, tx.Err(), "a duplicate does not end the transaction")
		require.NoError(t, tx.Rollback())
		var n int
		require.NoError(t, read.QueryRow().Scan(&n))
		assert.Zero(t, n)
	})
}

func TestAManagedTransactionCannotBeEndedFromBelow(t *testing.T) {
	t.Parallel()
	each(t, func(t *testing.T, p pool) {
		tx := p.begin(t)
		_, err := tx.SQL().Exec(insert)
		require.NoError(t, err)
		if !tx.Guarded() {
			require.NoError(t, tx.SQL().Rollback())
			require.ErrorIs(t, tx.Rollback(), dialects.ErrCommitUnknown)
			return
		}
		_, err = tx.SQL().Exec("COMMIT")
		require.ErrorIs(t, err, dialects.ErrTxControl)
		require.ErrorIs(t, tx.SQL().QueryRow("COMMIT").Err(), dialects.ErrTxControl)
		_, err = tx.SQL().Prepare("COMMIT")
		require.ErrorIs(t, err, dialects.ErrTxControl)
		require.ErrorIs(t, tx.SQL().Commit(), dialects.ErrTxControl)
		require.ErrorIs(t, tx.Commit(t.Context()), dialects.ErrTxControl)
		assert.Zero(t, p.count(t))
	})
}

func TestAnUnmanagedTransactionIsGuardedToo(t *testing.T) {
	t.Parallel()
	db, err := sqlitedialect.Open(":memory:")
	require.NoError(t, err)
	defer db.Close()
	_, err = db.Exec("CREATE TABLE items (id INT PRIMARY KEY ON CONFLICT ROLLBACK)")
	require.NoError(t, err)
	tx, err := db.Begin()
	require.NoError(t, err)
	_, err = tx.Exec(insert + ", (1)")
	require.Error(t, err)
	_, err = tx.Exec(insert)
	require.ErrorIs(t, err, dialects.ErrAborted)
	require.ErrorIs(t, tx.Commit(), dialects.ErrAborted)
	assert.Zero(t, pool{DB: db}.count(t))
}

func TestColumnTypesAreTheDriversOwn(t *testing.T) {
	t.Parallel()
	testdb.Each(t, func(t *testing.T, d *testdb.Database) {
		describe := func(db *sql.DB) []*sql.ColumnType {
			tx, err := db.Begin()
			require.NoError(t, err)
			rows, err := tx.Query("SELECT * FROM prices")
			require.NoError(t, err)
			types, err := rows.ColumnTypes()
			require.NoError(t, err)
			assert.False(t, rows.Next())
			assert.False(t, rows.NextResultSet())
			require.NoError(t, errors.Join(rows.Err(), tx.Commit()))
			return types
		}
		db := d.Open(t)
		_, err := db.Exec("CREATE TABLE prices (name VARCHAR(9) NOT NULL, price DECIMAL(6, 2))")
		require.NoError(t, err)
		assert.Equal(t, describe(d.OpenPlain(t)), describe(db))
	})
}

func TestEndingTheContextRollsBack(t *testing.T) {
	t.Parallel()
	each(t, func(t *testing.T, p pool) {
		p.SetMaxOpenConns(1)
		ctx, cancel := context.WithCancel(t.Context())
		tx, err := p.d.Dialect.Begin(ctx, p.DB, sql.TxOptions{})
		require.NoError(t, err)
		_, err = tx.SQL().Exec(insert)
		require.NoError(t, err)
		cancel()
		assert.Zero(t, p.count(t), "the only connection comes back by itself")
		err = tx.Commit(t.Context())
		require.Error(t, err)
		require.NotErrorIs(t, err, dialects.ErrCommitUnknown)
		_, err = p.d.Dialect.Begin(ctx, p.DB, sql.TxOptions{})
		require.ErrorIs(t, err, context.Canceled)
	})
}
