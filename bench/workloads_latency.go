package main

import (
	"bytes"
	"cmp"
	"context"
	"net"
	"strings"
	"sync/atomic"
	"time"

	mysqldriver "github.com/go-sql-driver/mysql"
	"github.com/montanaflynn/stats"
)

// latency times each entry from the sending of COMMIT to its handler's start.
// Where that is not watched, it counts from the application's call of commit.
func latency(ctx context.Context, t *trial) error {
	t.tally.started = make([]atomic.Int64, t.n)
	var lastSent atomic.Int64
	if t.db.name == mysql && t.processes == 0 {
		t.watchCommits(&lastSent)
	}
	if err := t.start(ctx); err != nil {
		return err
	}
	called, sent := make([]int64, t.n), make([]int64, t.n)
	err := t.timed(func(time.Time) error {
		tick := time.NewTicker(7 * time.Millisecond)
		defer tick.Stop()
		for seq := range sent {
			<-tick.C
			b := batch{first: seq, n: 1, business: true, committing: func() { called[seq] = time.Now().UnixNano() }}
			if err := cmp.Or(t.sys.commit(context.WithoutCancel(ctx), b), ctx.Err()); err != nil {
				return err
			}
			sent[seq] = max(called[seq], lastSent.Load())
		}
		_, err := t.finish(ctx, t.n)
		return err
	})
	if err != nil {
		return err
	}
	waits := t.waitsSince(sent)
	if t.figures[p50], err = waits.Median(); err == nil {
		t.figures[p95], err = waits.PercentileNearestRank(95)
	}
	if err == nil && lastSent.Load() != 0 {
		t.figures[p50FromCall], err = t.waitsSince(called).Median()
	}
	return err
}

// waitsSince returns, in milliseconds, how long after its time each entry that arrived did so.
func (t *trial) waitsSince(times []int64) (waits stats.Float64Data) {
	for seq, at := range times {
		if started := t.tally.started[seq].Load(); started != 0 {
			waits = append(waits, float64(started-at)/1e6)
		}
	}
	return waits
}

// watchCommits has MySQL connections note when they send a business transaction's COMMIT.
func (t *trial) watchCommits(sent *atomic.Int64) {
	mysqldriver.RegisterDialContext("watched", func(ctx context.Context, addr string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", addr)
		if err != nil {
			return nil, err
		}
		return &watchedConn{TCPConn: conn.(*net.TCPConn), sent: sent}, nil
	})
	t.dsn = strings.Replace(t.dsn, "@tcp(", "@watched(", 1)
}

type watchedConn struct {
	*net.TCPConn
	sent     *atomic.Int64
	business bool
}

func (c *watchedConn) Write(packet []byte) (int, error) {
	if c.business && bytes.HasSuffix(packet, []byte("COMMIT")) {
		c.business = false
		c.sent.Store(time.Now().UnixNano())
	}
	c.business = c.business || bytes.Contains(packet, []byte("INSERT INTO business"))
	return c.TCPConn.Write(packet)
}
