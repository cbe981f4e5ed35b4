package sqlitedialect

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/mattn/go-sqlite3"
)

// Other processes can only poll for the write lock. A pool that has kept it for
// a whole stint leaves it free for a pause, which is longer than their polls.
const (
	longestPoll = time.Millisecond
	pause       = 3 * longestPoll
	stint       = 100 * time.Millisecond
)

// gate lets the writers of one pool through one at a time, in order of arrival.
type gate struct {
	turn   chan struct{} // the runtime wakes blocked senders first in, first out
	passed atomic.Uint64
	shared bool // whether other processes can open the database

	// Owned by whoever has the turn.
	stintBegan, lastLeft time.Time
}

// enter waits for the turn. If patience is set, it gives up once a single
// writer has held the turn for that long: that may be the caller's own transaction.
func (g *gate) enter(ctx context.Context, patience time.Duration) error {
	select {
	case g.turn <- struct{}{}:
	default:
		if err := g.wait(ctx, patience); err != nil {
			return err
		}
	}
	g.passed.Add(1)
	if !g.shared {
		return nil
	}
	now := time.Now()
	if idle := now.Sub(g.lastLeft); idle >= pause {
		g.stintBegan = now
	} else if now.Sub(g.stintBegan) >= stint {
		time.Sleep(pause - idle)
		g.stintBegan = time.Now()
	}
	return nil
}

func (g *gate) wait(ctx context.Context, patience time.Duration) error {
	var expired <-chan time.Time
	for {
		seen := g.passed.Load()
		if patience > 0 {
			expired = time.After(patience)
		}
		select {
		case g.turn <- struct{}{}:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		case <-expired:
			if g.passed.Load() == seen {
				return fmt.Errorf("sqlitedialect: one transaction has held the write lock for over %v; "+
					"if it is the caller's own, write through it instead of the pool: %w", patience, sqlite3.Error{Code: sqlite3.ErrBusy})
			}
		}
	}
}

func (g *gate) leave() {
	g.lastLeft = time.Now()
	<-g.turn
}
