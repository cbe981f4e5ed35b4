package webhooksink

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/jetoutbox/outbox/jetoutbox/sinks/internal/delivery"
)

// Config describes a webhook endpoint. URL and Secret are required.
type Config struct {
	// URL is the http or https endpoint. Errors quote no more than its host.
	URL string
	// Secret signs each request. It is base64, usually after the prefix "whsec_".
	Secret string
	// OldSecrets sign as well, so that the receiver can change secrets at its own pace.
	OldSecrets []string
	// Headers are added to each request, such as Authorization.
	Headers map[string]string
	// Timeout bounds one request with its response. Default: 15 seconds.
	Timeout time.Duration
	// Concurrency is how many requests of one batch may be in flight. Default: 8.
	Concurrency int
	// MaxRetryAfter caps the delay that the endpoint may ask for. Default: 1 hour.
	MaxRetryAfter time.Duration
	// CloudEventsSource, if set, adds CloudEvents binary-mode headers with this source.
	CloudEventsSource string
	// ContentType is sent for records without a Content-Type header.
	// Default: application/json.
	ContentType string
	// Transport makes the requests, for a private CA or a client certificate.
	// Default: one that obeys the proxy settings of the environment.
	Transport http.RoundTripper
}

func (c Config) validate() error {
	// url.Parse's own error would quote the URL, which may hold a token.
	if u, err := url.Parse(c.URL); err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" {
		return errors.New("set URL to an absolute http or https address")
	}
	if c.Timeout < 0 || c.Concurrency < 0 || c.MaxRetryAfter < 0 {
		return errors.New("none of Timeout, Concurrency and MaxRetryAfter may be negative")
	}
	return errors.Join(delivery.CheckDuration("Timeout", c.Timeout), delivery.CheckDuration("MaxRetryAfter", c.MaxRetryAfter))
}

func (c Config) signers() ([]*standardwebhooks.Webhook, error) {
	var signers []*standardwebhooks.Webhook
	for _, secret := range append([]string{c.Secret}, c.OldSecrets...) {
		signer, err := standardwebhooks.NewWebhook(secret)
		if err != nil {
			return nil, fmt.Errorf(`each of Secret and OldSecrets must be base64, after an optional "whsec_": %w`, err)
		}
		signers = append(signers, signer)
	}
	return signers, nil
}
