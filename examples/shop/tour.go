package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"log/slog"
	"time"

	"github.com/jetoutbox/outbox/jetoutbox"
	"github.com/jetoutbox/outbox/listener"
)

const retryWait = 100 * time.Millisecond

// tour shows one thing after another, and lets the outbox finish each.
func (s *shop) tour(ctx context.Context, out io.Writer) error {
	steps := []struct {
		title string
		do    func() error
	}{
		{"An order, with the transaction in the context", func() error {
			return s.place(ctx, order{Customer: "a@example.com", Cents: 1200}, paid)
		}},
		{"An order, with an explicit transaction", func() error {
			return s.placeOnAccount(ctx, order{Customer: "b@example.com", Cents: 3400}, paid)
		}},
		{"An order that rolls back: nothing runs", func() error {
			return s.place(ctx, order{Customer: "c@example.com", Cents: 5600}, declined)
		}},
		{"The mail server fails once: the call is retried", func() error {
			s.mail.failures.Store(1)
			return s.place(ctx, order{Customer: "d@example.com", Cents: 7800}, paid)
		}},
		{"The mail server stays down: the call becomes a dead letter", func() error {
			s.mail.failures.Store(1000)
			return s.place(ctx, order{Customer: "e@example.com", Cents: 9000}, paid)
		}},
		{"The mail server is back: the dead letter is replayed", func() error {
			s.mail.failures.Store(0)
			_, err := s.outbox.Retry(ctx, jetoutbox.Filter{State: jetoutbox.Dead})
			return err
		}},
		{"The books", func() error { return s.audit(ctx, out) }},
	}
	for i, step := range steps {
		fmt.Fprintf(out, "%d. %s\n", i+1, step.title)
		if err := step.do(); errors.Is(err, errDeclined) {
			fmt.Fprintln(out, "   rolled back:", err)
		} else if err != nil {
			return err
		}
		if err := s.settle(ctx); err != nil {
			return err
		}
	}
	return nil
}

// settle works the outbox until nothing is due or waits for a retry. A service
// calls Run instead, as the work mode does.
func (s *shop) settle(ctx context.Context) error {
	for {
		if did, err := s.outbox.Drain(ctx); err != nil || did.Failed == 0 {
			return err
		}
		time.Sleep(2 * retryWait)
	}
}

// narrated makes the outbox retry soon, and print each outcome instead of logging it.
func narrated(cfg jetoutbox.Config, out io.Writer) jetoutbox.Config {
	say := log.New(out, "   ", 0).Printf
	cfg.Backoff = func(int) time.Duration { return retryWait }
	cfg.Logger = slog.New(slog.DiscardHandler)
	cfg.Listeners = []listener.EntryListener{{
		Succeeded: func(_ context.Context, e jetoutbox.Entry) {
			say("done    %s %s", e.Name, e.Payload)
		},
		Failed: func(_ context.Context, e jetoutbox.Entry, err error) {
			say("failed  %s %s, attempt %d: %v", e.Name, e.Payload, e.Attempt, err)
		},
		Dead: func(_ context.Context, e jetoutbox.Entry, err error) {
			say("dead    %s %s, attempt %d: %v", e.Name, e.Payload, e.Attempt, err)
		},
	}}
	return cfg
}
