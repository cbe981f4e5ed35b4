package sqlitedialect_test

import (
	"database/sql"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/jetoutbox/outbox/dialects/sqlitedialect"
)

func mustOpen(t *testing.T, dsn string) *sql.DB {
	t.Helper()
	db, err := sqlitedialect.Open(dsn)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, db.Close()) })
	return db
}

func mustExec(t *testing.T, db interface {
	Exec(string, ...any) (sql.Result, error)
}, query string) {
	t.Helper()
	_, err := db.Exec(query)
	require.NoError(t, err)
}

func queryText(t *testing.T, db *sql.DB, query string) (text string) {
	t.Helper()
	require.NoError(t, db.QueryRow(query).Scan(&text))
	return text
}

func TestOpenFindsTheFileInEveryPastedForm(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	for dsn, name := range map[string]string{
		" " + dir + "/a.db\n":                "a.db",
		dir + "/odd #1 100%41?.db":           "odd #1 100%41?.db",
		dir + "/b.db?_fk=0":                  "b.db",
		"sqlite://" + dir + "/c%20d.db":      "c d.db",
		"file:" + dir + "/e.db?cache=shared": "e.db",
		"file://localhost" + dir + "/f.db":   "f.db",
	} {
		mustExec(t, mustOpen(t, dsn), "CREATE TABLE t (a)")
		assert.FileExists(t, filepath.Join(dir, name))
	}
	for _, dsn := range []string{" ", "postgres://u:hunter2@db/shop", "file:%zz", "a.db?_timeout=soon", "a.db?_auth_pass=hunter2%"} {
		_, err := sqlitedialect.Open(dsn)
		require.Error(t, err, dsn)
		assert.NotContains(t, err.Error(), "hunter2")
	}
	require.ErrorContains(t, mustOpen(t, dir+"/missing/a.db").Ping(), "missing/a.db")
}

func TestSettingsAreDurableUnlessTheDSNSaysOtherwise(t *testing.T) {
	t.Parallel()
	const settings = "SELECT journal_mode || synchronous || foreign_keys FROM pragma_journal_mode, pragma_synchronous, pragma_foreign_keys"
	assert.Equal(t, "wal21", queryText(t, mustOpen(t, t.TempDir()+"/a.db"), settings))
	assert.Equal(t, "delete10", queryText(t, mustOpen(t, t.TempDir()+"/a.db?_journal=DELETE&_sync=NORMAL&_fk=0"), settings))
}

func TestAMemoryDatabaseIsPrivateLastingAndReadableDuringATransaction(t *testing.T) {
	t.Parallel()
	for _, dsn := range []string{":memory:", "file::memory:?cache=shared", "sqlite:///:memory:", "file:x?mode=memory"} {
		db := mustOpen(t, dsn)
		db.SetMaxIdleConns(0)
		mustExec(t, db, "CREATE TABLE t (a); INSERT INTO t VALUES (1)")
		tx, err := db.Begin()
		require.NoError(t, err)
		mustExec(t, tx, "INSERT INTO t VALUES (2)")
		assert.Equal(t, "1", queryText(t, db, "SELECT count(*) FROM t"))
		require.NoError(t, tx.Commit())
		assert.Equal(t, "2", queryText(t, db, "SELECT count(*) FROM t"))
		assert.Equal(t, "0", queryText(t, mustOpen(t, dsn), "SELECT count(*) FROM sqlite_schema"))

		file := queryText(t, db, "SELECT file FROM pragma_database_list")
		require.NoError(t, db.Close())
		_, err = os.Stat(filepath.Dir(file))
		require.ErrorIs(t, err, os.ErrNotExist)
	}
}

func TestAnotherDatabasesDSNIsRefusedWithoutItsPassword(t *testing.T) {
	t.Parallel()
	for _, dsn := range []string{
		"root:hunter2@tcp(db:3306)/shop", "root:a/hunter2?b=c@tcp(db)/shop?parseTime=true", "root:hunter2@unix(/run/my.sock)/shop",
		"root@tcp(db)/shop", "tcp(db)/shop", "root:hunter2@tcp(db)", "root:hunter2@/shop", "u:hunter2@db:3306/shop",
		"host=db user=u password=hunter2 dbname=shop", "password = 'hunter2'", "host=/run/postgresql\nuser=u", "dbname=shop",
		"Server=db;User Id=u;Password=hunter2", "jdbc:postgresql://db/shop?password=hunter2",
	} {
		_, err := sqlitedialect.Open(dsn)
		if assert.ErrorContains(t, err, "another database", dsn) {
			assert.NotContains(t, err.Error(), "hunter2")
		}
	}
}

func TestAPathThatOnlyResemblesAnotherDatabasesDSNIsOpened(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, path := range []string{
		"ann@example.com.db", "ann@example.com/shop.db", "12:30@night.db", "C:/ann@home/shop.db", `C:\ann@home/shop.db`, "tcp(1).db",
		"host=web1/shop.db", "user=7.db", "passwords.db", "./root:pw@tcp(db)/shop", "./host=db password=x",
	} {
		require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
		mustExec(t, mustOpen(t, path+"?_fk=0"), "CREATE TABLE t (a)")
		assert.FileExists(t, path)
	}
}
