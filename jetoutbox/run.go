package jetoutbox

import (
	"context"
	"errors"
	"fmt"
	"sync"
)

var errRunning = errors.New("the outbox is running: do this before Run")

// Run works the tasks that have handlers and the channels that have sinks, until
// ctx ends. It then stops gracefully and returns nil: entries that have not
// started, or whose handlers are cancelled, are free again at no cost in
// attempts. It outlasts database outages.
func (o *Outbox) Run(ctx context.Context) error {
	o.mu.Lock()
	plan, err := o.plan()
	if o.running {
		err = errors.New("Run has already been called")
	}
	if err != nil {
		o.mu.Unlock()
		return fmt.Errorf("jetoutbox: %w", err)
	}
	o.running = true
	o.warnOfUnusedQueues(ctx)
	o.mu.Unlock()
	defer func() {
		o.mu.Lock()
		defer o.mu.Unlock()
		o.running = false
	}()

	ctx, stop := context.WithCancel(ctx)
	defer stop()
	var group sync.WaitGroup
	var once sync.Once
	group.Go(func() { o.tickLoop(ctx) })
	for e, queues := range plan {
		group.Go(func() { o.advertise(ctx, e, queues) })
		group.Go(func() {
			if failure := e.Run(ctx, queues); failure != nil {
				once.Do(func() { err = fmt.Errorf("jetoutbox: %w", failure) })
				stop()
			}
		})
	}
	group.Wait()
	return err
}

// Summary counts what a Drain did.
type Summary struct {
	Succeeded int
	// Failed counts attempts that will be followed by another.
	Failed int
	Dead   int
}

// Drain works what is due until nothing is, including what the handlers
// schedule and the periodic tasks that were due at its start. Entries that are
// due later, held by another worker, or meant for a sink that is down stay.
// Unlike Run, it returns the database's errors.
func (o *Outbox) Drain(ctx context.Context) (Summary, error) {
	o.mu.Lock()
	plan, err := o.plan()
	o.mu.Unlock()
	var total Summary
	if err = errors.Join(err, o.checkOutside(ctx)); err != nil {
		return total, fmt.Errorf("jetoutbox: %w", err)
	}
	// Once, so that a short interval cannot keep it going. A failure stops no other work.
	tickErr := o.fireAll(ctx)
	for {
		before := total
		for e, queues := range plan {
			s, err := e.Drain(ctx, queues)
			total = Summary{total.Succeeded + s.Succeeded, total.Failed + s.Failed, total.Dead + s.Dead}
			if err != nil {
				return total, fmt.Errorf("jetoutbox: draining: %w", err)
			}
		}
		// A handler of one table may have written to another.
		if len(plan) == 1 || total.Succeeded == before.Succeeded {
			break
		}
	}
	if tickErr != nil {
		return total, fmt.Errorf("jetoutbox: draining: %w", tickErr)
	}
	return total, nil
}
