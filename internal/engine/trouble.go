package engine

import (
	"log/slog"
	"sync"
	"time"
)

// trouble keeps an outage to a few lines of log: its start, a reminder each
// minute, and its end.
type trouble struct {
	mu       sync.Mutex
	err      error
	failures int
	loggedAt time.Time
	open     bool // the log has told of it, and not yet of its end
}

// fail records a failure and returns how long to wait before trying again.
func (t *trouble) fail(log *slog.Logger, what string, err error) time.Duration {
	t.mu.Lock()
	t.err = err
	t.failures++
	failures, tell := t.failures, time.Since(t.loggedAt) >= time.Minute
	if tell {
		t.loggedAt, t.open = time.Now(), true
	}
	t.mu.Unlock()
	if tell {
		log.Warn("jetoutbox: "+what+" failed; will keep trying", "error", err, "failures", failures)
	}
	return doubled(10*time.Millisecond, failures, time.Second)
}

func (t *trouble) clear(log *slog.Logger, what string) {
	t.mu.Lock()
	tell := t.open
	t.err, t.failures, t.open = nil, 0, false
	t.mu.Unlock()
	if tell {
		log.Info("jetoutbox: " + what + " works again")
	}
}

func (t *trouble) current() error {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.err
}
