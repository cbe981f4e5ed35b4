package faultproxy

import (
	"bytes"
	"slices"
	"time"
)

// trigger is a cut or a stall that waits for its text.
type trigger struct {
	text    []byte // in lower case
	forward bool
	stall   time.Duration // zero for a cut
	fired   chan struct{}
}

// CutBefore cuts the next connection whose client sends text, in any case, and
// keeps that request from the server. It fires once, and then closes the channel.
//
// The text is matched anywhere: "COMMIT" is also in "READ COMMITTED", so call
// this once the transaction has begun. Text is not seen through TLS, nor when
// the client runs a statement that it prepared earlier.
func (p *Proxy) CutBefore(text string) <-chan struct{} { return p.arm(text, false, 0) }

// CutAfter is like CutBefore, but the server gets the request. The connection is
// cut when the server begins to answer, and the client gets none of the answer.
func (p *Proxy) CutAfter(text string) <-chan struct{} { return p.arm(text, true, 0) }

// StallBefore is like CutBefore, but holds the request back for d and then
// delivers it, even if the client has hung up. Other connections go on.
func (p *Proxy) StallBefore(text string, d time.Duration) <-chan struct{} {
	return p.arm(text, false, max(d, 1))
}

// StallAfter is like StallBefore, but the server gets the request at once, and
// its answer is held back.
func (p *Proxy) StallAfter(text string, d time.Duration) <-chan struct{} {
	return p.arm(text, true, max(d, 1))
}

// Follow keeps triggers to the connection that sends text while one is armed,
// where others may send a trigger's own text too.
func (p *Proxy) Follow(text string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.lead, p.followed = lowerASCII([]byte(text)), nil
}

func (p *Proxy) arm(text string, forward bool, stall time.Duration) <-chan struct{} {
	t := &trigger{text: lowerASCII([]byte(text)), forward: forward, stall: stall, fired: make(chan struct{})}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.triggers = append(p.triggers, t)
	return t.fired
}

// match takes the first trigger whose text ends in data. A text may begin in
// the tail that the connection's last call returned.
func (p *Proxy) match(from *link, tail, data []byte) (_ *trigger, newTail []byte) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.triggers) == 0 {
		return nil, nil
	}
	window := lowerASCII(slices.Concat(tail, data))
	if bytes.Contains(window, p.lead) { // as it always does without Follow
		p.followed = from
	}
	keep := len(p.lead)
	for i, t := range p.triggers {
		if from == p.followed && bytes.Contains(window[max(0, len(window)-len(data)-len(t.text)+1):], t.text) {
			p.triggers = slices.Delete(p.triggers, i, i+1)
			return t, nil
		}
		keep = max(keep, len(t.text))
	}
	return nil, window[max(0, len(window)-keep):]
}

// lowerASCII works in place. bytes.ToLower would rewrite binary data.
func lowerASCII(b []byte) []byte {
	for i, c := range b {
		if 'A' <= c && c <= 'Z' {
			b[i] = c + 'a' - 'A'
		}
	}
	return b
}
