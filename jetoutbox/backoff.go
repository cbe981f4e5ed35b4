package jetoutbox

import (
	"math/rand/v2"
	"time"
)

// ExponentialBackoff doubles the wait with each attempt, from first to limit,
// and adds up to a quarter so that failures of one moment do not return in step.
// No wait is longer than limit or, within that, shorter than first.
func ExponentialBackoff(first, limit time.Duration) func(attempt int) time.Duration {
	return func(attempt int) time.Duration {
		d := max(first, 0)
		for ; attempt > 1 && d > 0 && d < limit; attempt-- {
			d += min(d, limit-d)
		}
		// Room for the jitter is made below the limit, but never below first.
		d = min(d, limit, max(limit-limit/5, first))
		return d + rand.N(max(min(d/4, limit-d), 0)+1)
	}
}
