package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/jetoutbox/outbox/internal/testdb"
	"github.com/jetoutbox/outbox/internal/testproc"
	"github.com/jetoutbox/outbox/jetoutbox"
	"github.com/jetoutbox/outbox/txctx"
)

const victim = "victim"

func TestMain(m *testing.M) {
	testproc.Main(m, testproc.Roles{"worker": worker})
}

// worker is the work mode. The victim never finishes its first invoice, so it
// is sure to hold an entry when it is killed.
func worker(ctx context.Context, args []string) error {
	instance, target, dsn := args[0], args[1], args[2]
	var begun atomic.Bool
	watch := func(ctx context.Context, r *jetoutbox.Run, next func(context.Context) error) error {
		if r.Name != "invoice" || begun.Swap(true) || instance != victim {
			return next(ctx)
		}
		// On a server the row is written and left uncommitted. On SQLite that would stop all writers.
		if target != testdb.SQLite {
			if err := next(ctx); err != nil {
				return err
			}
		}
		testproc.Signal("stuck")
		select {}
	}
	return run(ctx, []string{"-db", dsn, "-mode", "work"}, os.Stdout, jetoutbox.Config{
		Instance: instance, Lease: 3 * time.Second, PollInterval: 50 * time.Millisecond,
		TxMiddleware: []jetoutbox.Middleware{watch},
	})
}

func shopOutput(t *testing.T, d *testdb.Database, args ...string) (string, error) {
	var out strings.Builder
	err := run(t.Context(), append(args, "-db", d.DSN), &out, jetoutbox.Config{})
	return out.String(), err
}

func openShop(t *testing.T, d *testdb.Database) *shop {
	_, _, repo := backend(d.DSN)
	s, err := newShop(t.Context(), txctx.NewManager(d.Open(t), d.Dialect), repo, jetoutbox.Config{})
	require.NoError(t, err)
	return s
}

func TestTourRunsTwiceOnOneDatabase(t *testing.T) {
	t.Parallel()
	testdb.Each(t, func(t *testing.T, d *testdb.Database) {
		for _, orders := range []int{4, 8} {
			out, err := shopOutput(t, d)
			require.NoError(t, err, out)
			for text, want := range map[string]int{
				"done    invoice": 4, "done    confirm": 3, "failed  confirm": 3, "dead    confirm": 1,
				"rolled back: the card was declined": 1, "c@example.com": 0,
			} {
				assert.Equal(t, want, strings.Count(out, text), "%q in\n%s", text, out)
			}
			assert.Regexp(t, `is replayed\n   done    confirm \["e@example.com",\d+\]`, out)
			assert.Contains(t, out, balanced(orders))
		}
	})
}

func balanced(orders int) string {
	return fmt.Sprintf(" %d orders, %[1]d invoices, %[1]d orders invoiced exactly once, 0 calls unfinished", orders)
}

func TestAuditFindsMissingRepeatedAndStrayInvoices(t *testing.T) {
	t.Parallel()
	testdb.Each(t, func(t *testing.T, d *testdb.Database) {
		s, ctx := openShop(t, d), t.Context()
		id, err := s.repo.AddOrder(ctx, s.txm.Pool(), order{})
		require.NoError(t, err)
		for _, invoiced := range [][]int64{{}, {id, id}, {id, id + 1}} {
			_, err := s.txm.Pool().Exec("DELETE FROM invoices")
			require.NoError(t, err)
			for _, id := range invoiced {
				require.NoError(t, s.repo.AddInvoice(ctx, s.txm.Pool(), order{ID: id}))
			}
			_, err = shopOutput(t, d, "-mode", "audit")
			assert.ErrorContains(t, err, "do not balance", invoiced)
		}
	})
}

// JETOUTBOX_TEST_ORDERS=10000 runs this at full size.
func TestEachCommittedOrderIsInvoicedOnceThoughAWorkerIsKilled(t *testing.T) {
	t.Parallel()
	orders, err := strconv.Atoi(cmp.Or(os.Getenv("JETOUTBOX_TEST_ORDERS"), "300"))
	require.NoError(t, err)
	testdb.Each(t, func(t *testing.T, d *testdb.Database) {
		s, ctx := openShop(t, d), t.Context()
		place := func(n int) {
			out, err := shopOutput(t, d, "-mode", "place", "-orders", strconv.Itoa(n))
			assert.NoError(t, err)
			assert.Contains(t, out, fmt.Sprintf("%d rolled back", n/10))
		}
		held := func() (n int) {
			entries, err := s.outbox.List(ctx, jetoutbox.Filter{State: jetoutbox.Running, Limit: 2 * orders})
			require.NoError(t, err)
			for _, e := range entries {
				if e.Holder == victim {
					n++
				}
			}
			return n
		}

		doomed := testproc.Start(t, "worker", victim, d.Name, d.DSN)
		place(10)
		doomed.Await("stuck")
		survivor := testproc.Start(t, "worker", "survivor", d.Name, d.DSN)
		firstHalf := orders / 20 * 10
		place(firstHalf - 10)

		placed := make(chan struct{})
		go func() {
			defer close(placed)
			place(orders - firstHalf)
		}()
		defer func() { <-placed }()
		// Strike while orders are coming in and the victim has a batch in hand, if that moment comes.
		for waiting := true; waiting && held() < 2; {
			select {
			case <-placed:
				waiting = false
			case <-time.After(5 * time.Millisecond):
			}
		}
		doomed.Kill()
		lost := held()
		assert.Positive(t, lost, "entries that the killed worker held")
		<-placed

		require.Eventually(t, func() bool {
			n, err := s.outbox.Count(ctx, jetoutbox.Filter{})
			return err == nil && n == 0
		}, 5*time.Minute, 100*time.Millisecond, "the survivor finishes everything")
		assert.Zero(t, survivor.Terminate(), survivor.Stderr())
		out, err := shopOutput(t, d, "-mode", "audit")
		assert.NoError(t, err)
		assert.Contains(t, out, balanced(orders-orders/10))
		t.Logf("killed holding %d entries;%s", lost, out)
	})
}
