// Package testdb gives tests fresh, empty databases on every supported target.
//
//	testdb.Each(t, func(t *testing.T, d *testdb.Database) {
//		txm := txctx.NewManager(d.Open(t), d.Dialect)
//		...
//	})
//
// SQLite is always there. Servers come from the JETOUTBOX_TEST_* variables that
// `make test` sets; docs/contributing.md lists them. A test whose server is
// missing is skipped, or fails when JETOUTBOX_TEST_REQUIRE=1.
package testdb

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/jetoutbox/outbox/dialects/sqlitedialect"
	"github.com/jetoutbox/outbox/internal/testserver"
)

// The targets.
const (
	SQLite   = "sqlite"
	Postgres = "postgres"
	MySQL    = "mysql"
	MariaDB  = "mariadb"
)

// Each runs fn in a parallel subtest per target, each with a database of its own.
func Each(t *testing.T, fn func(t *testing.T, d *Database)) {
	t.Helper()
	run(t, fn, SQLite, Postgres, MySQL, MariaDB)
}

// Servers is Each without SQLite.
func Servers(t *testing.T, fn func(t *testing.T, d *Database)) {
	t.Helper()
	run(t, fn, Postgres, MySQL, MariaDB)
}

func run(t *testing.T, fn func(*testing.T, *Database), targets ...string) {
	t.Helper()
	for _, target := range targets {
		t.Run(target, func(t *testing.T) {
			t.Parallel()
			fn(t, New(t, target))
		})
	}
}

// New makes an empty database on target and drops it when the test ends.
// Variants, such as "pgbouncer", replace those of JETOUTBOX_TEST_VARIANT.
func New(t testing.TB, target string, variants ...string) *Database {
	t.Helper()
	SkipUnlessSelected(t, target)
	v := chooseVariant(t, variants)
	if target == SQLite {
		path := filepath.Join(t.TempDir(), "test.db")
		return &Database{Name: SQLite, DSN: path, Dialect: sqlitedialect.New(), plain: v.plain}
	}
	d := create(t, target, serverDSN(t, target), v)
	if target == Postgres && v.pgbouncer {
		return behindPooler(t, d)
	}
	return d
}

// On makes an empty database on a server that the test started itself, and
// leaves it to be removed with that server. No variant applies.
func On(t testing.TB, target, adminDSN string) *Database {
	t.Helper()
	d, _ := createKept(t, target, adminDSN, variant{})
	return d
}

// Redis returns the URL of a Redis server that other tests share.
func Redis(t testing.TB) string {
	t.Helper()
	return serverDSN(t, "redis")
}

// RabbitMQ returns the URL of a RabbitMQ server that other tests share.
func RabbitMQ(t testing.TB) string {
	t.Helper()
	return serverDSN(t, "rabbitmq")
}

// SkipUnlessSelected skips the test when JETOUTBOX_TEST_ONLY leaves target out.
func SkipUnlessSelected(t testing.TB, target string) {
	t.Helper()
	targets := []string{SQLite, Postgres, MySQL, MariaDB}
	require.Contains(t, targets, target, "unknown target")
	only := splitList(os.Getenv("JETOUTBOX_TEST_ONLY"))
	require.Subset(t, targets, only, "JETOUTBOX_TEST_ONLY names an unknown target")
	if len(only) > 0 && !slices.Contains(only, target) {
		t.Skipf("JETOUTBOX_TEST_ONLY leaves out %s", target)
	}
}

// Scaled returns full when JETOUTBOX_TEST_FULL=1, and otherwise quick.
func Scaled[T any](quick, full T) T {
	if os.Getenv("JETOUTBOX_TEST_FULL") == "1" {
		return full
	}
	return quick
}

// Missing skips the test for lack of a server or a program, or fails it when
// JETOUTBOX_TEST_REQUIRE=1.
func Missing(t testing.TB, reason string) {
	t.Helper()
	if os.Getenv("JETOUTBOX_TEST_REQUIRE") == "1" {
		t.Fatalf("%s (a failure, because JETOUTBOX_TEST_REQUIRE=1)", reason)
	}
	t.Skip(reason)
}

func serverDSN(t testing.TB, server string) string {
	t.Helper()
	name := testserver.Kind(server).EnvVar()
	dsn := os.Getenv(name)
	if dsn == "" {
		Missing(t, "no "+server+" server: set "+name+", or run `make test`, which starts one")
	}
	return dsn
}

func splitList(list string) []string {
	return strings.Fields(strings.ReplaceAll(list, ",", " "))
}
