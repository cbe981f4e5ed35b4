package txctx_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/jetoutbox/outbox/dialects"
	"github.com/jetoutbox/outbox/internal/testdb"
	"github.com/jetoutbox/outbox/listener"
	"github.com/jetoutbox/outbox/txctx"
)

var errBoom = errors.New("boom")

// fixture is a manager on a database with one table, items.
type fixture struct {
	*txctx.Manager
	d      *testdb.Database
	plain  bool
	events journal
	log    journal
}

type journal struct {
	mu    sync.Mutex
	lines []string
}

func (j *journal) add(line string) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.lines = append(j.lines, line)
}

func (j *journal) all() []string {
	j.mu.Lock()
	defer j.mu.Unlock()
	return slices.Clone(j.lines)
}

// each runs test on every database, with a pool from Open and then with a plain one.
func each(t *testing.T, test func(t *testing.T, f *fixture)) {
	t.Helper()
	testdb.Each(t, bothPools(test))
}

func bothPools(test func(t *testing.T, f *fixture)) func(*testing.T, *testdb.Database) {
	return func(t *testing.T, d *testdb.Database) {
		for _, pool := range []string{"open", "plain"} {
			t.Run(pool, func(t *testing.T) {
				f := newFixture(t, d, pool == "plain")
				_, err := f.Pool().ExecContext(t.Context(), "CREATE TABLE IF NOT EXISTS items (id INT PRIMARY KEY, n INT NOT NULL DEFAULT 0)")
				require.NoError(t, err)
				_, err = f.Pool().ExecContext(t.Context(), "DELETE FROM items")
				require.NoError(t, err)
				test(t, f)
			})
		}
	}
}

func newFixture(t *testing.T, d *testdb.Database, plain bool) *fixture {
	t.Helper()
	db := d.OpenPlain(t)
	plainDriver := reflect.TypeOf(db.Driver())
	if !plain {
		db = d.Open(t) // which a test variant can make plain, too
	}
	f := &fixture{d: d, plain: reflect.TypeOf(db.Driver()) == plainDriver}
	f.Manager = txctx.NewManager(db, d.Dialect, listener.Func(func(_ context.Context, e listener.TxEvent) {
		f.events.add(fmt.Sprint(e.Kind, " ", e.Depth))
	}))
	return f
}

func insertSQL(id int) string { return fmt.Sprintf("INSERT INTO items (id) VALUES (%d)", id) }

func (f *fixture) insert(ctx context.Context, id int) error {
	query := "INSERT INTO items (id) VALUES (?)"
	if f.d.Name == testdb.Postgres {
		query = "INSERT INTO items (id) VALUES ($1)"
	}
	_, err := f.DB(ctx).ExecContext(ctx, query, id)
	return err
}

// ids returns what has been committed.
func (f *fixture) ids(t *testing.T) []int {
	t.Helper()
	var ids []int
	require.NoError(t, dialects.Run(t.Context(), f.Pool(), dialects.Statement{
		SQL: "SELECT id FROM items ORDER BY id",
		Row: func(row dialects.Scanner) error {
			ids = append(ids, 0)
			return row.Scan(&ids[len(ids)-1])
		},
	}))
	return ids
}

func (f *fixture) hook(line string) func(context.Context) {
	return func(context.Context) { f.log.add(line) }
}

func (f *fixture) hookBoth(tx *txctx.Tx) {
	tx.AfterCommit(f.hook("committed"))
	tx.AfterRollback(f.hook("rolled back"))
}

func (f *fixture) rawTx(t *testing.T) *sql.Tx {
	t.Helper()
	raw, err := f.Pool().BeginTx(t.Context(), nil)
	require.NoError(t, err)
	return raw
}

// buffer is a participant that inserts items, as the outbox does entries.
type buffer struct {
	key string
	log *journal
	ids []int
}

func (b *buffer) Mark() int { return len(b.ids) }

func (b *buffer) Cut(mark int) { b.ids = b.ids[:mark] }

func (b *buffer) Flush(context.Context) (statements []dialects.Statement, _ error) {
	b.log.add("flush " + b.key)
	for _, id := range b.ids {
		if id < 0 {
			return nil, errBoom
		}
		statements = append(statements, dialects.Statement{SQL: insertSQL(id)})
	}
	return statements, nil
}

func (b *buffer) Done(_ context.Context, outcome txctx.Outcome) {
	names := map[txctx.Outcome]string{txctx.Committed: "committed", txctx.RolledBack: "rolled back", txctx.Unknown: "unknown"}
	b.log.add(b.key + " " + names[outcome])
}

func (f *fixture) buffer(ctx context.Context, tx *txctx.Tx, key string, id int) error {
	return tx.Enlist(ctx, key, func() txctx.Participant { return &buffer{key: key, log: &f.log} }, func(p txctx.Participant) error {
		b, _ := p.(*buffer)
		b.ids = append(b.ids, id)
		return nil
	})
}
