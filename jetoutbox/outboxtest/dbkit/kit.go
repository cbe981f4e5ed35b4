// Package dbkit is the test kit of package outboxtest, without SQLite. Import it
// in place of that to test on your own database with no other driver and no cgo.
package dbkit

import (
	"cmp"
	"context"
	"crypto/rand"
	"log/slog"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jetoutbox/outbox/internal/peek"
	"github.com/jetoutbox/outbox/internal/query"
	"github.com/jetoutbox/outbox/jetoutbox"
	"github.com/jetoutbox/outbox/txctx"
)

// keepForever is longer than any test moves the clock, within what Config takes.
const keepForever = 100 * 365 * 24 * time.Hour

// Kit is one test's outbox, with a clock that the test moves. Nothing runs until
// the test asks. Its methods fail the test rather than return errors, so call
// them on the test's goroutine.
type Kit struct {
	*jetoutbox.Outbox
	t      testing.TB
	offset atomic.Int64
}

// On returns a kit on your manager, with tables of its own that are dropped when
// the test ends. They also stand in for those that channels name. Close the pool
// in a t.Cleanup that is set before this call.
//
// It takes at most one Config, whose Table, SchemaMode and ClockOffset it
// replaces. Unless that says otherwise, the log goes to the test's and the
// archive is on, which is how assertions see calls that have finished.
func On(t testing.TB, txm *txctx.Manager, cfg ...jetoutbox.Config) *Kit {
	t.Helper()
	var c jetoutbox.Config
	if len(cfg) > 1 {
		t.Fatalf("outboxtest: got %d configs, want at most one", len(cfg))
	} else if len(cfg) == 1 {
		c = cfg[0]
	}
	k := &Kit{t: t}
	c.Table, c.SchemaMode = "outboxtest_"+strings.ToLower(rand.Text()[:12]), jetoutbox.SchemaCreate
	c.ClockOffset = func() time.Duration { return time.Duration(k.offset.Load()) }
	c.Archive = cmp.Or(c.Archive, keepForever)
	if c.Logger == nil {
		c.Logger = slog.New(slog.NewTextHandler(t.Output(), nil))
	}
	var err error
	k.Outbox, err = jetoutbox.New(t.Context(), txm, c)
	k.must(err)
	t.Cleanup(func() { k.drop(query.Table{Schema: c.Schema, Name: c.Table}) })
	k.isolateChannels(c)
	return k
}

// isolateChannels keeps a channel that names a table away from the application's
// events in it, and from other tests'.
func (k *Kit) isolateChannels(c jetoutbox.Config) {
	standIns := map[string]string{}
	peek.Into(k.Outbox).RenameTables(func(name string) string {
		if (jetoutbox.Config{Table: name}).Check() != nil {
			return name // to be refused, as in production
		}
		if standIns[name] == "" {
			table := query.Table{Schema: c.Schema, Name: c.Table + "_" + strconv.Itoa(len(standIns))}
			standIns[name] = table.Name
			k.t.Cleanup(func() { k.drop(table) })
		}
		return standIns[name]
	})
}

func (k *Kit) drop(main query.Table) {
	ctx, cancel := context.WithTimeout(context.Background(), 30*time.Second)
	defer cancel()
	var tables []string
	for _, suffix := range []string{"", "_unique", "_archive", "_control", "_locks"} {
		tables = append(tables, query.Table{Schema: main.Schema, Name: main.Name + suffix}.Quoted(k.Manager().Dialect().Storage()))
	}
	for _, table := range tables {
		if _, err := k.Manager().Pool().ExecContext(ctx, "DROP TABLE IF EXISTS "+table); err != nil {
			k.t.Logf("outboxtest: the tables of %s stay behind: %v", main.Name, err)
			return
		}
	}
}

func (k *Kit) must(err error) {
	k.t.Helper()
	if err != nil {
		k.t.Fatalf("outboxtest: %v", err)
	}
}

// Commit runs fn in a transaction, which must commit.
func (k *Kit) Commit(fn func(ctx context.Context) error) {
	k.t.Helper()
	k.must(k.Manager().Run(k.t.Context(), fn))
}

// Entries returns all that f selects, not just a page.
func (k *Kit) Entries(f jetoutbox.Filter) (all []jetoutbox.Entry) {
	k.t.Helper()
	for {
		page, err := k.List(k.t.Context(), f)
		if k.must(err); len(page) == 0 {
			return all
		}
		all, f.After = append(all, page...), page[len(page)-1]
	}
}
