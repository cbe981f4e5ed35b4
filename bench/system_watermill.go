package main

import (
	"context"
	"database/sql"
	"errors"

	"github.com/ThreeDotsLabs/watermill"
	wsql "github.com/ThreeDotsLabs/watermill-sql/v4/pkg/sql"
	"github.com/ThreeDotsLabs/watermill/message"
	"github.com/jackc/pgx/v5"
)

const (
	topic          = "jobs"
	watermillBatch = 1000
)

type watermillSystem struct {
	t          *trial
	schema     wsql.SchemaAdapter
	subscriber *wsql.Subscriber
	run        func(context.Context, batch, func(wsql.Tx) error) error
}

func openWatermill(ctx context.Context, t *trial) (_ system, err error) {
	s := &watermillSystem{t: t}
	var db wsql.Beginner
	var offsets wsql.OffsetsAdapter
	if t.db.name == postgres {
		pool, err := t.pgxPool(ctx)
		if err != nil {
			return nil, err
		}
		db, offsets = wsql.BeginnerFromPgx(pool), wsql.DefaultPostgreSQLOffsetsAdapter{}
		s.schema = wsql.DefaultPostgreSQLSchema{SubscribeBatchSize: watermillBatch}
		s.run = func(ctx context.Context, b batch, enqueue func(wsql.Tx) error) error {
			return t.commitPgx(ctx, pool, b, func(tx pgx.Tx) error { return enqueue(wsql.TxFromPgx(tx)) })
		}
	} else {
		pool, err := t.plainPool("") // with interpolateParams, MySQL refuses its JSON as binary
		if err != nil {
			return nil, err
		}
		db, offsets = wsql.BeginnerFromStdSQL(pool), wsql.DefaultMySQLOffsetsAdapter{}
		s.schema = wsql.DefaultMySQLSchema{SubscribeBatchSize: watermillBatch}
		s.run = func(ctx context.Context, b batch, enqueue func(wsql.Tx) error) error {
			return t.commitSQL(ctx, pool, b, func(tx *sql.Tx) error { return enqueue(wsql.TxFromStdSQL(tx)) })
		}
		t.mayLose = true // its offset can pass a message that commits late
	}
	s.subscriber, err = wsql.NewSubscriber(db, wsql.SubscriberConfig{
		SchemaAdapter: s.schema, OffsetsAdapter: offsets, PollInterval: peerPoll, RetryInterval: peerPoll,
	}, nil)
	if err != nil {
		return nil, err
	}
	return s, s.subscriber.SubscribeInitialize(topic)
}

func (s *watermillSystem) commit(ctx context.Context, b batch) error {
	return s.run(ctx, b, func(tx wsql.Tx) error {
		publisher, err := wsql.NewPublisher(tx, wsql.PublisherConfig{SchemaAdapter: s.schema}, nil)
		if err != nil {
			return err
		}
		messages := make([]*message.Message, b.n)
		for i := range messages {
			messages[i] = message.NewMessage(watermill.NewUUID(), s.t.encode(b.first+i))
		}
		return publisher.Publish(topic, messages...)
	})
}

func (s *watermillSystem) work(ctx context.Context) error {
	defer s.subscriber.Close()
	messages, err := s.subscriber.Subscribe(ctx, topic)
	if err != nil {
		return err
	}
	for m := range messages {
		err := s.t.handleJSON(m.Payload, func(seq int) error {
			tx, ok := wsql.TxFromContext(m.Context())
			if !ok {
				return errors.New("the message has no transaction")
			}
			_, err := tx.ExecContext(ctx, s.t.db.insert, seq)
			return err
		})
		if err != nil {
			return err
		}
		m.Ack()
	}
	return nil
}

func (*watermillSystem) table() string { return "watermill_" + topic }

// Watermill keeps one offset, so all is finished when that is the last message's.
func (s *watermillSystem) unfinished() string {
	order := "m.offset DESC"
	if s.t.db.name == postgres {
		order = "m.transaction_id DESC, " + order
	}
	return "SELECT 1 FROM (SELECT m.offset AS n FROM watermill_" + topic + " m ORDER BY " + order + " LIMIT 1) newest " +
		"WHERE n <> COALESCE((SELECT offset_acked FROM watermill_offsets_" + topic + "), 0)"
}
