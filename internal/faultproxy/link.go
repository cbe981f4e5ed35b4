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
	// answersDue is when the latest stall of this link's answers ends.
	answersDue atomic.Pointer[time.Time]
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
		var t *trigger
		if l.fired.Load() == nil {
			t, tail = l.proxy.match(l, tail, r.data)
		}
		if !l.deliver(r.data, server, t) {
			return
		}
	}
}

// deliver sends a request as its trigger, if any, says. It reports whether the link goes on.
func (l *link) deliver(data []byte, server net.Conn, t *trigger) bool {
	send := func() bool {
		_, err := server.Write(data)
		return err == nil
	}
	switch {
	case t == nil:
		return send()
	case t.stall == 0:
		l.fired.Store(t)
		return t.forward && send()
	}
	defer close(t.fired)
	end := time.Now().Add(t.stall)
	if !t.forward {
		return l.waitUntil(end) && send()
	}
	l.answersDue.Store(&end)
	return send() && l.waitUntil(end)
}

func (l *link) sendAnswers(server net.Conn) {
	defer l.cut()
	buf := make([]byte, readSize)
	for {
		n, err := server.Read(buf)
		if !l.waitOutStall() || err != nil || l.fired.Load() != nil {
			return
		}
		if due := l.answersDue.Load(); due != nil && !l.waitUntil(*due) {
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
