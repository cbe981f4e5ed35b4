package store

import (
	"context"
	"time"

	jet "github.com/go-jet/jet/v2/mysql"

	"github.com/jetoutbox/outbox/internal/query"
)

// Retry ends a run that did not finish its entry.
type Retry struct {
	ID, Token int64
	Delay     time.Duration
	Dead      bool
	// Charged spends an attempt.
	Charged bool
	// Error and History are stored if History is set, as it must be for a dead entry.
	Error   string
	History []byte
}

type returnStatements struct{ release, snooze, fail taker }

func (s *Store) renderReturns() returnStatements {
	e, zero := s.Entries, query.Const(0)
	free := func(more ...jet.ColumnAssigment) []jet.ColumnAssigment {
		return append(more, e.Token.SET(zero), e.LeaseUntil.SET(zero), e.Holder.SET(zero))
	}
	const delay, state, charge, text, history query.Arg = 2, 3, 4, 5, 6
	due := query.Now().ADD(query.Int(delay))
	// The run ended, so the entry is no longer suspected of ending processes.
	ended := func(shelf int64, more ...jet.ColumnAssigment) []jet.ColumnAssigment {
		return free(append(more, e.RunAt.SET(due), e.State.SET(query.Int(state)),
			e.Shelf.SET(ifElse(isDead(query.Int(state)), query.Const(ShelfDead), onShelf(shelf, due))),
			e.Attempts.SET(e.Attempts.ADD(query.Int(charge))), e.Losses.SET(zero), e.Crashes.SET(zero))...)
	}
	return returnStatements{
		release: s.renderFenced(0, free(e.State.SET(jet.IntExp(jet.COALESCE(e.OrderHash, query.Const(stateReady)))),
			e.Shelf.SET(ifElse(e.OrderHash.IS_NOT_NULL(), onShelf(ShelfParked, e.RunAt), e.Shelf)))...),
		snooze: s.renderFenced(3, ended(shelfDelayed)...),
		fail:   s.renderFenced(5, ended(ShelfFailed, e.LastError.SET(query.Text(text)), e.Errors.SET(query.Text(history)))...),
	}
}

// GiveBack frees entries in one transaction and returns those it did free; the
// others are lost, or locked just now. Released entries keep their place, and
// ordered ones are parked: the caller then looks at the front of their keys.
func (s *Store) GiveBack(ctx context.Context, released Held, retries []Retry) (freed []int64, err error) {
	var takings []taking
	for _, ids := range s.chunks(released.IDs) {
		takings = append(takings, taking{s.returns.release, []any{ids, released.Tokens}, keysInto(&freed)})
	}
	for _, r := range retries {
		var state, charge int64 = stateReady, 0
		if r.Dead {
			state = DeadState(r.Error)
		}
		if r.Charged {
			charge = 1
		}
		t := taking{s.returns.snooze, []any{[]int64{r.ID}, []int64{r.Token}, ceilMicros(r.Delay), state, charge}, keysInto(&freed)}
		if r.History != nil {
			t.taker, t.args = s.returns.fail, append(t.args, r.Error, string(r.History))
		}
		takings = append(takings, t)
	}
	err = s.take(ctx, nil, takings...)
	return freed, err
}
