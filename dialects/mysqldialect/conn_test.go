package mysqldialect_test

import (
	"database/sql"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/jetoutbox/outbox/dialects"
	"github.com/jetoutbox/outbox/dialects/mysqldialect"
	"github.com/jetoutbox/outbox/internal/testdb"
)

func onBothServers(t *testing.T, test func(t *testing.T, d *testdb.Database)) {
	t.Helper()
	for _, target := range []string{testdb.MySQL, testdb.MariaDB} {
		t.Run(target, func(t *testing.T) {
			t.Parallel()
			d := testdb.New(t, target, "parseTime=true")
			_, err := d.OpenPlain(t).Exec("CREATE TABLE items (id INT AUTO_INCREMENT PRIMARY KEY)")
			require.NoError(t, err)
			test(t, d)
		})
	}
}

func TestReadCommittedNeverChangesOrTrustsAStaleSessionLevel(t *testing.T) {
	t.Parallel()
	onBothServers(t, func(t *testing.T, d *testdb.Database) {
		other := d.OpenPlain(t)
		// observe reports whether a transaction sees a commit made after its first read,
		// and how many SET statements beginning it took.
		observe := func(db *sql.DB, level sql.IsolationLevel) (sees bool, sets int) {
			const counter = "SHOW SESSION STATUS LIKE 'Com_set_option'"
			var setsBefore, before, after int
			require.NoError(t, db.QueryRow(counter).Scan(new(string), &setsBefore))
			tx, err := d.Dialect.Begin(t.Context(), db, sql.TxOptions{Isolation: level})
			require.NoError(t, err)
			require.NoError(t, tx.SQL().QueryRow("SELECT COUNT(*) FROM items").Scan(&before))
			_, err = other.Exec("INSERT INTO items VALUES ()")
			require.NoError(t, err)
			require.NoError(t, tx.SQL().QueryRow("SELECT COUNT(*) FROM items").Scan(&after))
			require.NoError(t, tx.Commit(t.Context()))
			require.NoError(t, db.QueryRow(counter).Scan(new(string), &sets))
			return after > before, sets - setsBefore
		}
		open := func(level string) *sql.DB {
			name := map[string]string{testdb.MySQL: "transaction_isolation", testdb.MariaDB: "tx_isolation"}[d.Name]
			db, err := mysqldialect.Open(d.DSN + "&" + name + "=%27" + level + "%27")
			require.NoError(t, err)
			t.Cleanup(func() { assert.NoError(t, db.Close()) })
			db.SetMaxOpenConns(1)
			return db
		}

		db := open("REPEATABLE-READ")
		sees, _ := observe(db, sql.LevelReadCommitted)
		assert.True(t, sees)
		sees, _ = observe(db, sql.LevelDefault)
		assert.False(t, sees, "the application keeps its level")

		db = open("READ-COMMITTED")
		sees, sets := observe(db, sql.LevelReadCommitted)
		assert.True(t, sees)
		assert.Zero(t, sets)
		_, err := db.Exec("SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ")
		require.NoError(t, err)
		sees, sets = observe(db, sql.LevelReadCommitted)
		assert.True(t, sees)
		assert.Equal(t, 1, sets)
	})
}

func TestOnlyErrorsThatEndTheTransactionAbortIt(t *testing.T) {
	t.Parallel()
	onBothServers(t, func(t *testing.T, d *testdb.Database) {
		for _, db := range []*sql.DB{d.Open(t), d.OpenPlain(t)} {
			tx, err := d.Dialect.Begin(t.Context(), db, sql.TxOptions{})
			require.NoError(t, err)
			_, err = tx.SQL().Prepare("SELECT missing FROM items")
			require.Error(t, err)
			assert.False(t, d.Dialect.Retryable(err))
			assert.True(t, d.Dialect.Alive(t.Context(), tx.SQL(), err))
			require.NoError(t, tx.Commit(t.Context(), dialects.Statement{SQL: "INSERT INTO items VALUES ()"}))
		}
	})
}
