// Package delivery keeps what all sinks must agree on: no record overtakes a
// failed one of its key, and an outage is charged to no record.
package delivery

import (
	"cmp"
	"fmt"
	"time"

	"github.com/jetoutbox/outbox/jetoutbox"
)

// outageSnooze is how soon records that an outage cut off are tried again.
const outageSnooze = time.Second

// Ledger tracks one batch and turns its fate into the result of Publish. It is
// not safe for concurrent use.
type Ledger struct {
	batch     []jetoutbox.Record
	delivered []bool
	progress  bool
	rejected  jetoutbox.BatchError
	stoppedAt map[string]int // by key, the index of its first rejected record
	outage    error
	wait      time.Duration
}

// NewLedger returns a ledger in which nothing is delivered yet.
func NewLedger(batch []jetoutbox.Record) *Ledger {
	return &Ledger{batch: batch, delivered: make([]bool, len(batch))}
}

// Deliver notes that the destination has record i.
func (l *Ledger) Deliver(i int) {
	l.delivered[i], l.progress = true, true
}

// Reject notes that record i is at fault, which stops its key.
func (l *Ledger) Reject(i int, err error) {
	if l.rejected == nil {
		l.rejected, l.stoppedAt = jetoutbox.BatchError{}, map[string]int{}
	}
	l.rejected[i] = err
	if key := l.batch[i].PartitionKey; key != "" && !l.behind(i) {
		l.stoppedAt[key] = i
	}
}

// Interrupt notes that the destination is unavailable, which stops the batch.
// wait is how long it asked to be left alone, or zero.
func (l *Ledger) Interrupt(err error, wait time.Duration) {
	l.outage, l.wait = cmp.Or(l.outage, err), max(l.wait, wait)
}

// MaySend reports whether nothing that happened so far forbids sending record i.
func (l *Ledger) MaySend(i int) bool {
	return l.outage == nil && !l.behind(i)
}

func (l *Ledger) behind(i int) bool {
	at, stopped := l.stoppedAt[l.batch[i].PartitionKey]
	return stopped && at < i
}

// Result returns what Publish should. An outage is a plain error, which backs
// the channel off, unless that would lose what is known about some records.
func (l *Ledger) Result() error {
	if l.outage != nil && !l.progress && len(l.rejected) == 0 {
		if l.wait > 0 {
			return jetoutbox.RetryAfter(l.wait, l.outage)
		}
		return l.outage
	}
	var snooze error
	failed := jetoutbox.BatchError{}
	for i := range l.batch {
		switch {
		case l.delivered[i] || l.behind(i):
		case l.rejected[i] != nil:
			failed[i] = l.rejected[i]
		default:
			if snooze == nil {
				snooze = fmt.Errorf("%w: %w", jetoutbox.Snooze(cmp.Or(l.wait, outageSnooze)), l.outage)
			}
			failed[i] = snooze
		}
	}
	if len(failed) == 0 {
		return nil
	}
	return failed
}
