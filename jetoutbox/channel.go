package jetoutbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jetoutbox/outbox/internal/engine"
)

// DefaultChannel is the name of a channel that is given none.
const DefaultChannel = "default"

// ChannelConfig holds a channel's settings.
type ChannelConfig struct {
	// Sink is required, unless AppendOnly is set.
	Sink Sink
	// AppendOnly leaves the publishing to other processes.
	AppendOnly bool
	// Table gives the channel tables of its own. Default: the outbox's.
	Table string
	// BatchSize is the most records in a batch. Default: 250.
	BatchSize int
	// BatchWait is how long a batch that is not full may wait for more. Default: none.
	BatchWait time.Duration
	// Concurrency is how many batches are published at once. Default: 4.
	Concurrency int
	// Capacity is the most records held in memory. Beyond it they wait in the
	// table. Default: what the sink takes in about 100 ms, and at least a batch
	// for each of Concurrency.
	Capacity int
	// MaxAge makes a dead letter of a record that has kept failing by itself for
	// this long while nothing showed whether it or the sink is at fault. A longer
	// outage then makes dead letters too. Default: 3 days.
	MaxAge time.Duration

	// These default to the outbox's.
	MaxAttempts    int
	Backoff        func(attempt int) time.Duration
	Timeout, Lease time.Duration
}

// Channel is a pipeline from a table to a sink, apart from all others.
type Channel struct {
	outbox *Outbox
	name   string
	// stored is the name and queue of its entries.
	stored string
	config ChannelConfig
	engine *engine.Engine
}

// NewChannel adds a channel to the outbox. One that publishes must be added before Run.
func NewChannel(ctx context.Context, o *Outbox, name string, cfg ChannelConfig) (*Channel, error) {
	name = cmp.Or(name, DefaultChannel)
	if err := checkName("channel", name); err != nil {
		return nil, fmt.Errorf("jetoutbox: %w", err)
	}
	c := &Channel{outbox: o, name: name, stored: channelMark + name}
	err := c.configure(cfg)
	if err == nil {
		err = o.addChannel(ctx, c)
	}
	if err != nil {
		return nil, c.error(err)
	}
	return c, nil
}

func (c *Channel) error(err error) error { return fmt.Errorf("jetoutbox: channel %s: %w", c.name, err) }

func (c *Channel) configure(cfg ChannelConfig) error {
	var s settings
	defaults := c.outbox.config
	setting(&s, "BatchSize", &cfg.BatchSize, 250, 1, 10_000)
	setting(&s, "Concurrency", &cfg.Concurrency, 4, 1, 1000)
	setting(&s, "Capacity", &cfg.Capacity, 0, 1, maxCount)
	setting(&s, "MaxAttempts", &cfg.MaxAttempts, defaults.MaxAttempts, 1, maxCount)
	setting(&s, "BatchWait", &cfg.BatchWait, 0, 0, time.Hour)
	setting(&s, "MaxAge", &cfg.MaxAge, 72*time.Hour, time.Millisecond, maxDuration)
	setting(&s, "Timeout", &cfg.Timeout, defaults.Timeout, time.Millisecond, maxDuration)
	setting(&s, "Lease", &cfg.Lease, defaults.Lease, minLease, 24*time.Hour)
	if f, isFunc := cfg.Sink.(SinkFunc); (cfg.Sink == nil || isFunc && f == nil) && !cfg.AppendOnly {
		s.check(errors.New("it needs a Sink, or AppendOnly if another process publishes"))
	}
	if cfg.Backoff == nil {
		cfg.Backoff = defaults.Backoff
	}
	cfg.Table = cmp.Or(cfg.Table, defaults.Table)
	c.config = cfg
	return s.err()
}

func (o *Outbox) addChannel(ctx context.Context, c *Channel) (err error) {
	o.mu.Lock()
	if err = o.checkChannel(c); o.renameTable != nil && c.config.Table != o.config.Table {
		c.config.Table = o.renameTable(c.config.Table)
	}
	o.mu.Unlock()
	if err == nil {
		c.engine, err = o.engineFor(ctx, c.config.Table)
	}
	if err == nil && c.engine != o.main && o.config.SchemaMode != SchemaNone {
		err = o.main.Store.NoteTable(ctx, c.config.Table)
	}
	if err != nil {
		return err
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	if err = o.checkChannel(c); err == nil {
		o.channels[c.name] = c
	}
	return err
}

func (o *Outbox) checkChannel(c *Channel) error {
	switch {
	case o.channels[c.name] != nil:
		return errors.New("the name is used twice")
	case o.running && !c.config.AppendOnly:
		return errRunning
	}
	return nil
}

// Channel returns the channel of that name; "" is [DefaultChannel].
func (o *Outbox) Channel(name string) (*Channel, bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	c, ok := o.channels[cmp.Or(name, DefaultChannel)]
	return c, ok
}

// Name returns the channel's name.
func (c *Channel) Name() string { return c.name }

// Queue returns the name by which a [Filter] or [Outbox.Pause] means this channel.
func (c *Channel) Queue() string { return c.stored }

func (c *Channel) queue() *engine.Queue {
	cfg := c.config
	return &engine.Queue{
		Name: c.stored, Workers: cfg.Concurrency, Lease: cfg.Lease, Capacity: cfg.Capacity,
		Batch: &engine.Batching{Size: cfg.BatchSize, Wait: cfg.BatchWait, MaxAge: cfg.MaxAge},
		Lanes: []*engine.Lane{{Name: c.stored, Handle: c.publish, MaxAttempts: cfg.MaxAttempts, Backoff: cfg.Backoff, Timeout: cfg.Timeout}},
	}
}
