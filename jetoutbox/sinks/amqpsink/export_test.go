package amqpsink

import "context"

// LeaveHeadersToTheBroker lets a sink with a Concurrency of 1 send a CC header.
// That draws the same refusal as exceeding max_message_size, without the 128 MiB.
func (s *Sink) LeaveHeadersToTheBroker(ctx context.Context) error {
	return s.publishers.Use(ctx, func(p *publisher) error {
		p.format.Check = nil
		return nil
	})
}
