package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/jetoutbox/outbox/jetoutbox"
)

// tour pays while the merchant is down, and then brings the merchant back.
func tour(ctx context.Context, s site) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	for _, step := range []func() error{
		func() error { return s.post(ctx, "/merchant/down", "") },
		func() error { return s.post(ctx, "/payments", `{"account":"acct-1","cents":100}`) },
		func() error { return s.post(ctx, "/payments", `{"account":"acct-1","cents":250}`) },
		func() error { return s.showDeliveries(ctx, 2) },
		func() error { return s.showHealth(ctx, jetoutbox.HealthDegraded, 2) },
		func() error { return s.post(ctx, "/merchant/up", "") },
		func() error { return s.showDeliveries(ctx, 2) },
		func() error { return s.showHealth(ctx, jetoutbox.HealthOK, 0) },
	} {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

func (s site) call(ctx context.Context, method, path, body string) (status int, answer []byte, err error) {
	request, err := http.NewRequestWithContext(ctx, method, s.url+path, strings.NewReader(body))
	if err != nil {
		return 0, nil, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0, nil, err
	}
	defer response.Body.Close()
	answer, err = io.ReadAll(response.Body)
	return response.StatusCode, answer, err
}

func (s site) post(ctx context.Context, path, body string) error {
	status, _, err := s.call(ctx, http.MethodPost, path, body)
	if err == nil {
		fmt.Fprintf(s.out, "POST %s: %d\n", path, status)
	}
	return err
}

func (s site) showDeliveries(ctx context.Context, n int) error {
	for range n {
		select {
		case line := <-s.received:
			fmt.Fprintln(s.out, " ", line)
		case <-ctx.Done():
			return fmt.Errorf("waiting for a delivery: %w", ctx.Err())
		}
	}
	return nil
}

// showHealth prints the service's health once it has settled at this status and backlog.
func (s site) showHealth(ctx context.Context, want jetoutbox.HealthStatus, backlog int64) error {
	for ; ; time.Sleep(50 * time.Millisecond) {
		status, answer, err := s.call(ctx, http.MethodGet, "/health", "")
		if err != nil {
			return err
		}
		var health jetoutbox.Health
		if err := json.Unmarshal(answer, &health); err != nil {
			return err
		}
		report, waiting := fmt.Sprintf("GET /health: %d %s\n", status, health.Status), int64(0)
		for _, q := range health.Queues {
			report += fmt.Sprintf("  %s: %s, %d waiting, %d dead\n", q.Name, q.Status, q.Backlog, q.Dead)
			waiting += q.Backlog
		}
		if health.Status == want && waiting == backlog {
			fmt.Fprint(s.out, report)
			return nil
		}
	}
}
