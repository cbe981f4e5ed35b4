package main

import (
	"sync/atomic"
	"time"
)

// warmUp is the number of an entry that is not measured.
const warmUp = -1

// tally records which entries have arrived. It takes no lock, and a bit an entry.
type tally struct {
	seen []atomic.Uint64
	// distinct counts first arrivals, and last is when the latest was, in Unix nanoseconds.
	distinct, last    atomic.Int64
	repeats, disorder atomic.Int64
	warm              atomic.Bool
	// started, if set, gets each entry's time of arrival.
	started []atomic.Int64
	// latest, if set, has one more than the latest entry of each ordering key.
	latest []atomic.Int64
}

func newTally(capacity int) *tally { return &tally{seen: make([]atomic.Uint64, capacity/64+1)} }

func (c *tally) add(seq int, at time.Time) {
	if seq == warmUp {
		c.warm.Store(true)
		return
	}
	if bit := uint64(1) << (seq % 64); c.seen[seq/64].Or(bit)&bit != 0 {
		c.repeats.Add(1)
		return
	}
	if c.started != nil {
		c.started[seq].Store(at.UnixNano())
	}
	if keys := len(c.latest); keys > 0 && c.latest[seq%keys].Swap(int64(seq)+1) > int64(seq) {
		c.disorder.Add(1)
	}
	c.last.Store(at.UnixNano())
	c.distinct.Add(1)
}
