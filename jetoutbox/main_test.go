package jetoutbox_test

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/jetoutbox/outbox/internal/fixture"
	"github.com/jetoutbox/outbox/internal/testdb"
	"github.com/jetoutbox/outbox/internal/testproc"
	"github.com/jetoutbox/outbox/jetoutbox"
	"github.com/jetoutbox/outbox/txctx"
)

func TestMain(m *testing.M) {
	testproc.Main(m, testproc.Roles{"worker": workerProcess, "writer": writerProcess, "weigher": weigherProcess, "migrator": migratorProcess})
}

// everywhere runs a test, in parallel, on every database.
func everywhere(t *testing.T, fn func(*testing.T, *testdb.Database)) {
	t.Parallel()
	testdb.Each(t, fn)
}

// noPoll is a config under which nothing happens unless something wakes the workers.
func noPoll() jetoutbox.Config {
	return jetoutbox.Config{PollInterval: time.Hour, Lease: time.Hour, Backoff: fixture.NoBackoff}
}

type intTask = jetoutbox.Task[func(context.Context, int) error]

// echo registers a task that sends its argument to a channel.
func echo(app *fixture.App, name string, opts ...jetoutbox.TaskOption) (*intTask, chan int) {
	ran := make(chan int, 10_000)
	return jetoutbox.MustRegister(app.Outbox, name, func(_ context.Context, n int) error { ran <- n; return nil }, opts...), ran
}

// send schedules calls in one transaction.
func send(app *fixture.App, task *intTask, values ...int) {
	app.T.Helper()
	app.Commit(func(ctx context.Context) error {
		for _, n := range values {
			if err := task.Schedule(ctx, n); err != nil {
				return err
			}
		}
		return nil
	})
}

// receiveN returns the next n values of c.
func receiveN[T any](t *testing.T, c <-chan T, n int) (values []T) {
	t.Helper()
	for range n {
		values = append(values, fixture.Receive(t, c))
	}
	return values
}

// pending returns what c holds now.
func pending[T any](c chan T) (values []T) {
	for len(c) > 0 {
		values = append(values, <-c)
	}
	return values
}

func upTo(n int) []int {
	values := make([]int, n)
	for i := range values {
		values[i] = i
	}
	return values
}

func withEffects(app *fixture.App) *fixture.App {
	app.Exec("CREATE TABLE effects (n integer)")
	return app
}

func effect(ctx context.Context, db txctx.Executor, n int) error {
	_, err := db.ExecContext(ctx, fmt.Sprintf("INSERT INTO effects VALUES (%d)", n))
	return err
}

func effects(app *fixture.App) []int { return app.Ints("SELECT n FROM effects ORDER BY n") }

// inParallel calls fn n times at once.
func inParallel(n int, fn func(i int)) {
	var group sync.WaitGroup
	for i := range n {
		group.Go(func() { fn(i) })
	}
	group.Wait()
}

// movableClock returns a Config.ClockOffset and a way to advance it.
func movableClock() (offset func() time.Duration, advance func(time.Duration)) {
	var mu sync.Mutex
	var total time.Duration
	return func() time.Duration { mu.Lock(); defer mu.Unlock(); return total },
		func(d time.Duration) { mu.Lock(); defer mu.Unlock(); total += d }
}

func sorted(values []int) []int { return slices.Sorted(slices.Values(values)) }
