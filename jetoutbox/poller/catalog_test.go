package poller_test

import (
	"fmt"
	"strings"
	"testing"

	jet "github.com/go-jet/jet/v2/mysql"
	"github.com/stretchr/testify/assert"

	"github.com/jetoutbox/outbox/jetoutbox/poller"
)

func TestAnIDIsRefusedOnlyIfNothingMakesItUnique(t *testing.T) {
	each(t, func(t *testing.T, a *app) {
		dialect := a.Txm.Dialect().Name()
		const plain = "CREATE TABLE @ (id integer NOT NULL, n integer NOT NULL, state varchar(10)"
		for i, c := range []struct{ dialects, statements, refusal string }{
			{"", plain + ", UNIQUE (id), PRIMARY KEY (n))", ""},
			{"", plain + ", PRIMARY KEY (id, n)); CREATE UNIQUE INDEX @_id ON @ (id)", ""},
			{"", plain + ", PRIMARY KEY (id, n))", "is not unique"},
			{"", plain + ", UNIQUE (n, id), PRIMARY KEY (n)); CREATE INDEX @_id ON @ (id)", "is not unique"},
			{"", plain + ")", "is not unique"},
			{"postgres mysql", "CREATE VIEW @ AS SELECT id, state FROM messages", ""},
			{"postgres sqlite", plain + "); CREATE UNIQUE INDEX @_id ON @ (id) WHERE state <> 'done'", ""},
			{"postgres sqlite", plain + "); CREATE UNIQUE INDEX @_id ON @ (id, lower(state))", "is not unique"},
			{"postgres", plain + "); CREATE UNIQUE INDEX @_id ON @ (id) INCLUDE (n)", ""},
			{"postgres", plain + ", PRIMARY KEY (id, n)) PARTITION BY RANGE (n)", ""},
			{"postgres", "CREATE TABLE @ (id serial, state text)", ""},
			{"postgres", "CREATE TABLE @ (id integer GENERATED ALWAYS AS IDENTITY, state text)", ""},
			{"mysql", "CREATE TABLE @ (id integer AUTO_INCREMENT, state varchar(10), KEY (id))", ""},
			{"mysql", plain + ", PRIMARY KEY (id, n)) PARTITION BY HASH (n)", ""},
			{"mysql", plain + ", PRIMARY KEY (n, id)) PARTITION BY HASH (n)", "needs an index"},
		} {
			if c.dialects != "" && !strings.Contains(c.dialects, dialect) {
				continue
			}
			name := fmt.Sprint("shape", i)
			for statement := range strings.SplitSeq(strings.ReplaceAll(c.statements, "@", name), ";") {
				a.Exec(statement)
			}
			id, state := jet.IntegerColumn("id"), jet.StringColumn("state")
			_, err := poller.New(t.Context(), a.Outbox, name, poller.Config[Messages]{
				Table: newTable(dialect, name, "messages", id, state), ID: id, State: poller.TextState(state, "new", "busy", "done"), Handler: nothing,
			})
			if c.refusal == "" {
				assert.NoError(t, err, c.statements)
			} else {
				assert.ErrorContains(t, err, c.refusal, c.statements)
			}
		}
	})
}
