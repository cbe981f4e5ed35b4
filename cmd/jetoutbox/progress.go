package main

import (
	"fmt"
	"os"
	"time"
)

// progress rewrites one line of a terminal. Elsewhere it adds a line now and then.
type progress struct {
	out      *os.File
	verb     string
	total    int64
	terminal bool
	interval time.Duration
	last     time.Time
}

func newProgress(out *os.File, verb string, total int64) *progress {
	p := &progress{out: out, verb: verb, total: total, terminal: isTerminal(out), interval: 2 * time.Second}
	if p.terminal {
		p.interval = 100 * time.Millisecond
	}
	return p
}

func (p *progress) show(done int64) {
	if done >= p.total || time.Since(p.last) < p.interval {
		return
	}
	p.last = time.Now()
	format := "%s %d of %d (%d%%)\n"
	if p.terminal {
		format = "\r%s %d of %d (%d%%)"
	}
	fmt.Fprintf(p.out, format, p.verb, done, p.total, 100*done/p.total)
}

func (p *progress) end() {
	if p.terminal && !p.last.IsZero() {
		fmt.Fprint(p.out, "\r\x1b[K")
	}
}
