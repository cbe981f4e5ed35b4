package listener_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/jetoutbox/outbox/listener"
)

func TestFuncHearsEventsWhoseKindsHaveNames(t *testing.T) {
	var heard []string
	l := listener.Func(func(_ context.Context, e listener.TxEvent) { heard = append(heard, e.Kind.String()) })
	for _, kind := range []listener.TxKind{listener.Begin, listener.CommitUnknown, listener.SavepointRollback, 99} {
		l.OnTx(t.Context(), listener.TxEvent{Kind: kind})
	}
	assert.Equal(t, []string{"begin", "commit_unknown", "savepoint_rollback", "TxKind(99)"}, heard)
}
