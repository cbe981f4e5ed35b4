package poller_test

import (
	"context"
	"testing"

	jet "github.com/go-jet/jet/v2/postgres"
	"github.com/go-jet/jet/v2/qrm"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/jetoutbox/outbox/internal/testdb"
	"github.com/jetoutbox/outbox/jetoutbox"
	"github.com/jetoutbox/outbox/jetoutbox/poller"
	"github.com/jetoutbox/outbox/txctx"
)

func TestADescriptionThatCannotWorkIsRefused(t *testing.T) {
	each(t, func(t *testing.T, a *app) {
		dialect := a.Txm.Dialect().Name()
		foreign := newSchema(map[string]string{"postgres": "sqlite", "mysql": "postgres", "sqlite": "mysql"}[dialect])
		m, s := a.messages, a.subscribers
		type config = poller.Config[Messages]
		for _, c := range []struct {
			want   string
			change func(*config)
		}{
			{"Table is not set", func(c *config) { c.Table = nil }},
			{"Table (messages) was not generated for " + dialect, func(c *config) { *c = foreign.config(nothing) }},
			{"Archive (archive) was not generated for", func(c *config) { c.Archive = foreign.archive.Table }},
			{"Joins[0].Table (subscribers) was not generated", func(c *config) { c.Joins = []poller.Join{{Table: foreign.subscribers.Table}} }},
			{"ID is not set", func(c *config) { c.ID = nil }},
			{"ID (subscribers.id) is not a column of messages", func(c *config) { c.ID = s.ID }},
			{"ID must be an integer", func(c *config) { c.ID = m.Locked }},
			{"ID (messages.subscriber_id) is not unique", func(c *config) { c.ID = m.SubscriberID }},
			{"Counters[0].ID (messages.state) is not unique", func(c *config) { c.Counters[0].ID = m.State }},
			{"State is not set", func(c *config) { c.State = poller.State{} }},
			{"State (archive.state) is not a column", func(c *config) { c.State = poller.TextState(a.archive.State, "a", "b", "c") }},
			{"three different values", func(c *config) { c.State = poller.TextState(m.State, "a", "b", "a") }},
			{"Handler is not set", func(c *config) { c.Handler = nil }},
			{"BatchSize", func(c *config) { c.BatchSize = -1 }},
			{"Workers is -1", func(c *config) { c.Workers = -1 }},
			{"Archive (subscribers) lacks the column body", func(c *config) { c.Archive = s.Table }},
			{"Archive is Table itself", func(c *config) { c.Archive = m.Table }},
			{"the database refuses", func(c *config) { c.Archive = newColumns(dialect, "missing", "").Table }},
			{"Joins[0].On is not set", func(c *config) { c.Joins = []poller.Join{{Table: s.Table}} }},
			{"the database refuses", func(c *config) { c.Where = s.Locked.IS_FALSE() }},
			{"the database refuses", func(c *config) { c.OrderBy = []jet.OrderByClause{s.ID} }},
			{"the database refuses", func(c *config) { c.Columns = jet.ProjectionList{m.ID, s.ID} }},
			{"jet cannot build", func(c *config) { c.Columns = jet.ProjectionList{nil} }},
			{"depends on messages.state", func(c *config) { c.Where = m.State.EQ(jet.RawString("'new'")) }},
			{"no field of poller_test.Messages takes any", func(c *config) { c.Columns = jet.ProjectionList{m.ID.AS("other.id")} }},
			{"Counters[0].Table is not set", func(c *config) { c.Counters = []poller.Counter{{}} }},
			{"Counters[1].Key (subscribers.id) is not a column of messages", func(c *config) { c.Counters[1].Key = nil }},
			{"Counters[1].Errors (messages.errors) is not", func(c *config) { c.Counters[1].Errors = m.Errors }},
			{"Counters[1].Key and ID must both", func(c *config) { c.Counters[1].Key = m.Body }},
			{"Counters[0].Locked needs a Limit", func(c *config) { c.Counters[0].Limit = 0 }},
		} {
			cfg := a.config(nothing)
			cfg.Counters = a.counters()
			c.change(&cfg)
			_, err := poller.New(t.Context(), a.Outbox, "bad", cfg)
			assert.ErrorContains(t, err, c.want)
		}

		assert.ErrorContains(t, newFor[int](a), "must be a struct")
		assert.ErrorContains(t, newFor[Subscribers](a), "no field of")
		assert.ErrorContains(t, newFor[struct{ Nested struct{ All []Messages } }](a), "field All is a list")
		require.NoError(t, newFor[Messages](a), "a refusal must leave the name free")
		assert.ErrorContains(t, newFor[Messages](a), "used twice")
		_, err := poller.New(t.Context(), nil, "bad", a.config(nothing))
		assert.ErrorContains(t, err, "needs an outbox")
	})
}

func newFor[T any](a *app) error {
	c := a.config(nil)
	_, err := poller.New(a.T.Context(), a.Outbox, "bad", poller.Config[T]{
		Table: c.Table, ID: c.ID, State: c.State, Handler: func(context.Context, *txctx.Tx, T) error { return nil },
	})
	return err
}

// It is not parallel, as jet's settings are global.
func TestJetsStrictModesChangeNothing(t *testing.T) {
	before := qrm.GlobalConfig
	t.Cleanup(func() { qrm.GlobalConfig = before })
	qrm.GlobalConfig.StrictScan, qrm.GlobalConfig.StrictFieldMapping = true, true
	a := newApp(t, testdb.New(t, testdb.SQLite), jetoutbox.Config{})
	a.add(1, 3, 1)
	cfg := a.config(effect)
	cfg.Columns = jet.ProjectionList{a.messages.ID}
	start(a, "strict", cfg)
	a.await("SELECT id FROM effects ORDER BY id", 1, 2, 3)
}
