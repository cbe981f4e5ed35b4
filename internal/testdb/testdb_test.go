package testdb_test

import (
	"database/sql"
	"fmt"
	"runtime"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/jetoutbox/outbox/internal/faultproxy"
	"github.com/jetoutbox/outbox/internal/testdb"
)

func exec(t *testing.T, db *sql.DB, statement string) {
	t.Helper()
	_, err := db.Exec(statement)
	require.NoError(t, err)
}

func count(t *testing.T, db *sql.DB) (n int) {
	t.Helper()
	require.NoError(t, db.QueryRow("SELECT COUNT(*) FROM things").Scan(&n))
	return n
}

func TestEveryWayToOpenReachesOneFreshDatabase(t *testing.T) {
	testdb.Each(t, func(t *testing.T, d *testdb.Database) {
		exec(t, d.Open(t), "CREATE TABLE things (n INT)")
		exec(t, d.OpenPlain(t), "INSERT INTO things VALUES (1)")
		db, dialect, err := testdb.Open(d.Name, d.DSN)
		require.NoError(t, err)
		defer db.Close()
		assert.Equal(t, d.Dialect.Name(), dialect.Name())
		assert.Equal(t, 1, count(t, db))

		exec(t, testdb.New(t, d.Name).Open(t), "CREATE TABLE things (n INT)")
	})
}

func TestDatabaseIsDroppedDespiteAnOpenTransaction(t *testing.T) {
	testdb.Servers(t, func(t *testing.T, outer *testdb.Database) {
		var d *testdb.Database
		var tx *sql.Tx
		require.True(t, t.Run("owner", func(t *testing.T) {
			d = testdb.New(t, outer.Name, "plain")
			db := d.Open(t)
			exec(t, db, "CREATE TABLE things (n INT)")
			var err error
			tx, err = db.Begin()
			require.NoError(t, err)
			_, err = tx.Exec("INSERT INTO things VALUES (1)")
			require.NoError(t, err)
		}))
		assert.Error(t, tx.Commit())
		assert.ErrorContains(t, d.OpenPlain(t).Ping(), "jetoutbox_test_")
	})
}

func TestProxyDecidesWhetherACutCommitTakesEffect(t *testing.T) {
	testdb.Servers(t, func(t *testing.T, d *testdb.Database) {
		direct := d.Open(t)
		exec(t, direct, "CREATE TABLE things (n INT)")
		proxy := faultproxy.New(t, d.Addr)
		db := d.Via(proxy.Addr()).OpenPlain(t)
		for want, cut := range []func(string) <-chan struct{}{proxy.CutBefore, proxy.CutAfter} {
			tx, err := db.Begin()
			require.NoError(t, err)
			_, err = tx.Exec("INSERT INTO things VALUES (1)")
			require.NoError(t, err)
			cut("COMMIT")
			require.Error(t, tx.Commit())
			assert.Equal(t, want, count(t, direct))
		}
	})
}

func TestVariantsReachTheDSN(t *testing.T) {
	for _, c := range []struct{ target, variant, want string }{
		{testdb.Postgres, "exec", "default_query_exec_mode=exec"},
		{testdb.Postgres, "simple_protocol", "default_query_exec_mode=simple_protocol"},
		{testdb.MySQL, "clientFoundRows=true", "clientFoundRows=true"},
		{testdb.MariaDB, "interpolateParams=false", "interpolateParams=false"},
	} {
		t.Run(c.variant, func(t *testing.T) {
			t.Setenv("JETOUTBOX_TEST_VARIANT", c.variant)
			d := testdb.New(t, c.target)
			assert.Contains(t, d.DSN, c.want)
			exec(t, d.Open(t), "CREATE TABLE things (n INT)")
		})
	}
}

func TestPgBouncerVariantSharesBackendsBetweenClients(t *testing.T) {
	d := testdb.New(t, testdb.Postgres, "pgbouncer")
	const clients = 5
	backends := map[int]bool{}
	for range clients {
		var pid int
		require.NoError(t, d.OpenPlain(t).QueryRow("SELECT pg_backend_pid()").Scan(&pid))
		backends[pid] = true
	}
	assert.Less(t, len(backends), clients)
}

// verdict records how a helper ended a test.
type verdict struct {
	testing.TB
	text string
}

func (v *verdict) Skip(args ...any)            { v.end("skip: " + fmt.Sprint(args...)) }
func (v *verdict) Skipf(f string, args ...any) { v.Skip(fmt.Sprintf(f, args...)) }
func (v *verdict) Fatalf(f string, a ...any)   { v.end("fail: " + fmt.Sprintf(f, a...)) }
func (v *verdict) Errorf(f string, a ...any)   { v.Fatalf(f, a...) }

func (v *verdict) end(text string) {
	v.text = text
	runtime.Goexit()
}

func TestUnusableSettingsSkipOrFailWithTheReason(t *testing.T) {
	for _, c := range []struct{ name, value, want string }{
		{"REQUIRE", "", "^skip: no mysql server: set JETOUTBOX_TEST_MYSQL"},
		{"REQUIRE", "1", "^fail: no mysql server"},
		{"ONLY", "sqlite,postgres", "^skip: JETOUTBOX_TEST_ONLY leaves out mysql"},
		{"ONLY", "postgress", "(?s)^fail: .*unknown target"},
		{"VARIANT", "fast", "(?s)^fail: .*unknown variant"},
	} {
		t.Run(c.name+"="+c.value, func(t *testing.T) {
			t.Setenv("JETOUTBOX_TEST_MYSQL", "")
			t.Setenv("JETOUTBOX_TEST_ONLY", "")
			t.Setenv("JETOUTBOX_TEST_"+c.name, c.value)
			v := &verdict{TB: t}
			var done sync.WaitGroup
			done.Go(func() { testdb.New(v, testdb.MySQL) })
			done.Wait()
			assert.Regexp(t, c.want, v.text)
		})
	}
}
