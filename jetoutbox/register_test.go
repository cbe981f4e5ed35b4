package jetoutbox_test

import (
	"bytes"
	"context"
	"database/sql"
	"encoding/gob"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/jetoutbox/outbox/internal/fixture"
	"github.com/jetoutbox/outbox/internal/testdb"
	"github.com/jetoutbox/outbox/jetoutbox"
	"github.com/jetoutbox/outbox/txctx"
)

func declareError[F any](app *fixture.App, name string, opts ...jetoutbox.TaskOption) error {
	_, err := jetoutbox.Declare[F](app.Outbox, name, opts...)
	return err
}

func TestBadTasksAreRefusedWithTheCause(t *testing.T) {
	t.Parallel()
	app := fixture.New(t, testdb.New(t, testdb.SQLite), noPoll())
	type plain = func(context.Context) error
	task, ran := echo(app, "taken", jetoutbox.Alias("former"))
	for want, err := range map[string]error{
		"context.Context":       declareError[func(int) error](app, "a"),
		"error":                 declareError[func(context.Context)](app, "a"),
		"func":                  declareError[int](app, "a"),
		"chan":                  declareError[func(context.Context, chan int) error](app, "a"),
		"exported":              declareError[func(context.Context, nilError) error](app, "a"),
		"transaction":           declareError[func(context.Context, *txctx.Tx, *sql.Tx) error](app, "a"),
		"NoTransaction":         declareError[func(context.Context, *txctx.Tx) error](app, "a", jetoutbox.NoTransaction()),
		"taken is used twice":   declareError[plain](app, "taken"),
		"former is used twice":  declareError[plain](app, "a", jetoutbox.Alias("former")),
		"task name is empty":    declareError[plain](app, ""),
		"space":                 declareError[plain](app, "a b"),
		"must not begin with @": declareError[plain](app, "@a"),
		"201 bytes":             declareError[plain](app, strings.Repeat("a", 201)),
		"queue name is empty":   declareError[plain](app, "a", jetoutbox.InQueue("")),
		"MaxAttempts is 0":      declareError[plain](app, "a", jetoutbox.MaxAttempts(0)),
		"Timeout is 30ns":       declareError[plain](app, "a", jetoutbox.Timeout(30)),
		"Backoff is nil":        declareError[plain](app, "a", jetoutbox.Backoff(nil)),
		"handler already":       task.Handle(func(context.Context, int) error { return nil }),
		"handler is nil":        task.Handle(nil),
	} {
		assert.ErrorContains(t, err, want)
	}
	assert.Panics(t, func() { echo(app, "taken") })

	late, err := jetoutbox.Declare[plain](app.Outbox, "a")
	require.NoError(t, err, "a refused task leaves its name free")
	app.Start()
	send(app, task, 1)
	fixture.Receive(t, ran)
	assert.ErrorContains(t, late.Handle(func(context.Context) error { return nil }), "before Run")
	assert.ErrorContains(t, app.Run(t.Context()), "already")
}

func TestBadSettingsAreRefusedBeforeAnySQL(t *testing.T) {
	t.Parallel()
	d := testdb.New(t, testdb.SQLite)
	db := d.Open(t)
	require.NoError(t, db.Close())
	for want, cfg := range map[string]jetoutbox.Config{
		"lower-case":         {Table: `x"; DROP TABLE y`},
		"must not end in":    {Table: "mail_unique"},
		"has no schemas":     {Schema: "app"},
		"none of create":     {SchemaMode: "update"},
		"Workers is -1":      {Workers: -1},
		"Lease is 30ns":      {Lease: 30},
		"PollInterval is -1": {PollInterval: -time.Second},
		"Workers of queue":   {Queues: map[string]jetoutbox.QueueConfig{"mail": {Workers: -1}}},
		"queue name":         {Work: []string{" mail"}},
		"Instance has 65":    {Instance: strings.Repeat("i", 65)},
		"Middleware is nil":  {TxMiddleware: []jetoutbox.Middleware{nil}},
		"Propagator is nil":  {Propagators: []jetoutbox.Propagator{nil}},
	} {
		_, err := jetoutbox.New(t.Context(), txctx.NewManager(db, d.Dialect), cfg)
		assert.ErrorContains(t, err, want)
	}
}

func TestCallsThatWouldWaitForThemselvesAreRefusedOnSQLite(t *testing.T) {
	t.Parallel()
	app := fixture.New(t, testdb.New(t, testdb.SQLite), noPoll())
	app.Commit(func(ctx context.Context) error {
		_, err := app.Drain(ctx)
		assert.ErrorContains(t, err, "one writer")
		return nil
	})
}

type gobCodec struct{}

func (gobCodec) Marshal(args []any) ([]byte, error) {
	var out bytes.Buffer
	encoder := gob.NewEncoder(&out)
	for _, arg := range args {
		if err := encoder.Encode(arg); err != nil {
			return nil, err
		}
	}
	return out.Bytes(), nil
}

func (gobCodec) Unmarshal(data []byte, args []any) error {
	decoder := gob.NewDecoder(bytes.NewReader(data))
	for _, arg := range args {
		if err := decoder.Decode(arg); err != nil {
			return err
		}
	}
	return nil
}

func TestCodecCanBeReplaced(t *testing.T) {
	everywhere(t, func(t *testing.T, d *testdb.Database) {
		app := fixture.New(t, d, jetoutbox.Config{Codec: gobCodec{}})
		got := make(chan string, 2)
		binary := jetoutbox.MustRegister(app.Outbox, "binary", func(_ context.Context, s string) error { got <- s; return nil })
		empty := jetoutbox.MustRegister(app.Outbox, "empty", func(context.Context) error { got <- "none"; return nil })
		app.Commit(func(ctx context.Context) error { return binary.Schedule(ctx, "\xff\x00") })
		app.Commit(empty.Schedule)
		app.MustDrain()
		assert.ElementsMatch(t, []string{"\xff\x00", "none"}, pending(got))
	})
}
