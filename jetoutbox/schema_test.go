package jetoutbox_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/jetoutbox/outbox/internal/faultproxy"
	"github.com/jetoutbox/outbox/internal/fixture"
	"github.com/jetoutbox/outbox/internal/testdb"
	"github.com/jetoutbox/outbox/jetoutbox"
	"github.com/jetoutbox/outbox/txctx"
)

func openError(t *testing.T, d *testdb.Database, cfg jetoutbox.Config) error {
	_, err := jetoutbox.New(t.Context(), txctx.NewManager(d.Open(t), d.Dialect), cfg)
	return err
}

func TestEightMigrateAtOnce(t *testing.T) {
	everywhere(t, func(t *testing.T, d *testdb.Database) {
		if d.Dialect.Name() == "mysql" {
			// Its DDL can be repeated, so a second run would go unnoticed: hold the first, and cut any other.
			const ddl = "CREATE TABLE IF NOT EXISTS `jetoutbox` "
			proxy := faultproxy.New(t, d.Addr)
			first := proxy.StallBefore(ddl, 200*time.Millisecond)
			defer fixture.Receive(t, first)
			proxy.CutBefore(ddl)
			d = d.Via(proxy.Addr())
		}
		migrators := startReady(t, 8, "migrator", d.Name, d.DSN)
		for _, migrator := range migrators {
			migrator.Continue()
		}
		for _, migrator := range migrators {
			assert.Zero(t, migrator.Wait())
		}
		assert.NoError(t, openError(t, d, jetoutbox.Config{SchemaMode: jetoutbox.SchemaValidate}))
	})
}

func TestCurrentSchemaGetsNoDDL(t *testing.T) {
	t.Parallel()
	testdb.Servers(t, func(t *testing.T, d *testdb.Database) {
		proxy := faultproxy.New(t, d.Addr)
		cut := proxy.CutBefore("CREATE TABLE")
		require.Error(t, openError(t, d.Via(proxy.Addr()), jetoutbox.Config{}))
		fixture.Receive(t, cut)

		require.NoError(t, openError(t, d, jetoutbox.Config{}), "an interrupted migration is taken up again")
		proxy.CutBefore("CREATE TABLE")
		assert.NoError(t, openError(t, d.Via(proxy.Addr()), jetoutbox.Config{}))
	})
}

func TestWrongSchemaIsNamed(t *testing.T) {
	everywhere(t, func(t *testing.T, d *testdb.Database) {
		validate := jetoutbox.Config{SchemaMode: jetoutbox.SchemaValidate}
		assert.ErrorContains(t, openError(t, d, validate), "table jetoutbox does not exist")
		assert.ErrorIs(t, openError(t, d, validate), jetoutbox.ErrSchemaOutdated)
		assert.NoError(t, openError(t, d, jetoutbox.Config{SchemaMode: jetoutbox.SchemaNone}))
		assert.ErrorContains(t, openError(t, d, validate), "version 0", "none made no tables")

		app := fixture.New(t, d, jetoutbox.Config{})
		app.Exec("UPDATE jetoutbox_control SET amount = 99 WHERE kind = 'version'")
		assert.ErrorContains(t, openError(t, d, jetoutbox.Config{}), "version 99, from a newer release")
		app.Exec("UPDATE jetoutbox_control SET amount = 1 WHERE kind = 'version'")
		app.Exec("ALTER TABLE jetoutbox DROP COLUMN crashes")
		assert.ErrorContains(t, openError(t, d, validate), "table jetoutbox lacks the columns crashes")

		app.Exec("CREATE TABLE mine (id integer)")
		assert.ErrorContains(t, openError(t, d, jetoutbox.Config{Table: "mine"}), "choose another table name")
	})
}

func TestExportedDDLMakesAWorkingSchema(t *testing.T) {
	everywhere(t, func(t *testing.T, d *testdb.Database) {
		cfg := jetoutbox.Config{Table: "order", SchemaMode: jetoutbox.SchemaValidate} // a reserved word
		scripts, err := jetoutbox.Migrations(d.Dialect, cfg)
		require.NoError(t, err)
		require.Len(t, scripts, 1)
		db := d.Open(t)
		for statement := range strings.SplitSeq(scripts[0], ";\n\n") {
			_, err := db.ExecContext(t.Context(), statement)
			require.NoError(t, err)
		}
		app := fixture.New(t, d, cfg)
		task, _ := echo(app, "echo")
		send(app, task.With(jetoutbox.Ordered("k"), jetoutbox.UniqueKey("u")), 1)
		assert.Equal(t, jetoutbox.Summary{Succeeded: 1}, app.MustDrain())
	})
}

func TestTablesAreSeparateOutboxes(t *testing.T) {
	everywhere(t, func(t *testing.T, d *testdb.Database) {
		one, second := fixture.New(t, d, jetoutbox.Config{}), jetoutbox.Config{Table: "second"}
		if d.Name == testdb.Postgres {
			second = jetoutbox.Config{Schema: "My-App"}
		}
		two := fixture.On(t, one.Txm, second)
		taskOne, ranOne := echo(one, "echo")
		taskTwo, ranTwo := echo(two, "echo")
		send(one, taskOne.With(jetoutbox.UniqueKey("k"), jetoutbox.Ordered("k")), 1)
		send(two, taskTwo.With(jetoutbox.UniqueKey("k"), jetoutbox.Ordered("k")), 2)
		two.MustDrain()
		assert.Equal(t, []int{2}, pending(ranTwo))
		one.MustDrain()
		assert.Equal(t, []int{1}, pending(ranOne))
	})
}
