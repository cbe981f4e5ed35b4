package main

import (
	"context"
	"database/sql"
	"fmt"
	"strconv"

	"github.com/jetoutbox/outbox/jetoutbox"
	"github.com/jetoutbox/outbox/txctx"
)

// mode is how a transaction reaches the outbox.
type mode int

const (
	contextBound mode = iota
	explicit
	adopted
)

// ourSystem uses the public API at its default settings.
type ourSystem struct {
	t       *trial
	txm     *txctx.Manager
	outbox  *jetoutbox.Outbox
	task    *jetoutbox.Task[func(context.Context, job) error]
	txTask  *jetoutbox.Task[func(context.Context, *txctx.Tx, job) error]
	channel *jetoutbox.Channel
	// bystanders is the highest id of the rows that are not meant to run.
	bystanders int
}

func openOurs(ctx context.Context, t *trial) (_ system, err error) {
	if t.ours != nil {
		return t.ours(ctx, t)
	}
	var db *sql.DB
	if t.pool != nil {
		db, err = t.pool(t)
	} else {
		db, err = t.dialectPool()
	}
	if err != nil {
		return nil, err
	}
	var cfg jetoutbox.Config
	if t.configure != nil {
		if err := t.configure(t, &cfg); err != nil {
			return nil, err
		}
	}
	s := &ourSystem{t: t, txm: txctx.NewManager(db, t.db.dialect)}
	if s.outbox, err = jetoutbox.New(ctx, s.txm, cfg); err != nil {
		return nil, err
	}
	switch {
	case t.channel:
		s.channel, err = jetoutbox.NewChannel(ctx, s.outbox, "events", jetoutbox.ChannelConfig{Sink: s})
	case t.mode == contextBound:
		s.task, err = jetoutbox.Register(s.outbox, "job", s.handle)
	default:
		s.txTask, err = jetoutbox.Register(s.outbox, "job", func(ctx context.Context, _ *txctx.Tx, j job) error {
			return s.handle(ctx, j)
		})
	}
	return s, err
}

func (s *ourSystem) handle(ctx context.Context, j job) error {
	return s.t.handle(j, func(seq int) error { return s.insert(ctx, seq) })
}

func (s *ourSystem) insert(ctx context.Context, seq int) error {
	_, err := s.txm.DB(ctx).ExecContext(ctx, s.t.db.insert, seq)
	return err
}

// Publish is the channel's sink.
func (s *ourSystem) Publish(ctx context.Context, records []jetoutbox.Record) error {
	for _, r := range records {
		if err := s.t.handleJSON(r.Payload, func(seq int) error { return s.insert(ctx, seq) }); err != nil {
			return err
		}
	}
	return nil
}

func (s *ourSystem) commit(ctx context.Context, b batch) error {
	body := func(ctx context.Context, tx *txctx.Tx) error {
		return b.run(func() error { return s.insert(ctx, b.first) }, func() error { return s.enqueue(ctx, tx, b) })
	}
	switch s.t.mode {
	case explicit:
		return s.txm.RunTx(ctx, body)
	case adopted:
		var tx *txctx.Tx
		err := s.t.commitSQL(ctx, s.txm.Pool(), b, func(theirs *sql.Tx) error {
			tx = s.txm.Adopt(ctx, theirs)
			return s.enqueue(ctx, tx, b)
		})
		if err == nil && tx != nil {
			tx.Committed()
		}
		return err
	}
	return s.txm.Run(ctx, func(ctx context.Context) error { return body(ctx, nil) })
}

func (s *ourSystem) enqueue(ctx context.Context, tx *txctx.Tx, b batch) (err error) {
	if s.channel != nil {
		events := make([]jetoutbox.Event, b.n)
		for i := range events {
			events[i] = jetoutbox.Event{Type: "job", PartitionKey: s.key(b.first + i), Payload: s.t.job(b.first + i)}
		}
		return s.channel.Append(ctx, events...)
	}
	for seq := b.first; seq < b.first+b.n && err == nil; seq++ {
		if tx != nil {
			err = keyed(s, s.txTask, seq).Schedule(ctx, tx, s.t.job(seq))
		} else {
			err = keyed(s, s.task, seq).Schedule(ctx, s.t.job(seq))
		}
	}
	return err
}

func keyed[F any](s *ourSystem, task *jetoutbox.Task[F], seq int) *jetoutbox.Task[F] {
	switch {
	case s.t.keys > 0:
		return task.With(jetoutbox.Ordered(s.key(seq)))
	case s.t.unique:
		return task.With(jetoutbox.UniqueKey(strconv.Itoa(seq)))
	}
	return task
}

func (s *ourSystem) key(seq int) string {
	if s.t.keys == 0 {
		return ""
	}
	return strconv.Itoa(seq % s.t.keys)
}

func (s *ourSystem) work(ctx context.Context) error {
	if !s.t.callDrain {
		return s.outbox.Run(ctx)
	}
	if _, err := s.outbox.Drain(ctx); ctx.Err() == nil {
		return err
	}
	return nil
}

func (*ourSystem) table() string { return "jetoutbox" }

func (s *ourSystem) unfinished() string {
	return fmt.Sprintf("SELECT id FROM jetoutbox WHERE id > %d ORDER BY id DESC LIMIT 1", s.bystanders)
}
