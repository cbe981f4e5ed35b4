package dialects_test

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/jetoutbox/outbox/dialects"
)

func TestOnlyEffectsThatBypassTheManagerAreRefused(t *testing.T) {
	for _, e := range []dialects.Effect{dialects.Ends, dialects.Savepoint | dialects.Writes, dialects.CommitsImplicitly} {
		require.ErrorIs(t, e.Refusal(), dialects.ErrTxControl)
	}
	assert.NoError(t, (dialects.Opaque | dialects.Writes).Refusal())
}

func TestAnEndWithoutACauseHasAnUnknownOutcome(t *testing.T) {
	cause := errors.New("deadlock")
	require.ErrorIs(t, dialects.Ended(cause), dialects.ErrAborted)
	require.ErrorIs(t, dialects.Ended(cause), cause)
	require.ErrorIs(t, dialects.Ended(nil), dialects.ErrCommitUnknown)
}
