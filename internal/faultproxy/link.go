package faultproxy

import (
	"bytes"
	"context"
	"net"
	"sync"
	"sync/atomic"
	"time"
)

const (
	readSize    = 32 << 10
	maxInFlight = 256 // reads that may be waiting out their delay
)

// link is one client's connection and its twin to the server.
type link struct {
	proxy  *Proxy
	client net.Conn
	alive  context.Context
	cancel context.CancelFunc
	fired  atomic.Pointer[trigger] // once set, the client gets nothing more
}

type request struct {
	data []byte
	due  time.Time
}

func newLink(p *Proxy, client net.Conn) *link {
	alive, cancel := context.WithCancel(context.Background())
	return &link{proxy: p, client: client, alive: alive, cancel: cancel}
}

func (l *link) cut() {
	l.cancel()
	_ = l.client.Close()
}

func (l *link) run() {
	server, err := new(net.Dialer).DialContext(l.alive, "tcp", l.proxy.target)
	if err != nil {
		l.cut()
		return
	}
	requests := make(chan request, maxInFlight)
	var pumps sync.WaitGroup
	pumps.Go(func() { l.readRequests(requests) })
	pumps.Go(func() { l.sendRequests(requests, server) })
	pumps.Go(func() { l.sendAnswers(server) })
	<-l.alive.Done()
	_ = server.Close()
	pumps.Wait()
	if t := l.fired.Load(); t != nil {
		close(t.fired)
	}
}

func (l *link) readRequests(requests chan<- request) {
	defer close(requests)
	buf := make([]byte, readSize)
	for {
		n, err := l.client.Read(buf)
		if err != nil {
			return
		}
		delay, _ := l.proxy.conditions()
		select {
		case requests <- request{data: bytes.Clone(buf[:n]), due: time.Now().Add(delay)}:
		case <-l.alive.Done():
			return
		}
	}
}

func (l *link) sendRequests(requests <-chan request, server net.Conn) {
	defer l.cut()
	var tail []byte
	for r := range requests {
		if !l.waitUntil(r.due) || !l.waitOutStall() {
			return
		}
		if l.fired.Load() == nil {
			var t *trigger
			t, tail = l.proxy.match(tail, r.data)
			l.fired.Store(t)
			if t != nil && !t.forward {
				return
			}
		}
		if _, err := server.Write(r.data); err != nil {
			return
		}
	}
}

func (l *link) sendAnswers(server net.Conn) {
	defer l.cut()
	buf := make([]byte, readSize)
	for {
		n, err := server.Read(buf)
		if !l.waitOutStall() || err != nil || l.fired.Load() != nil {
			return
		}
		if _, err := l.client.Write(buf[:n]); err != nil {
			return
		}
	}
}

// waitUntil and waitOutStall report whether the link is still alive.
func (l *link) waitUntil(due time.Time) bool {
	if wait := time.Until(due); wait > 0 {
		select {
		case <-time.After(wait):
		case <-l.alive.Done():
		}
	}
	return l.alive.Err() == nil
}

func (l *link) waitOutStall() bool {
	if _, resumed := l.proxy.conditions(); resumed != nil {
		select {
		case <-resumed:
		case <-l.alive.Done():
		}
	}
	return l.alive.Err() == nil
}
