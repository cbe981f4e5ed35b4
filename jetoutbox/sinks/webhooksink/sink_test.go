package webhooksink_test

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/jetoutbox/outbox/jetoutbox"
	"github.com/jetoutbox/outbox/jetoutbox/sinks/internal/sinktest"
	"github.com/jetoutbox/outbox/jetoutbox/sinks/webhooksink"
)

const (
	newSecret = "whsec_bmV3IHNlY3JldCBmb3IgdGhlIHRlc3Rz"
	oldSecret = "whsec_b2xkIHNlY3JldCBmb3IgdGhlIHRlc3Rz"
	token     = "hunter2" // no error may quote it
)

type endpoint struct {
	*httptest.Server
	*webhooksink.Sink
	mu  sync.Mutex
	ids []string
}

// serve starts a receiver and a sink that sends it one record at a time.
func serve(t *testing.T, cfg webhooksink.Config, handle http.HandlerFunc) *endpoint {
	t.Helper()
	e := &endpoint{}
	e.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		e.mu.Lock()
		e.ids = append(e.ids, r.Header.Get("webhook-id"))
		e.mu.Unlock()
		handle(w, r)
	}))
	t.Cleanup(e.Server.Close)
	cfg.URL, cfg.Secret, cfg.Concurrency = e.URL+"/"+token+"?key="+token, newSecret, cmp.Or(cfg.Concurrency, 1)
	var err error
	e.Sink, err = webhooksink.New(cfg)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, e.Sink.Close()) })
	return e
}

func (e *endpoint) received() string {
	e.mu.Lock()
	defer e.mu.Unlock()
	return strings.Join(e.ids, " ")
}

func (e *endpoint) fates(t *testing.T, batch []jetoutbox.Record) string {
	t.Helper()
	err := e.Publish(t.Context(), batch)
	assert.NotContains(t, fmt.Sprint(err), token)
	return sinktest.Fates(batch, err)
}

// asTold answers with the status in the record's ID, and echoes the URL.
func asTold(w http.ResponseWriter, r *http.Request) {
	_, code, _ := strings.Cut(r.Header.Get("webhook-id"), ":")
	status, _ := strconv.Atoi(code)
	if status == 0 {
		panic(http.ErrAbortHandler)
	}
	w.Header().Set("Location", "/elsewhere")
	w.Header().Set("Retry-After", r.Header.Get("Ask-For"))
	w.WriteHeader(status)
	fmt.Fprint(w, r.URL)
}

func hang(_ http.ResponseWriter, r *http.Request) {
	_, _ = io.Copy(io.Discard, r.Body)
	<-r.Context().Done()
}

func TestRequestIsSignedWithEachSecretAndCarriesMetadata(t *testing.T) {
	t.Parallel()
	headers, payload := make(chan http.Header, 1), []byte{0, 255, '.'}
	cfg := webhooksink.Config{
		OldSecrets: []string{oldSecret}, CloudEventsSource: "/shop", Headers: map[string]string{"authorization": "Bearer x"},
	}
	e := serve(t, cfg, func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		assert.Equal(t, payload, body)
		assert.Equal(t, http.MethodPost, r.Method)
		headers <- r.Header
	})
	require.NoError(t, e.Publish(t.Context(), []jetoutbox.Record{{
		ID: "1", Type: "paid", AggregateID: `é "5%"`, Payload: payload, Headers: map[string]string{"traceparent": "00"},
	}}))

	got := <-headers
	for _, secret := range []string{newSecret, oldSecret} {
		verifier, err := standardwebhooks.NewWebhook(secret)
		require.NoError(t, err)
		assert.NoError(t, verifier.Verify(payload, got))
	}
	for name, want := range map[string]string{
		"webhook-id": "1", "outbox-type": "paid", "outbox-aggregate-id": `é "5%"`, "traceparent": "00",
		"authorization": "Bearer x", "content-type": "application/json", "ce-specversion": "1.0", "ce-id": "1",
		"ce-source": "/shop", "ce-type": "paid", "ce-subject": "%C3%A9%20%225%25%22",
	} {
		assert.Equal(t, []string{want}, got.Values(name), name)
	}
}

func TestStatusDecidesWhoIsCharged(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ batch, fates, received string }{
		{"a:200 a:204", "ok ok", "a:200 a:204"},
		{"a:400 b:200 a:200", "failed ok held", "a:400 b:200"},
		{"a:302 b:307", "failed failed", "a:302 b:307"},
		{"a:503 b:200", "outage", "a:503"},
		{"a:200 b:429 c:200", "ok snoozed+1s snoozed+1s", "a:200 b:429"},
		{"a:500 b:200", "failed ok", "a:500 b:200"},
		{"a:500 b:500 c:500 d:500", "outage", "a:500 b:500 c:500"},
		{"a:hangup", "outage", "a:hangup"},
	} {
		e := serve(t, webhooksink.Config{}, asTold)
		assert.Equal(t, c.fates, e.fates(t, sinktest.Batch(c.batch)), c.batch)
		assert.Equal(t, c.received, e.received(), c.batch)
	}
}

