package engine

import (
	"context"
	"errors"
	"strings"
	"sync"
	"time"
)

// A message is the table and then names, with spaces between. Without names it
// means any name, and empty it means any table.
const (
	maxMessage     = 4000
	notifyTimeout  = 2 * time.Second
	connectTimeout = 3 * time.Second
)

// Wake tells workers, here and elsewhere, of new work under the names, or under any.
func (e *Engine) Wake(names ...string) {
	if r := e.running.Load(); r != nil {
		r.wake(names)
	}
	if len(names) == 0 {
		names = []string{""}
	}
	e.announcer.announce(names...)
}

// Announced waits until pending wake-ups have left, or ctx ends.
func (e *Engine) Announced(ctx context.Context) {
	e.announcer.mu.Lock()
	done := e.announcer.done
	e.announcer.mu.Unlock()
	if done != nil {
		sleep(ctx, notifyTimeout, done)
	}
}

// announcer sends wake-ups off the committing goroutine, and merges those that pile up.
type announcer struct {
	engine  *Engine
	trouble trouble
	mu      sync.Mutex
	names   map[string]bool
	done    chan struct{} // set while a goroutine is sending
}

func (a *announcer) announce(names ...string) {
	if len(names) == 0 {
		return
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.names == nil {
		a.names = map[string]bool{}
	}
	for _, name := range names {
		a.names[name] = true
	}
	if a.done == nil {
		a.done = make(chan struct{})
		go a.send()
	}
}

func (a *announcer) send() {
	e := a.engine
	for message := a.next(); message != ""; message = a.next() {
		started := time.Now()
		ctx, cancel := context.WithTimeout(context.Background(), notifyTimeout)
		err := e.WakeUp.Notify(ctx, message)
		cancel()
		switch {
		case err == nil:
			a.trouble.clear(e.Logger, "sending wake-ups")
		case !strings.Contains(err.Error(), "database is closed"): // a program may end right after a commit
			a.trouble.fail(e.Logger, "sending wake-ups", err)
		}
		time.Sleep(pace - time.Since(started))
	}
}

// next returns the pending message, or "" after marking the sender as gone.
func (a *announcer) next() string {
	a.mu.Lock()
	defer a.mu.Unlock()
	if len(a.names) == 0 {
		close(a.done)
		a.done = nil
		return ""
	}
	defer clear(a.names)
	message := a.engine.Table
	for name := range a.names {
		if message += " " + name; name == "" || len(message) > maxMessage {
			return a.engine.Table
		}
	}
	return message
}

// listen turns wake-ups into claims. Whatever goes wrong, the poll goes on.
func (r *runner) listen() {
	receive := func(message string) {
		words := strings.Fields(message)
		if len(words) == 0 {
			r.deaf.clear(r.Logger, "listening for wake-ups")
			r.wake(nil)
		} else if words[0] == r.Table {
			r.wake(words[1:])
		}
	}
	for {
		err := r.WakeUp.Listen(r.hard, receive)
		if r.hard.Err() != nil {
			return
		}
		if err == nil {
			err = errors.New("the listener stopped")
		}
		wait := r.deaf.fail(r.Logger, "listening for wake-ups", err)
		if errors.Is(err, errors.ErrUnsupported) {
			wait = time.Hour
		}
		if !sleep(r.hard, wait, nil) {
			return
		}
	}
}

// wakeMargin is how far back a claim looks after a wake-up. The probe that
// follows finds the entries of a transaction that took longer to commit.
const wakeMargin = 250 * time.Millisecond

// wake has the names' lanes claimed from, and in any case the table probed.
func (r *runner) wake(names []string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	ours := len(names) == 0
	for _, name := range names {
		if l := r.lanes[name]; l != nil {
			ours = true
			if !l.due {
				l.markDue(r.probes.clock()-wakeMargin.Microseconds(), false)
			}
		}
	}
	if ours {
		r.probes.soon()
		r.claimNow.raise()
	}
}
