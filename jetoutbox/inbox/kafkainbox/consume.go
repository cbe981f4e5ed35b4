// Package kafkainbox feeds an inbox from Kafka, through franz-go.
package kafkainbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/jetoutbox/outbox/jetoutbox/inbox"
	"github.com/jetoutbox/outbox/jetoutbox/inbox/internal/intake"
)

// Config describes a consumer. Brokers, Group and Topics are required.
type Config struct {
	// Brokers are the host:port addresses to discover the cluster from.
	Brokers []string
	// Group is the consumer group. A new one starts at the oldest records.
	Group  string
	Topics []string
	// BatchSize is the most records stored in one transaction. Default: 1,000.
	BatchSize int
	// Adjust may change a message before it is stored. By default its ID is the
	// header "outbox-id", a CloudEvent's source and id, or else topic/partition/offset/timestamp.
	// Its Key is the record's. Of headers with one name, the last is kept.
	Adjust func(*kgo.Record, *inbox.Message)
}

// Consume runs [inbox.Inbox.Consume] as a member of the group, and leaves it when
// ctx ends. Offsets are committed only after the database's commit. opts are for
// TLS, SASL and tuning, and cannot change that.
func Consume(ctx context.Context, in *inbox.Inbox, cfg Config, opts ...kgo.Opt) error {
	if in == nil || len(cfg.Brokers) == 0 || cfg.Group == "" || len(cfg.Topics) == 0 || cfg.BatchSize < 0 {
		return errors.New("kafkainbox: Consume needs an inbox, Brokers, a Group, Topics, and a BatchSize that is not negative")
	}
	client, err := kgo.NewClient(slices.Concat(
		// Records of a transaction that was aborted must take no effect.
		[]kgo.Opt{kgo.SeedBrokers(cfg.Brokers...), kgo.DisableClientMetrics(), kgo.FetchIsolationLevel(kgo.ReadCommitted())},
		opts,
		// A partition changes hands only between batches, so no offset is committed for one that we have lost.
		[]kgo.Opt{kgo.ConsumerGroup(cfg.Group), kgo.ConsumeTopics(cfg.Topics...), kgo.DisableAutoCommit(), kgo.BlockRebalanceOnPoll()},
	)...)
	if err != nil {
		return fmt.Errorf("kafkainbox: %w", err)
	}
	defer client.CloseAllowingRebalance()
	return in.Consume(ctx, &source{client: client, cfg: cfg})
}

type source struct {
	client *kgo.Client
	cfg    Config
	batch  []*kgo.Record
}

func (s *source) Fetch(ctx context.Context) ([]inbox.Message, error) {
	s.client.AllowRebalance()
	fetches := s.client.PollRecords(ctx, cmp.Or(s.cfg.BatchSize, intake.BatchSize))
	err := fetches.Err()
	if fetches.IsClientClosed() {
		err = inbox.ErrClosed
	}
	s.batch = fetches.Records()
	return intake.Convert(s.batch, convert, s.cfg.Adjust), err
}

func convert(r *kgo.Record) inbox.Message {
	m := inbox.Message{Key: string(r.Key), Payload: r.Value, Headers: make(map[string]string, len(r.Headers))}
	for _, h := range r.Headers {
		m.Headers[h.Key] = string(h.Value)
	}
	switch id := m.Headers["ce_id"]; {
	case m.Headers[intake.HeaderID] != "":
		m.ID = m.Headers[intake.HeaderID]
	case id != "":
		m.ID = m.Headers["ce_source"] + " " + id // a CloudEvent's id is unique only within its source
	default:
		// With the time, as a topic that is made again repeats its offsets.
		m.ID = fmt.Sprintf("%s/%d/%d/%d", r.Topic, r.Partition, r.Offset, r.Timestamp.UnixMilli())
	}
	return m
}

func (s *source) Ack(ctx context.Context) error { return s.client.CommitRecords(ctx, s.batch...) }
