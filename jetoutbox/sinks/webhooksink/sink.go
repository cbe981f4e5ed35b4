// Package webhooksink posts a channel's records to an HTTP endpoint, signed as
// the Standard Webhooks specification describes.
//
// Each record is one request, with the payload as its body and the record's ID as
// its webhook-id. Only a 2xx answer is a delivery, and redirects are not followed.
// Different keys are sent concurrently, and one key's records in order.
package webhooksink

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/jetoutbox/outbox/jetoutbox"
	"github.com/jetoutbox/outbox/jetoutbox/sinks/internal/delivery"
	"github.com/jetoutbox/outbox/jetoutbox/sinks/internal/envelope"
)

// The headers that carry a record's metadata. One with no value is left out.
const (
	HeaderID          = envelope.ID
	HeaderType        = envelope.Type
	HeaderAggregateID = envelope.AggregateID
)

// maxResponse bounds a response's headers, and how much of its body is read so
// that the connection can be reused.
const maxResponse = 64 << 10

// Sink is a [jetoutbox.Sink] for one endpoint. It is safe for concurrent use.
type Sink struct {
	cfg     Config
	client  *http.Client
	signers []*standardwebhooks.Webhook
	fixed   http.Header
	format  envelope.Format
}

// New checks cfg and returns a sink.
func New(cfg Config) (*Sink, error) {
	s, err := newSink(cfg)
	if err != nil {
		return nil, fmt.Errorf("webhooksink: %w", err)
	}
	return s, nil
}

func newSink(cfg Config) (s *Sink, err error) {
	if err := cfg.validate(); err != nil {
		return nil, err
	}
	cfg.Concurrency = cmp.Or(cfg.Concurrency, 8)
	cfg.MaxRetryAfter = cmp.Or(cfg.MaxRetryAfter, time.Hour)
	s = &Sink{cfg: cfg, client: newClient(cfg)}
	if s.signers, err = cfg.signers(); err != nil {
		return nil, err
	}
	if s.fixed, err = fixedHeaders(cfg.Headers); err != nil {
		return nil, err
	}
	s.format = envelope.Format{
		ContentType: cmp.Or(cfg.ContentType, "application/json"),
		Source:      cfg.CloudEventsSource,
		Attribute:   attribute,
		Check: func(h envelope.Header) error {
			if s.fixed.Values(h.Name) != nil {
				return errSetBySink
			}
			return checkHeader(h)
		},
	}
	return s, s.format.Validate()
}

func newClient(cfg Config) *http.Client {
	transport := cfg.Transport
	if transport == nil {
		transport = &http.Transport{
			Proxy:                  http.ProxyFromEnvironment,
			MaxIdleConnsPerHost:    4 * cfg.Concurrency, // several batches may be in flight
			IdleConnTimeout:        90 * time.Second,
			TLSHandshakeTimeout:    10 * time.Second,
			MaxResponseHeaderBytes: maxResponse,
			DisableCompression:     true,
		}
	}
	return &http.Client{
		Transport:     transport,
		Timeout:       cmp.Or(cfg.Timeout, 15*time.Second),
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}

// Publish posts the batch. It names the records that the endpoint refuses. An
// endpoint that is unreachable or overloaded is an outage.
func (s *Sink) Publish(ctx context.Context, batch []jetoutbox.Record) error {
	return delivery.Each(ctx, batch, s.cfg.Concurrency, s.post)
}

// Close closes idle connections. It always returns nil.
func (s *Sink) Close() error {
	s.client.CloseIdleConnections()
	return nil
}

func (s *Sink) post(ctx context.Context, r jetoutbox.Record) delivery.Outcome {
	req, err := s.request(ctx, r)
	if err != nil {
		return delivery.Outcome{Err: fmt.Errorf("webhooksink: %w", err), Fault: delivery.Rejected}
	}
	resp, err := s.client.Do(req)
	if err != nil {
		return unanswered(req.URL.Host, err)
	}
	defer resp.Body.Close()
	// The status has decided. The body stays out of errors, as it may echo a secret.
	_, _ = io.CopyN(io.Discard, resp.Body, maxResponse)
	return answered(req.URL.Host, resp, s.cfg.MaxRetryAfter)
}

func (s *Sink) request(ctx context.Context, r jetoutbox.Record) (*http.Request, error) {
	headers, err := s.format.Headers(r)
	if err != nil {
		return nil, err
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, s.cfg.URL, bytes.NewReader(r.Payload))
	if err != nil {
		return nil, withoutURL(err)
	}
	req.Header = s.fixed.Clone()
	for _, h := range headers {
		req.Header.Add(h.Name, h.Value)
	}
	now := time.Now()
	signatures := make([]string, len(s.signers))
	for i, signer := range s.signers {
		if signatures[i], err = signer.Sign(r.ID, now, r.Payload); err != nil {
			return nil, fmt.Errorf("signing: %w", err)
		}
	}
	req.Header.Set(standardwebhooks.HeaderWebhookID, r.ID)
	req.Header.Set(standardwebhooks.HeaderWebhookTimestamp, strconv.FormatInt(now.Unix(), 10))
	req.Header.Set(standardwebhooks.HeaderWebhookSignature, strings.Join(signatures, " "))
	return req, nil
}
