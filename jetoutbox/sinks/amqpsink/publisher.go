package amqpsink

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/jetoutbox/outbox/jetoutbox"
	"github.com/jetoutbox/outbox/jetoutbox/internal/amqpconn"
	"github.com/jetoutbox/outbox/jetoutbox/sinks/internal/delivery"
	"github.com/jetoutbox/outbox/jetoutbox/sinks/internal/envelope"
)

var errSilent = fmt.Errorf("no answer from the broker: %w", context.DeadlineExceeded)

// publisher sends one batch at a time, on a connection of its own.
type publisher struct {
	cfg    Config
	format envelope.Format
	conn   *amqpconn.Conn // nil until needed

	turn    sync.RWMutex // held for writing to have the channel alone, or to replace it
	channel *channel
}

func newPublisher(cfg Config) *publisher {
	format := envelope.Format{WithPartitionKey: true, ContentType: cfg.ContentType, Check: checkHeader, MaxName: maxShort}
	return &publisher{cfg: cfg, format: format}
}

func (p *publisher) publish(ctx context.Context, batch []jetoutbox.Record) error {
	if err := p.connect(ctx); err != nil {
		return fmt.Errorf("amqpsink: connecting: %w", err)
	}
	live, giveUp := context.WithCancelCause(ctx)
	defer giveUp(nil)
	keep := p.conn.CutWhenDone(live)
	defer func() {
		if !keep() {
			p.disconnect()
		}
	}()
	// A channel that the broker closed is replaced now, or the batch would fail for it.
	if err := p.inTime(giveUp, p.reopen); err != nil {
		return p.describe(cmp.Or(context.Cause(live), err))
	}
	return delivery.Each(ctx, batch, maxInFlight, func(_ context.Context, r jetoutbox.Record) delivery.Outcome {
		msg, err := convert(p.format, r)
		if err != nil {
			return delivery.Outcome{Err: p.describe(err), Fault: delivery.Rejected}
		}
		switch err := p.send(giveUp, msg); {
		case err == nil:
			return delivery.Outcome{}
		case refusesMessage(err):
			return delivery.Outcome{Err: p.describe(err), Fault: delivery.Rejected}
		case errors.Is(err, errUnroutable): // an exchange may route by headers
			return delivery.Outcome{Err: p.describe(err), Fault: delivery.Unclear}
		default:
			return delivery.Outcome{Err: p.describe(cmp.Or(context.Cause(live), err)), Fault: delivery.Unavailable}
		}
	})
}

// send returns nil once a queue has msg. The broker refuses a message by closing
// the channel, which fails all that are in flight, so each is then tried alone.
func (p *publisher) send(giveUp context.CancelCauseFunc, msg amqp.Publishing) error {
	try := func(turn sync.Locker, prepare func() error) error {
		turn.Lock()
		defer turn.Unlock()
		return p.inTime(giveUp, func() error {
			if err := prepare(); err != nil {
				return err
			}
			return p.channel.send(p.cfg.Exchange, p.cfg.RoutingKey, msg)
		})
	}
	err := try(p.turn.RLocker(), func() error { return nil })
	if refusesMessage(err) {
		err = try(&p.turn, p.reopen)
	}
	return err
}

func refusesMessage(err error) bool {
	reason, ok := errors.AsType[*amqp.Error](err)
	return ok && reason.Code == amqp.PreconditionFailed
}

// inTime gives up on the batch if call outlasts the timeout.
func (p *publisher) inTime(giveUp context.CancelCauseFunc, call func() error) error {
	defer time.AfterFunc(p.cfg.Timeout, func() { giveUp(errSilent) }).Stop()
	return call()
}

func (p *publisher) describe(err error) error {
	return fmt.Errorf("amqpsink: publishing to exchange %q with routing key %q: %w", p.cfg.Exchange, p.cfg.RoutingKey, err)
}

func (p *publisher) connect(ctx context.Context) (err error) {
	if ctx.Err() != nil || p.conn != nil && !p.conn.IsClosed() {
		return ctx.Err()
	}
	ctx, cancel := context.WithTimeoutCause(ctx, p.cfg.Timeout, errSilent)
	defer cancel()
	p.conn, err = amqpconn.Open(ctx, p.cfg.URL, amqp.Config{}, new(net.Dialer).DialContext, func(conn *amqp.Connection) (err error) {
		p.format.MaxSize = conn.Config.FrameSize - frameReserve
		p.channel, err = openChannel(conn)
		return err
	})
	return err
}

// reopen replaces the channel if it is closed.
func (p *publisher) reopen() error {
	if !p.channel.IsClosed() {
		return nil
	}
	channel, err := openChannel(p.conn.Connection)
	if err == nil {
		p.channel = channel
	}
	return err
}

func (p *publisher) disconnect() {
	p.conn.Close()
	p.conn = nil
}
