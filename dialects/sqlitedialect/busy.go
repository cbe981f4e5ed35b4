package sqlitedialect

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"github.com/mattn/go-sqlite3"
)

// whileBusy repeats try until the database is free, ctx ends or patience, if set, runs out.
func whileBusy(ctx context.Context, patience time.Duration, try func() error) error {
	var began time.Time
	for delay := longestPoll / 16; ; delay = min(2*delay, longestPoll) {
		err := try()
		if err == nil || !busy(err) {
			return err
		}
		if began.IsZero() {
			began = time.Now()
		} else if patience > 0 && time.Since(began) > patience {
			return err
		}
		time.Sleep(delay/2 + rand.N(delay/2))
		if ctx.Err() != nil {
			return ctx.Err()
		}
	}
}

// busy reports whether waiting can cure err. It cannot refresh a stale snapshot.
func busy(err error) bool {
	e, ok := errors.AsType[sqlite3.Error](err)
	return ok && e.Code == sqlite3.ErrBusy && e.ExtendedCode != sqlite3.ErrBusySnapshot
}
