package extension_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/jetoutbox/outbox/internal/extension"
)

func TestTheGraceBeginsAtTheStop(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, stop := context.WithTimeout(t.Context(), time.Hour)
		defer stop()
		began := time.Now()
		lasting, cancel := extension.Outlast(ctx, time.Minute)
		defer cancel()
		<-lasting.Done()
		assert.Equal(t, time.Hour+time.Minute, time.Since(began))
	})
}
