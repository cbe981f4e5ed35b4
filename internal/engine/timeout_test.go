package engine

import (
	"context"
	"runtime"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestContextsDerivedThroughAWrapperEndWithTheRunAndNeedNoGoroutine(t *testing.T) {
	type key struct{}
	for want, end := range map[error]func(*runContext){
		context.Canceled:         (*runContext).cancel,
		context.DeadlineExceeded: func(*runContext) {},
	} {
		synctest.Test(t, func(t *testing.T) {
			run := &runContext{values: context.WithValue(context.Background(), key{}, 1), deadline: time.Now().Add(time.Minute)}
			wrapped := struct{ context.Context }{run}
			before, derived := runtime.NumGoroutine(), make([]context.Context, 100)
			for i := range derived {
				ctx, cancel := context.WithCancel(wrapped)
				t.Cleanup(cancel)
				derived[i] = ctx
			}
			assert.Less(t, runtime.NumGoroutine(), before+len(derived)/2)
			assert.NoError(t, derived[0].Err())

			end(run)
			<-derived[0].Done()
			assert.ErrorIs(t, derived[0].Err(), want)
			assert.ErrorIs(t, context.Cause(wrapped), want)
			assert.Equal(t, 1, derived[0].Value(key{}))
		})
	}
}

func TestAContextDerivedAfterTheRunHasEnded(t *testing.T) {
	run := &runContext{values: context.Background(), deadline: time.Now().Add(-time.Second)}
	assert.True(t, run.timedOut())
	derived, cancel := context.WithCancel(run)
	defer cancel()
	assert.ErrorIs(t, derived.Err(), context.DeadlineExceeded)
}
