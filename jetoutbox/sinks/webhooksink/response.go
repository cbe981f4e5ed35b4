package webhooksink

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/jetoutbox/outbox/jetoutbox/sinks/internal/delivery"
)

func answered(host string, resp *http.Response, maxWait time.Duration) delivery.Outcome {
	status := resp.StatusCode
	if status/100 == 2 {
		return delivery.Outcome{}
	}
	o := delivery.Outcome{
		Err:  fmt.Errorf("webhooksink: %s answered %d %s", host, status, http.StatusText(status)),
		Wait: min(retryAfter(resp.Header.Get("Retry-After")), maxWait),
	}
	switch status {
	case http.StatusRequestTimeout, http.StatusTooManyRequests,
		http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
		o.Fault = delivery.Unavailable
	default:
		// Any other 5xx may come from one payload or from a broken server.
		if status < http.StatusInternalServerError {
			o.Fault = delivery.Rejected
		}
	}
	return o
}

func unanswered(host string, err error) delivery.Outcome {
	o := delivery.Outcome{Err: fmt.Errorf("webhooksink: posting to %s: %w", host, withoutURL(err))}
	if op, ok := errors.AsType[*net.OpError](err); ok && (op.Op == "dial" || op.Op == "proxyconnect") {
		o.Fault = delivery.Unavailable
	}
	return o
}

// withoutURL drops the URL that net/http adds, as its path or query may hold a token.
func withoutURL(err error) error {
	if e, ok := errors.AsType[*url.Error](err); ok {
		return e.Err
	}
	return err
}

// retryAfter reads seconds or a date. It returns zero for anything else.
func retryAfter(value string) time.Duration {
	// Out of range gives the largest value, which still fits a Duration.
	if seconds, err := strconv.ParseUint(value, 10, 32); err == nil || errors.Is(err, strconv.ErrRange) {
		return time.Duration(seconds) * time.Second
	}
	if date, err := http.ParseTime(value); err == nil {
		return max(time.Until(date), 0)
	}
	return 0
}
