package jetoutbox_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/jetoutbox/outbox/dialects"
	"github.com/jetoutbox/outbox/dialects/mysqldialect"
	"github.com/jetoutbox/outbox/dialects/pgdialect"
	"github.com/jetoutbox/outbox/dialects/sqlitedialect"
	"github.com/jetoutbox/outbox/internal/testdb"
	"github.com/jetoutbox/outbox/jetoutbox"
	"github.com/jetoutbox/outbox/txctx"
)

func TestNewNamesTheDialectThatDoesNotFitThePool(t *testing.T) {
	t.Parallel()
	testdb.Each(t, func(t *testing.T, d *testdb.Database) {
		for _, wrong := range []dialects.Dialect{pgdialect.New(), mysqldialect.New(), sqlitedialect.New()} {
			if wrong.Name() != d.Dialect.Name() {
				_, err := jetoutbox.New(t.Context(), txctx.NewManager(d.Open(t), wrong), jetoutbox.Config{})
				assert.ErrorContains(t, err, "with the "+wrong.Name()+" dialect")
			}
		}
	})
}
