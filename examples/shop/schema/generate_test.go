package schema_test

import (
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-jet/jet/v2/generator/metadata"
	genmysql "github.com/go-jet/jet/v2/generator/mysql"
	genpostgres "github.com/go-jet/jet/v2/generator/postgres"
	gensqlite "github.com/go-jet/jet/v2/generator/sqlite"
	"github.com/go-jet/jet/v2/generator/template"
	"github.com/go-jet/jet/v2/mysql"
	"github.com/go-jet/jet/v2/postgres"
	"github.com/go-jet/jet/v2/sqlite"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/jetoutbox/outbox/examples/shop/schema"
	"github.com/jetoutbox/outbox/internal/testdb"
)

var update = flag.Bool("update", false, "rewrite ../gen, as make gen does")

func TestGeneratedTablesMatchTheMigrations(t *testing.T) {
	for _, target := range []string{testdb.SQLite, testdb.Postgres, testdb.MySQL} {
		t.Run(target, func(t *testing.T) {
			fresh := generate(t, testdb.New(t, target))
			require.Contains(t, fresh, "orders.go")
			dir := filepath.Join("..", "gen", target, "table")
			if *update {
				require.NoError(t, os.RemoveAll(dir))
				require.NoError(t, os.MkdirAll(dir, 0o755))
				for name, source := range fresh {
					require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(source), 0o644))
				}
			}
			assert.Equal(t, fresh, sources(t, dir), "the tables are stale: run make gen")
		})
	}
}

// generate migrates d and returns the files that jet's generator makes of it.
func generate(t *testing.T, d *testdb.Database) map[string]string {
	db, dir := d.OpenPlain(t), t.TempDir()
	require.NoError(t, schema.Migrate(t.Context(), db, d.Name))
	tablesOnly := func(s metadata.Schema) template.Schema {
		return template.DefaultSchema(s).UsePath("").UseModel(template.Model{Skip: true})
	}
	var scratch string
	switch d.Name {
	case testdb.Postgres:
		require.NoError(t, genpostgres.GenerateDB(db, "public", dir, template.Default(postgres.Dialect).UseSchema(tablesOnly)))
	case testdb.MySQL:
		require.NoError(t, db.QueryRow("SELECT DATABASE()").Scan(&scratch))
		require.NoError(t, genmysql.GenerateDB(db, scratch, dir, template.Default(mysql.Dialect).UseSchema(tablesOnly)))
	default:
		require.NoError(t, gensqlite.GenerateDB(db, dir, template.Default(sqlite.Dialect).UseSchema(tablesOnly)))
	}
	files := sources(t, filepath.Join(dir, "table"))
	for name, source := range files { // the tables must work in a database of any name
		files[name] = strings.ReplaceAll(source, `"`+scratch+`"`, `""`)
	}
	return files
}

func sources(t *testing.T, dir string) map[string]string {
	entries, err := os.ReadDir(dir)
	require.NoError(t, err)
	files := map[string]string{}
	for _, entry := range entries {
		source, err := os.ReadFile(filepath.Join(dir, entry.Name()))
		require.NoError(t, err)
		files[entry.Name()] = string(source)
	}
	return files
}
