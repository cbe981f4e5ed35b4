package engine

import (
	"context"
	"time"
)

// lastWords is how long a stop waits, past the grace, for results in hand to be recorded.
const lastWords = time.Second

// stop gives waiting entries back, lets handlers finish for three quarters of
// the grace, cancels them for the rest, and leaves any still running to their leases.
func (r *runner) stop() {
	started := time.Now()
	r.mu.Lock()
	r.stopping = true
	gaveBack := len(r.items) > 0 || len(r.keys) > 0
	for _, q := range r.queues {
		q.releaseWaiting()
		q.wakeAll()
	}
	r.mu.Unlock()
	r.settleNow.raise()
	r.claimNow.raise()

	quiet := func() bool { return r.running == 0 && r.recorded() }
	if !r.await(started.Add(r.Grace*3/4), quiet, false) {
		r.mu.Lock()
		for _, it := range r.items {
			it.interrupt()
		}
		r.mu.Unlock()
		r.await(started.Add(r.Grace), quiet, false)
	}
	r.await(time.Now().Add(lastWords), r.recorded, true)

	r.mu.Lock()
	abandoned := r.running
	for _, it := range r.items {
		r.leaveSolo(it)
	}
	r.mu.Unlock()
	if abandoned > 0 {
		r.Logger.Warn("jetoutbox: stopped with handlers still running; their entries return when their leases end", "handlers", abandoned)
	}
	r.halt()
	r.join(abandoned == 0)
	if gaveBack {
		r.announcer.announce(r.names...)
	}
	r.Announced(r.base)
}

// recorded reports whether the database knows all that we do.
func (r *runner) recorded() bool {
	return !r.claiming && len(r.keys) == 0 && r.settler.idle()
}

// await waits for a condition under the lock. With final, nothing is taken on afterwards.
func (r *runner) await(deadline time.Time, done func() bool, final bool) bool {
	for {
		left := time.Until(deadline)
		r.mu.Lock()
		ok := done()
		r.stopped = final && (ok || left <= 0)
		r.mu.Unlock()
		if ok || left <= 0 {
			return ok
		}
		sleep(context.Background(), left, r.changed)
	}
}

// join waits for the goroutines, but not for one that a user's listener holds up.
func (r *runner) join(workersToo bool) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		r.loops.Wait()
		if workersToo {
			r.workers.Wait()
		}
	}()
	sleep(context.Background(), lastWords, done)
}
