// Package outboxtest gives a test an outbox of its own, with assertions and a
// clock that the test moves. It is safe under t.Parallel.
//
//	kit := outboxtest.New(t)
//	welcome := jetoutbox.MustRegister(kit.Outbox, "welcome", mail.Welcome)
//	// ... run your code with kit.Manager() ...
//	kit.AssertScheduled(welcome, 42)
//	kit.RunDue()
//
// Code that jet generated for PostgreSQL or MySQL does not run on SQLite: use
// [On] for that. Package [dbkit] has all but [New], and links no SQLite driver.
// The kit's methods are listed at [dbkit.Kit].
package outboxtest

import (
	"testing"

	"github.com/jetoutbox/outbox/dialects/sqlitedialect"
	"github.com/jetoutbox/outbox/jetoutbox"
	"github.com/jetoutbox/outbox/jetoutbox/outboxtest/dbkit"
	"github.com/jetoutbox/outbox/txctx"
)

type (
	// Kit is one test's outbox.
	Kit = dbkit.Kit
	// Sink keeps what a channel publishes.
	Sink = dbkit.Sink
)

// New returns a kit on an empty SQLite database, which is removed when the test
// ends. It takes at most one Config, as [dbkit.On] does.
func New(t testing.TB, cfg ...jetoutbox.Config) *Kit {
	t.Helper()
	db, err := sqlitedialect.Open(":memory:")
	if err != nil {
		t.Fatalf("outboxtest: %v", err)
	}
	t.Cleanup(func() { db.Close() })
	return On(t, txctx.NewManager(db, sqlitedialect.New()), cfg...)
}

// On returns a kit on your manager, with tables of its own; see [dbkit.On].
func On(t testing.TB, txm *txctx.Manager, cfg ...jetoutbox.Config) *Kit {
	t.Helper()
	return dbkit.On(t, txm, cfg...)
}

// Expect asserts a call with arguments that the compiler checks; see [dbkit.Expect].
func Expect[F any](k *Kit, task *jetoutbox.Task[F]) F { return dbkit.Expect(k, task) }

// Calls passes the arguments of each call of the task to fn; see [dbkit.Calls].
func Calls[F any](k *Kit, task *jetoutbox.Task[F], fn F) { dbkit.Calls(k, task, fn) }
