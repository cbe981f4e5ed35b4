package jetoutbox_test

import (
	"context"
	"log"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/jetoutbox/outbox/dialects/sqlitedialect"
	"github.com/jetoutbox/outbox/jetoutbox"
	"github.com/jetoutbox/outbox/txctx"
)

// demo is what the examples share: an outbox on an empty database, with a clock to move.
type demo struct {
	outbox *jetoutbox.Outbox
	txm    *txctx.Manager
	offset atomic.Int64
}

func newDemo(cfg jetoutbox.Config) *demo {
	db, err := sqlitedialect.Open(":memory:")
	exitOn(err)
	d := &demo{txm: txctx.NewManager(db, sqlitedialect.New())}
	cfg.Workers, cfg.Logger = 1, slog.New(slog.DiscardHandler) // for output in a fixed order
	cfg.ClockOffset = func() time.Duration { return time.Duration(d.offset.Load()) }
	d.outbox, err = jetoutbox.New(context.Background(), d.txm, cfg)
	exitOn(err)
	return d
}

func (d *demo) close() { d.txm.Pool().Close() }

func (d *demo) commit(fn func(context.Context) error) { exitOn(d.txm.Run(context.Background(), fn)) }

// drainAfter moves the clock on and runs what is due.
func (d *demo) drainAfter(wait time.Duration) jetoutbox.Summary {
	d.offset.Add(int64(wait))
	summary, err := d.outbox.Drain(context.Background())
	exitOn(err)
	return summary
}

func (d *demo) drain() jetoutbox.Summary { return d.drainAfter(0) }

func exitOn(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
