package webhooksink

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"unicode"

	"github.com/jetoutbox/outbox/jetoutbox/sinks/internal/envelope"
)

// fixedHeaders checks Config.Headers.
func fixedHeaders(headers map[string]string) (http.Header, error) {
	fixed := http.Header{}
	for name, value := range headers {
		err := checkHeader(envelope.Header{Name: name, Value: value})
		if lower := strings.ToLower(name); lower == "content-type" || strings.HasPrefix(lower, "outbox-") {
			err = errSetBySink
		}
		if err != nil {
			return nil, fmt.Errorf("in Headers, %.64q %w", name, err)
		}
		fixed.Set(name, value)
	}
	return fixed, nil
}

var errSetBySink = errors.New("is set by the sink: give it another name")

func checkHeader(h envelope.Header) error {
	name := strings.ToLower(h.Name)
	switch name {
	case "host", "content-length", "transfer-encoding", "connection", "keep-alive", "upgrade", "te", "trailer", "expect":
		return errSetBySink
	}
	if strings.HasPrefix(name, "webhook-") || strings.HasPrefix(name, "proxy-") {
		return errSetBySink
	}
	if name == "" || strings.ContainsFunc(h.Name, func(r rune) bool {
		return r > unicode.MaxASCII || strings.ContainsRune(`"(),/;<=>?@[\]{}`, r)
	}) {
		return errors.New("is not a valid name in HTTP")
	}
	return envelope.CheckLine(h)
}

// attribute percent-encodes a value as the CloudEvents HTTP binding asks.
func attribute(name, value string) envelope.Header {
	var encoded strings.Builder
	for _, c := range []byte(value) {
		if c <= ' ' || c > '~' || c == '"' || c == '%' {
			fmt.Fprintf(&encoded, "%%%02X", c)
		} else {
			encoded.WriteByte(c)
		}
	}
	return envelope.Header{Name: "ce-" + name, Value: encoded.String()}
}
