package main

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"log/slog"
	"net/http"
	"regexp"
	"time"

	"github.com/jetoutbox/outbox/dialects/sqlitedialect"
	"github.com/jetoutbox/outbox/jetoutbox"
	"github.com/jetoutbox/outbox/txctx"
)

// service takes payments, and tells the ledger and the merchant of each.
type service struct {
	txm                *txctx.Manager
	outbox             *jetoutbox.Outbox
	payments, webhooks *jetoutbox.Channel
}

type payment struct {
	ID      int64  `json:"id"`
	Account string `json:"account"`
	Cents   int64  `json:"cents"`
}

var accountName = regexp.MustCompile(`^[\w-]{1,64}$`)

func newService(ctx context.Context, db *sql.DB, ledger, merchant jetoutbox.Sink) (*service, error) {
	_, err := db.ExecContext(ctx, "CREATE TABLE payments (id INTEGER PRIMARY KEY, account TEXT NOT NULL, cents INTEGER NOT NULL)")
	if err != nil {
		return nil, err
	}
	s := &service{txm: txctx.NewManager(db, sqlitedialect.New())}
	if s.outbox, err = jetoutbox.New(ctx, s.txm, jetoutbox.Config{}); err != nil {
		return nil, err
	}
	if s.payments, err = jetoutbox.NewChannel(ctx, s.outbox, "payments", jetoutbox.ChannelConfig{Sink: ledger}); err != nil {
		return nil, err
	}
	s.webhooks, err = jetoutbox.NewChannel(ctx, s.outbox, "webhooks", jetoutbox.ChannelConfig{Sink: merchant, BatchSize: 50})
	return s, err
}

func (s *service) routes() *http.ServeMux {
	mux := http.NewServeMux()
	mux.HandleFunc("POST /payments", s.pay)
	mux.Handle("GET /health", s.outbox.HealthHandler(jetoutbox.HealthConfig{RequireRun: true, CacheFor: 100 * time.Millisecond}))
	return mux
}

// pay answers once the payment is committed, whatever state the sinks are in.
func (s *service) pay(w http.ResponseWriter, r *http.Request) {
	var p payment
	err := json.NewDecoder(http.MaxBytesReader(w, r.Body, 4096)).Decode(&p)
	if err != nil || !accountName.MatchString(p.Account) || p.Cents <= 0 {
		http.Error(w, `send {"account": "a-name", "cents": 100}`, http.StatusBadRequest)
		return
	}
	err = s.txm.Run(r.Context(), func(ctx context.Context) error {
		row := s.txm.DB(ctx).QueryRowContext(ctx, "INSERT INTO payments (account, cents) VALUES (?, ?) RETURNING id", p.Account, p.Cents)
		if err := row.Scan(&p.ID); err != nil {
			return err
		}
		event := jetoutbox.Event{Type: "payment.received", PartitionKey: p.Account, Payload: p}
		return errors.Join(s.payments.Append(ctx, event), s.webhooks.Append(ctx, event))
	})
	if err != nil {
		slog.Error("storing a payment", "error", err)
		http.Error(w, "the payment could not be stored", http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(http.StatusCreated)
	_ = json.NewEncoder(w).Encode(p) // it fails only if the client has gone
}
