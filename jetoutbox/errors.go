package jetoutbox

import (
	"errors"
	"time"

	"github.com/jetoutbox/outbox/internal/engine"
)

// ErrDuplicate is returned by Schedule when the call's [UniqueKey] is taken.
// The transaction stays usable.
var ErrDuplicate = errors.New("the unique key is taken")

// Permanent makes the entry a dead letter at once. Permanent(nil) is nil.
func Permanent(err error) error { return engine.Permanent(err) }

// RetryAfter spends an attempt and sets the wait before the next, in place of the backoff.
func RetryAfter(d time.Duration, err error) error { return engine.RetryAfter(d, err) }

// Snooze puts the entry off without spending an attempt. As with any error, the
// handler's transaction rolls back.
func Snooze(d time.Duration) error { return engine.Snooze(d) }

// IsSnooze reports whether err came from [Snooze], and so is no failure.
func IsSnooze(err error) bool { return engine.IsSnooze(err) }

// IsPermanent reports whether err came from [Permanent]. With [IsSnooze] and
// [RetryDelay], it lets middleware, or the test of a handler or a sink, read an error.
func IsPermanent(err error) bool { return engine.IsPermanent(err) }

// RetryDelay returns the wait that [RetryAfter] or [Snooze] put in err.
func RetryDelay(err error) (time.Duration, bool) { return engine.Delay(err) }
