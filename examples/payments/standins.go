package main

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"sync/atomic"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"github.com/twmb/franz-go/pkg/kgo"
)

// heard passes on what a stand-in has received, unless ctx ends first.
func heard(ctx context.Context, received chan<- string, who string, payload []byte) {
	select {
	case received <- fmt.Sprintf("%s got %s", who, payload):
	case <-ctx.Done():
	}
}

// readLedger stands in for the service that consumes the payments topic.
func readLedger(ctx context.Context, brokers []string, received chan<- string) error {
	client, err := kgo.NewClient(kgo.SeedBrokers(brokers...), kgo.ConsumeTopics(topic))
	if err != nil {
		return err
	}
	defer client.Close()
	for {
		fetches := client.PollFetches(ctx)
		if ctx.Err() != nil {
			return nil
		}
		if err := fetches.Err(); err != nil {
			return fmt.Errorf("reading the topic: %w", err)
		}
		fetches.EachRecord(func(r *kgo.Record) { heard(ctx, received, "the ledger", r.Value) })
	}
}

// merchant stands in for a customer's webhook endpoint, which can be switched off.
type merchant struct {
	verifier *standardwebhooks.Webhook
	received chan<- string
	down     atomic.Bool
}

func (m *merchant) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, 4096))
	switch {
	case m.down.Load():
		w.WriteHeader(http.StatusServiceUnavailable)
	case err != nil || m.verifier.Verify(body, r.Header) != nil:
		w.WriteHeader(http.StatusUnauthorized)
	default:
		heard(r.Context(), m.received, "the merchant", body)
	}
}

// toggle serves POST /merchant/{state}.
func (m *merchant) toggle(w http.ResponseWriter, r *http.Request) {
	state := r.PathValue("state")
	if state != "up" && state != "down" {
		http.Error(w, "the state is up or down", http.StatusNotFound)
		return
	}
	m.down.Store(state == "down")
}
