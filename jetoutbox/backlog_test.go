package jetoutbox_test

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/jetoutbox/outbox/internal/fixture"
	"github.com/jetoutbox/outbox/internal/store"
	"github.com/jetoutbox/outbox/internal/testdb"
	"github.com/jetoutbox/outbox/internal/testproc"
	"github.com/jetoutbox/outbox/jetoutbox"
	"github.com/jetoutbox/outbox/txctx"
)

type paddedFunc = func(ctx context.Context, padding string) error

// weigherProcess works a part of a backlog, and reports how far its live heap rose.
func weigherProcess(ctx context.Context, args []string) error {
	db, dialect, err := testdb.Open(args[0], args[1])
	if err != nil {
		return err
	}
	outbox, err := jetoutbox.New(ctx, txctx.NewManager(db, dialect), jetoutbox.Config{Workers: 4})
	if err != nil {
		return err
	}
	weigh := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	var mu sync.Mutex
	runs, before, peak := 0, weigh(), int64(0)
	jetoutbox.MustRegister(outbox, "job", func(context.Context, string) error {
		time.Sleep(2 * time.Millisecond) // a worker holds what it can start soon
		mu.Lock()
		defer mu.Unlock()
		if runs++; runs%200 == 0 {
			peak = max(peak, weigh())
		}
		if runs == testdb.Scaled(1000, 20_000) {
			stop()
		}
		return nil
	})
	err = outbox.Run(ctx)
	testproc.Signal("rose %d", peak-before)
	return err
}

func TestMemoryDoesNotFollowTheBacklog(t *testing.T) {
	everywhere(t, func(t *testing.T, d *testdb.Database) {
		const chunk, allowed = 2000, 3 << 20
		app := fixture.New(t, d, jetoutbox.Config{})
		task, err := jetoutbox.Declare[paddedFunc](app.Outbox, "job")
		require.NoError(t, err)
		// Either way, each of the three kinds of entry weighs more than is allowed.
		padding, each := strings.Repeat("x", testdb.Scaled(900, 10)), testdb.Scaled(4000, 334_000)
		fill := func(task *jetoutbox.Task[paddedFunc]) {
			for range each / chunk {
				app.Commit(func(ctx context.Context) (err error) {
					for range chunk {
						err = errors.Join(err, task.Schedule(ctx, padding))
					}
					return err
				})
			}
		}
		fill(task)
		app.Exec(fmt.Sprint("UPDATE jetoutbox SET state = -1, shelf = ", store.ShelfDead))
		fill(task.With(jetoutbox.Delay(24 * time.Hour)))
		fill(task)

		rose, err := strconv.Atoi(testproc.Start(t, "weigher", d.Name, d.DSN).Await("rose"))
		require.NoError(t, err)
		t.Log("the live heap rose by", rose)
		assert.Positive(t, rose)
		assert.Less(t, rose, allowed)
		app.AwaitCount(jetoutbox.Filter{State: jetoutbox.Dead}, int64(each))
		app.AwaitCount(jetoutbox.Filter{State: jetoutbox.Delayed}, int64(each))
	})
}
