package engine

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"
)

// steer is an error that tells the engine what to do about it.
type steer struct {
	err   error
	kind  steerKind
	delay time.Duration
}

type steerKind int

const (
	plain steerKind = iota
	permanent
	retryAfter
	snooze
)

func (s *steer) Error() string { return s.err.Error() }
func (s *steer) Unwrap() error { return s.err }

// Permanent marks an error that no retry can cure.
func Permanent(err error) error {
	if err == nil {
		return nil
	}
	return &steer{err: err, kind: permanent}
}

// RetryAfter sets the delay before the next attempt.
func RetryAfter(d time.Duration, err error) error {
	if err == nil {
		err = fmt.Errorf("retry after %v", d)
	}
	return &steer{err, retryAfter, d}
}

// Snooze puts an entry off without spending an attempt.
func Snooze(d time.Duration) error { return &steer{fmt.Errorf("snoozed for %v", d), snooze, d} }

// IsSnooze reports whether err puts its entry off rather than failing it.
func IsSnooze(err error) bool { return steering(err).kind == snooze }

// IsPermanent reports whether err makes its entry a dead letter at once.
func IsPermanent(err error) bool { return steering(err).kind == permanent }

// Delay returns the delay that err asks for, if any.
func Delay(err error) (time.Duration, bool) {
	s := steering(err)
	return s.delay, s.kind == retryAfter || s.kind == snooze
}

func steering(err error) steer {
	if s, ok := errors.AsType[*steer](err); ok {
		return *s
	}
	return steer{}
}

// Unsent is a Named for a batch of which nothing was sent: the other entries go round again.
type Unsent struct{ Named }

func (u Unsent) Unwrap() error { return u.Named }

// Named is the failures of single entries of a batch, by index.
type Named map[int]error

func (n Named) Error() string {
	if len(n) == 0 {
		return "no record failed"
	}
	first := slices.Min(slices.Collect(maps.Keys(n)))
	return fmt.Sprintf("%d of the batch failed; record %d: %v", len(n), first, n[first])
}
