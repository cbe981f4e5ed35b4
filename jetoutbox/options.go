package jetoutbox

import (
	"errors"
	"fmt"
	"time"
)

// DefaultQueue is the queue of a task that names none.
const DefaultQueue = "default"

// TaskOption is a setting of a task.
type TaskOption struct{ apply func(*definition) error }

// InQueue puts the task in a queue. Each queue has its own workers, so slow work
// in one cannot hold up another.
func InQueue(name string) TaskOption {
	return TaskOption{func(def *definition) error { def.queue = name; return checkName("queue", name) }}
}

// MaxAttempts overrides [Config.MaxAttempts].
func MaxAttempts(n int) TaskOption {
	return TaskOption{func(def *definition) error { def.maxAttempts = n; return inRange("MaxAttempts", n, 1, maxCount) }}
}

// Timeout overrides [Config.Timeout].
func Timeout(d time.Duration) TaskOption {
	return TaskOption{func(def *definition) error {
		def.timeout = d
		return inRange("Timeout", d, time.Millisecond, maxDuration)
	}}
}

// UniqueRetention overrides [Config.UniqueRetention].
func UniqueRetention(d time.Duration) TaskOption {
	return TaskOption{func(def *definition) error {
		def.retention = d
		return inRange("UniqueRetention", d, time.Millisecond, maxDuration)
	}}
}

// Backoff overrides [Config.Backoff].
func Backoff(wait func(attempt int) time.Duration) TaskOption {
	return TaskOption{func(def *definition) error {
		if def.backoff = wait; wait == nil {
			return errors.New("the Backoff is nil")
		}
		return nil
	}}
}

// NoTransaction runs the handler with no transaction in its context, so that it
// can commit in steps of its own. Those are repeated if it runs again.
func NoTransaction() TaskOption {
	return TaskOption{func(def *definition) error { def.noTransaction = true; return nil }}
}

// Alias has the task also run, and honour the unique keys of, calls that were
// stored under a former name.
func Alias(name string) TaskOption {
	return TaskOption{func(def *definition) error {
		def.aliases = append(def.aliases, name)
		return checkName("alias", name)
	}}
}

// CallOption is a setting of a call; see [Task.With].
type CallOption struct{ apply func(*callOptions) error }

type callOptions struct {
	delay               time.Duration
	notBefore           int64
	orderKey, uniqueKey string
	skipDuplicate       bool
	err                 error
}

// Delay runs the call no sooner than d from when it is stored.
func Delay(d time.Duration) CallOption {
	return CallOption{func(o *callOptions) error {
		o.delay, o.notBefore = d, 0
		return inRange("Delay", max(d, 0), 0, maxDuration)
	}}
}

// At runs the call no sooner than t, by the database's clock.
func At(t time.Time) CallOption {
	return CallOption{func(o *callOptions) error {
		if t.IsZero() || t.Year() > 9999 {
			return fmt.Errorf("the time for At is unset or beyond the year 9999: %v", t)
		}
		o.delay, o.notBefore = 0, t.Add(time.Microsecond-1).UnixMicro()
		return nil
	}}
}

// Ordered runs the calls that share key one after another, in commit order,
// whichever task they belong to. One that is delayed, retrying or dead holds up
// the rest of its key, and nothing else.
func Ordered(key string) CallOption {
	return CallOption{func(o *callOptions) error { o.orderKey = key; return checkText("the ordering key", key, MaxKey) }}
}

// UniqueKey makes Schedule return [ErrDuplicate] while another call of the task
// with this key is unfinished, and for the retention after that.
func UniqueKey(key string) CallOption {
	return CallOption{func(o *callOptions) error { o.uniqueKey = key; return checkText("the unique key", key, MaxKey) }}
}

// SkipDuplicate makes a call whose [UniqueKey] is taken do nothing, and return nil.
func SkipDuplicate() CallOption {
	return CallOption{func(o *callOptions) error { o.skipDuplicate = true; return nil }}
}
