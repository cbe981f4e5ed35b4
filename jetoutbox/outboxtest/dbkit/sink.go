package dbkit

import (
	"context"
	"slices"
	"sync"

	"github.com/jetoutbox/outbox/jetoutbox"
)

// Sink keeps what a channel publishes. The zero value is ready, and safe for concurrent use.
type Sink struct {
	mu      sync.Mutex
	records []jetoutbox.Record
	err     error
}

// Publish keeps the batch, unless the sink is failing.
func (s *Sink) Publish(_ context.Context, batch []jetoutbox.Record) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.err == nil {
		s.records = append(s.records, batch...)
	}
	return s.err
}

// Fail makes the sink refuse every batch with err, until it is called with nil.
func (s *Sink) Fail(err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.err = err
}

// Records returns what has been published, in order.
func (s *Sink) Records() []jetoutbox.Record {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.records)
}
