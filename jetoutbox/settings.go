package jetoutbox

import (
	"errors"
	"fmt"
	"time"
)

const (
	// minLease leaves time for a renewal to commit.
	minLease = 100 * time.Millisecond
	// maxDuration and maxCount are far above real use, and keep sums and products in range.
	maxDuration = 100 * 365 * 24 * time.Hour
	maxCount    = 1_000_000_000
	maxWorkers  = 100_000
)

// settings applies defaults and collects what is wrong.
type settings struct{ errs []error }

func (s *settings) check(err error) { s.errs = append(s.errs, err) }

func (s *settings) err() error { return errors.Join(s.errs...) }

func setting[T int | time.Duration](s *settings, name string, value *T, fallback, least, most T) {
	if *value == 0 {
		*value = fallback
	} else {
		s.check(inRange(name, *value, least, most))
	}
}

func inRange[T int | time.Duration](name string, value, least, most T) error {
	switch {
	case value < least:
		return fmt.Errorf("%s is %v, and must be at least %v", name, value, least)
	case value > most:
		return fmt.Errorf("%s is %v, and must be at most %v", name, value, most)
	}
	return nil
}
