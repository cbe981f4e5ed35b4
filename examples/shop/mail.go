package main

import (
	"context"
	"errors"
	"sync/atomic"
)

// mailer stands in for a mail service that is sometimes down.
type mailer struct {
	failures atomic.Int64 // how many of the next calls fail
}

func (m *mailer) confirm(_ context.Context, _ string, _ int64) error {
	if m.failures.Add(-1) >= 0 {
		return errors.New("the mail server is down")
	}
	return nil
}
