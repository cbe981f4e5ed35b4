package kafkasink

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/jetoutbox/outbox/jetoutbox/sinks/internal/delivery"
)

// message is a record and its index in the batch.
type message struct {
	index  int
	record *kgo.Record
}

// producer sends one batch at a time. When a write fails, franz-go fails all that
// is buffered behind it in the partition. So a batch that is wholly buffered before
// any of it is sent leaves no gap in a key, and still takes one round trip.
type producer struct {
	cfg    *Config
	opts   []kgo.Opt
	client *kgo.Client // nil until needed
	routed bool        // the client knows the topic's partitions
}

// send writes messages in order and notes their fate. A broker refuses a
// partition's messages together, so those are halved until the culprit is alone.
func (p *producer) send(ctx context.Context, ledger *delivery.Ledger, messages []message) {
	messages = slices.DeleteFunc(messages, func(m message) bool { return !ledger.MaySend(m.index) })
	// Without partitions the client buffers later, while it is already sending.
	for len(messages) > 1 && !p.routed {
		p.send(ctx, ledger, messages[:1])
		messages = slices.DeleteFunc(messages[1:], func(m message) bool { return !ledger.MaySend(m.index) })
	}
	if len(messages) == 0 {
		return
	}
	var refused []message
	for i, err := range p.flush(ctx, messages) {
		switch m := messages[i]; {
		case err == nil:
			p.routed = p.client != nil
			ledger.Deliver(m.index)
		case !blamesRecord(err):
			ledger.Interrupt(p.describe(err), 0)
			p.disconnect() // a fresh client forgets a deleted topic or a failed producer ID
		case len(messages) == 1:
			ledger.Reject(m.index, p.describe(err))
		default:
			refused = append(refused, m)
		}
	}
	half := len(refused) / 2
	p.send(ctx, ledger, refused[:half])
	p.send(ctx, ledger, refused[half:])
}

func (p *producer) describe(err error) error {
	return fmt.Errorf("kafkasink: producing to %s: %w", p.cfg.Topic, err)
}

func blamesRecord(err error) bool {
	code, _ := errors.AsType[*kerr.Error](err)
	return code == kerr.MessageTooLarge || code == kerr.RecordListTooLarge ||
		code == kerr.InvalidRecord || code == kerr.CorruptMessage
}

// flush returns the result of each message, in bounded time.
func (p *producer) flush(ctx context.Context, messages []message) []error {
	wait, cancel := context.WithTimeout(ctx, p.cfg.Timeout)
	defer cancel()
	if err := p.connect(wait); err != nil {
		return slices.Repeat([]error{err}, len(messages))
	}
	errs := make([]error, len(messages))
	var pending sync.WaitGroup
	pending.Add(len(messages))
	for i, m := range messages {
		record := *m.record // the client writes to it
		p.client.Produce(context.WithoutCancel(ctx), &record, func(_ *kgo.Record, err error) {
			errs[i] = err
			pending.Done()
		})
	}
	// An idempotent client retries a sent record for ever. Only closing it gives up.
	gaveUp := p.client.Flush(wait)
	if gaveUp != nil {
		p.disconnect()
	}
	pending.Wait()
	for i, err := range errs {
		if err != nil && gaveUp != nil {
			errs[i] = fmt.Errorf("no acknowledgement from the brokers: %w", gaveUp)
		}
	}
	return errs
}

// connect pings, because producing would hide a refused connection or a wrong
// password behind retries.
func (p *producer) connect(ctx context.Context) error {
	if p.client != nil || ctx.Err() != nil {
		return ctx.Err()
	}
	// Ping asks the seeds in turn: a silent one must not always come first.
	seeds := slices.Clone(p.cfg.Brokers)
	rand.Shuffle(len(seeds), func(i, j int) { seeds[i], seeds[j] = seeds[j], seeds[i] })
	client, err := kgo.NewClient(append(slices.Clip(p.opts), kgo.SeedBrokers(seeds...))...)
	if err != nil {
		return err
	}
	if err := client.Ping(ctx); err != nil {
		client.Close()
		return fmt.Errorf("reaching the brokers: %w", err)
	}
	p.client = client
	return nil
}

func (p *producer) disconnect() {
	if p.client != nil {
		p.client.Close()
	}
	p.client, p.routed = nil, false
}
