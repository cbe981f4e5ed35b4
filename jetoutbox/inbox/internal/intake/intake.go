// Package intake holds what the brokers' adapters have in common.
package intake

import (
	"context"
	"runtime"

	"github.com/jetoutbox/outbox/jetoutbox/inbox"
)

// The headers in which this module's sinks send a record's id and key.
const (
	HeaderID  = "outbox-id"
	HeaderKey = "outbox-partition-key"
)

// BatchSize is the default for the most messages in a transaction.
const BatchSize = 1000

// Gather waits for a value, and returns it with up to limit-1 that are ready behind it.
func Gather[T any](ctx context.Context, c <-chan T, limit int) (batch []T, err error) {
	// A sender on an unbuffered channel needs a turn to offer its next value.
	const turns = 20
	for misses := 0; len(batch) < limit && misses < turns; {
		var value T
		var open bool
		if len(batch) == 0 {
			select {
			case value, open = <-c:
			case <-ctx.Done():
				return nil, ctx.Err()
			}
		} else {
			select {
			case value, open = <-c:
			default:
				misses++
				runtime.Gosched()
				continue
			}
		}
		if !open {
			return batch, inbox.ErrClosed
		}
		batch, misses = append(batch, value), 0
	}
	return batch, nil
}

// Convert makes a message of each of a broker's, and lets adjust, if set, change it.
func Convert[T any](batch []T, convert func(T) inbox.Message, adjust func(T, *inbox.Message)) []inbox.Message {
	messages := make([]inbox.Message, len(batch))
	for i, original := range batch {
		if messages[i] = convert(original); adjust != nil {
			adjust(original, &messages[i])
		}
	}
	return messages
}
