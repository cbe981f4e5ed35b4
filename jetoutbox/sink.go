package jetoutbox

import (
	"context"
	"time"

	"github.com/jetoutbox/outbox/internal/engine"
)

// Event is what an application appends to a channel.
type Event struct {
	Type, AggregateID string
	// PartitionKey, unless empty, makes the channel's events that share it arrive in commit order.
	PartitionKey string
	Headers      map[string]string
	// Payload is sent as it is if it is a []byte or a json.RawMessage, and otherwise as JSON.
	// A struct in it that holds data but has no exported field is refused.
	Payload any
}

// Record is an event on its way to a sink.
type Record struct {
	// ID is the same on every delivery: receivers can drop repeats by it.
	ID, Type, AggregateID, PartitionKey string
	Headers                             map[string]string
	// Payload must not be changed.
	Payload   []byte
	CreatedAt time.Time
	// Attempt is 1 at first, and rises each time the record itself is at fault.
	Attempt int
}

// Sink delivers a channel's records. It is called concurrently, but never with
// one key in two batches at once.
type Sink interface {
	// Publish returns nil if all records were delivered, and a [BatchError] if
	// single ones failed. After a failed record it must send no later one of its key.
	//
	// Any other error means that none count as delivered. The channel then backs
	// off, and halves the batch in search of a record that is at fault. While no
	// other record gets through, none is charged an attempt.
	//
	// Writes through the context's transaction commit with the batch, and roll
	// back on any error.
	Publish(ctx context.Context, batch []Record) error
}

// SinkFunc makes a function a [Sink].
type SinkFunc func(context.Context, []Record) error

// Publish calls f.
func (f SinkFunc) Publish(ctx context.Context, batch []Record) error { return f(ctx, batch) }

// BatchError names the records of a batch that failed, by index. Each error
// counts as a handler's would. Later records of a failed one's key come back
// uncharged, and the rest count as delivered. An empty BatchError is a success.
type BatchError map[int]error

func (e BatchError) Error() string { return engine.Named(e).Error() }