func TestRetryAfterIsHonouredUpToTheCap(t *testing.T) {
	t.Parallel()
	e := serve(t, webhooksink.Config{MaxRetryAfter: time.Minute}, asTold)
	for _, c := range []struct{ batch, ask, want string }{
		{"a:429", "7", "outage+7s"},
		{"a:409", "7", "failed+7s"},
		{"a:200 a:503", "7", "ok snoozed+7s"},
		{"a:503", "99999999999999999999", "outage+1m0s"},
		{"a:503", time.Now().Add(time.Hour).UTC().Format(http.TimeFormat), "outage+1m0s"},
		{"a:503", time.Now().Add(-time.Hour).UTC().Format(http.TimeFormat), "outage"},
		{"a:503", "-1", "outage"},
	} {
		batch := sinktest.Batch(c.batch)
		batch[len(batch)-1].Headers = map[string]string{"Ask-For": c.ask}
		assert.Equal(t, c.want, e.fates(t, batch), c.ask)
	}
}

func TestInvalidHeaderFailsOnlyItsRecordAndIsNeverSent(t *testing.T) {
	t.Parallel()
	for name, value := range map[string]string{
		"X-Note": token + "\r\nX-Admin: 1", "a b": "1", "é": "1", "": "1", "Host": "x", "Content-Length": "0",
		"Webhook-Signature": "v1,x", "Outbox-Type": "x", "Authorization": "x",
	} {
		e := serve(t, webhooksink.Config{Headers: map[string]string{"Authorization": token}}, asTold)
		batch := sinktest.Batch("a:200 a:201 b:200")
		batch[0].Headers = map[string]string{name: value}
		assert.Equal(t, "dead held ok", e.fates(t, batch), name)
		assert.Equal(t, "b:200", e.received(), name)
	}
}

func TestUnreachableEndpointIsAnOutage(t *testing.T) {
	t.Parallel()
	var e *endpoint
	e = serve(t, webhooksink.Config{}, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Connection", "close")
		assert.NoError(t, e.Listener.Close())
	})
	assert.Equal(t, "ok snoozed+1s", e.fates(t, sinktest.Batch("a:1 b:1")))
	assert.Equal(t, "outage", e.fates(t, sinktest.Batch("a:1 b:1")))
}

func TestSilentEndpointIsGivenUpOn(t *testing.T) {
	t.Parallel()
	e := serve(t, webhooksink.Config{Timeout: 50 * time.Millisecond}, hang)
	assert.Equal(t, "outage", e.fates(t, sinktest.Batch("a:1 b:1")))

	ctx, cancel := context.WithCancel(t.Context())
	e = serve(t, webhooksink.Config{Timeout: time.Hour}, func(w http.ResponseWriter, r *http.Request) {
		cancel()
		hang(w, r)
	})
	assert.ErrorIs(t, e.Publish(ctx, sinktest.Batch("a:1")), context.Canceled)
}

func TestEndlessResponseIsNotReadToTheEnd(t *testing.T) {
	t.Parallel()
	e := serve(t, webhooksink.Config{Timeout: time.Hour}, func(w http.ResponseWriter, _ *http.Request) {
		for err := error(nil); err == nil; {
			_, err = w.Write(make([]byte, 4096))
		}
	})
	assert.Equal(t, "ok", e.fates(t, sinktest.Batch("a:1")))
}

func TestDifferentKeysAreInFlightTogether(t *testing.T) {
	t.Parallel()
	var all sync.WaitGroup
	all.Add(3)
	e := serve(t, webhooksink.Config{Concurrency: 3}, func(http.ResponseWriter, *http.Request) {
		all.Done()
		all.Wait()
	})
	assert.Equal(t, "ok ok ok", e.fates(t, sinktest.Batch("a:1 b:1 :1")))
}

func TestOwnTransportIsUsed(t *testing.T) {
	t.Parallel()
	server := httptest.NewTLSServer(http.HandlerFunc(asTold))
	defer server.Close()
	sink, err := webhooksink.New(webhooksink.Config{URL: server.URL, Secret: newSecret, Transport: server.Client().Transport})
	require.NoError(t, err)
	assert.NoError(t, sink.Publish(t.Context(), sinktest.Batch("a:200")))
}

func TestConfigIsValidatedWithoutQuotingSecrets(t *testing.T) {
	t.Parallel()
	url := serve(t, webhooksink.Config{}, asTold).URL
	for want, cfg := range map[string]webhooksink.Config{
		"set URL":           {URL: url + "/%" + token, Secret: newSecret},
		"absolute":          {URL: "/" + token, Secret: newSecret},
		"may not be empty":  {URL: url},
		"must be base64":    {URL: url, Secret: newSecret, OldSecrets: []string{token}},
		"Timeout is 15ns":   {URL: url, Secret: newSecret, Timeout: 15},
		"After is 60ns":     {URL: url, Secret: newSecret, MaxRetryAfter: 60},
		"negative":          {URL: url, Secret: newSecret, Concurrency: -1},
		"control character": {URL: url, Secret: newSecret, Headers: map[string]string{"Authorization": token + "\n"}},
		"set by the sink":   {URL: url, Secret: newSecret, Headers: map[string]string{"Content-Type": "x"}},
		"ContentType":       {URL: url, Secret: newSecret, ContentType: "\n"},
	} {
		_, err := webhooksink.New(cfg)
		require.ErrorContains(t, err, want)
		assert.NotContains(t, err.Error(), token)
	}
}
