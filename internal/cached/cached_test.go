package cached_test

import (
	"context"
	"errors"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/jetoutbox/outbox/internal/cached"
)

// server takes 3 s to answer with the number of the call.
type server struct {
	cached.Value[int]
	calls  int
	outage error
}

func (s *server) ask(maxAge time.Duration) *cached.Question[int] {
	return s.Ask(maxAge, time.Minute, func(ctx context.Context) (int, error) {
		s.calls++
		call := s.calls
		time.Sleep(3 * time.Second)
		return call, errors.Join(ctx.Err(), s.outage)
	})
}

func (s *server) expect(t *testing.T, call int) {
	t.Helper()
	answer, late := s.ask(time.Second).Await(t.Context())
	assert.NoError(t, late)
	assert.ErrorIs(t, answer.Err, s.outage)
	assert.Equal(t, call, answer.Value)
}

func TestASlowQuestionIsAskedOnceForAllAndThenRests(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var s server
		var callers sync.WaitGroup
		for range 20 {
			callers.Go(func() { s.expect(t, 1) })
		}
		callers.Wait()
		time.Sleep(11 * time.Second)
		s.expect(t, 1)
		time.Sleep(2 * time.Second)
		s.expect(t, 2)

		answer, _ := s.ask(-1).Await(t.Context())
		assert.Equal(t, 3, answer.Value, "with no age allowed, there is no rest either")
	})
}

func TestACallerThatHangsUpGetsTheAnswerBeforeAndSpoilsNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var s server
		gone, leave := context.WithCancel(t.Context())
		leave()
		for call := range 2 {
			answer, late := s.ask(time.Second).Await(gone)
			assert.ErrorIs(t, late, context.Canceled)
			assert.Equal(t, call, answer.Value)
			s.expect(t, call+1)
			time.Sleep(time.Minute)
		}
	})
}

func TestAFailureIsKeptOnlyForTheMaximumAge(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := server{outage: errors.New("down")}
		s.expect(t, 1)
		s.expect(t, 1)
		s.outage = nil
		time.Sleep(2 * time.Second)
		s.expect(t, 2)
	})
}

func TestForgetPassesOverAQuestionThatIsOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var s server
		out := s.ask(time.Second)
		synctest.Wait()
		s.Forget()
		s.expect(t, 2)
		answer, _ := out.Await(t.Context())
		assert.Equal(t, 1, answer.Value)
	})
}
