package delivery

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/jetoutbox/outbox/jetoutbox"
)

// minPatience is the fewest unexplained failures in a row that mean an outage.
const minPatience = 3

// Fault says who is to blame for a failed send.
type Fault int

const (
	// Unclear could be either, and is judged by how the rest of the batch fares.
	Unclear Fault = iota
	// Rejected means that the record is at fault.
	Rejected
	// Unavailable means that the destination is down or overloaded.
	Unavailable
)

// Outcome is the result of sending one record. The zero value is success.
type Outcome struct {
	Err   error
	Fault Fault
	Wait  time.Duration // asked for by the destination
}

// Send delivers one record.
type Send func(context.Context, jetoutbox.Record) Outcome

// Safely calls send. It runs on a sink's own goroutines, where a panic would
// end the process.
func (send Send) Safely(ctx context.Context, r jetoutbox.Record) (o Outcome) {
	defer func() {
		if p := recover(); p != nil {
			o = Outcome{Err: fmt.Errorf("sending panicked: %v", p)}
		}
	}()
	return send(ctx, r)
}

// Each sends a batch one record at a time: up to concurrency keys at once, and
// each key's records in order. It returns what Publish should.
func Each(ctx context.Context, batch []jetoutbox.Record, concurrency int, send Send) error {
	r := run{ledger: NewLedger(batch), patience: max(concurrency, minPatience)}
	lanes := lanesOf(batch)
	var workers sync.WaitGroup
	for range min(concurrency, len(lanes)) {
		workers.Go(func() {
			for lane := range lanes {
				for _, i := range lane {
					if !r.maySend(ctx, i) || !r.note(ctx, i, send.Safely(ctx, batch[i])) {
						break
					}
				}
			}
		})
	}
	workers.Wait()
	return r.result()
}

// lanesOf queues the indexes of each key. A record without a key has its own lane.
func lanesOf(batch []jetoutbox.Record) <-chan []int {
	var lanes [][]int
	byKey := map[string]int{}
	for i, r := range batch {
		n, ok := byKey[r.PartitionKey]
		if !ok || r.PartitionKey == "" {
			n, lanes = len(lanes), append(lanes, nil)
			byKey[r.PartitionKey] = n
		}
		lanes[n] = append(lanes[n], i)
	}
	queue := make(chan []int, len(lanes))
	for _, lane := range lanes {
		queue <- lane
	}
	close(queue)
	return queue
}

type suspect struct {
	index int
	Outcome
}

// run is the state that the workers of one batch share.
type run struct {
	mu       sync.Mutex
	ledger   *Ledger
	patience int
	suspects []suspect // unclear failures
	cleared  int       // how many of them came before the latest delivery
}

func (r *run) maySend(ctx context.Context, i int) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if ctx.Err() != nil {
		r.ledger.Interrupt(ctx.Err(), 0)
	}
	return r.ledger.MaySend(i)
}

// note records an outcome and reports whether the record's lane may go on.
func (r *run) note(ctx context.Context, i int, o Outcome) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case o.Err == nil:
		r.ledger.Deliver(i)
		r.cleared = len(r.suspects)
	case o.Fault == Rejected:
		r.reject(i, o)
	case o.Fault == Unavailable || ctx.Err() != nil:
		r.ledger.Interrupt(o.Err, o.Wait)
	default:
		r.suspects = append(r.suspects, suspect{i, o})
		if len(r.suspects)-r.cleared >= r.patience {
			r.ledger.Interrupt(o.Err, o.Wait)
		}
	}
	return o.Err == nil
}

func (r *run) reject(i int, o Outcome) {
	if o.Wait > 0 {
		o.Err = jetoutbox.RetryAfter(o.Wait, o.Err)
	}
	r.ledger.Reject(i, o.Err)
}

// result charges a suspect if the destination took another record after it, or
// took all the others. Snoozing it every time would keep a poisonous record from
// ever becoming a dead letter on a busy channel.
func (r *run) result() error {
	alone := len(r.suspects) == 1 && r.ledger.progress && r.ledger.outage == nil
	for n, s := range r.suspects {
		if alone || n < r.cleared {
			r.reject(s.index, s.Outcome)
		} else {
			r.ledger.Interrupt(s.Err, s.Wait)
		}
	}
	return r.ledger.Result()
}
