package main

import (
	"context"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestFailingWebhooksLeavePaymentsAlone(t *testing.T) {
	t.Parallel()
	var out strings.Builder
	require.NoError(t, run(t.Context(), "127.0.0.1:0", &out, tour))
	assert.Equal(t, `POST /merchant/down: 200
POST /payments: 201
POST /payments: 201
  the ledger got {"id":1,"account":"acct-1","cents":100}
  the ledger got {"id":2,"account":"acct-1","cents":250}
GET /health: 200 degraded
  @payments: ok, 0 waiting, 0 dead
  @webhooks: degraded, 2 waiting, 0 dead
POST /merchant/up: 200
  the merchant got {"id":1,"account":"acct-1","cents":100}
  the merchant got {"id":2,"account":"acct-1","cents":250}
GET /health: 200 ok
  @payments: ok, 0 waiting, 0 dead
  @webhooks: ok, 0 waiting, 0 dead
`, out.String())
}

func TestBadPaymentsAreRefused(t *testing.T) {
	t.Parallel()
	require.NoError(t, run(t.Context(), "127.0.0.1:0", io.Discard, func(ctx context.Context, s site) error {
		for _, body := range []string{``, `{"account":"a"}`, `{"cents":1}`, `{"account":"a\n","cents":1}`, `{"account":"a","cents":-1}`} {
			status, _, err := s.call(ctx, http.MethodPost, "/payments", body)
			assert.NoError(t, err)
			assert.Equal(t, http.StatusBadRequest, status, body)
		}
		return nil
	}))
}
