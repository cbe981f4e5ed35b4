package kafkasink

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/jetoutbox/outbox/jetoutbox/sinks/internal/delivery"
)

// Config describes a Kafka destination. Brokers and Topic are required.
type Config struct {
	// Brokers are the host:port addresses to discover the cluster from.
	Brokers []string
	// Topic receives every record. It must exist.
	Topic string
	// ClientID names this producer to the brokers. Default: "jetoutbox".
	ClientID string
	// TLS encrypts connections and trusts the system's roots. For other roots
	// or a client certificate, pass kgo.DialTLSConfig to [New].
	TLS bool
	// SASLMechanism is PLAIN, SCRAM-SHA-256 or SCRAM-SHA-512. Default: none.
	SASLMechanism string
	// Username and Password are the SASL credentials.
	Username, Password string
	// Timeout bounds each wait for the brokers. Default: 10 seconds.
	Timeout time.Duration
	// MaxMessageBytes should be the topic's max.message.bytes. A larger record
	// becomes a dead letter at once. Default: 1,000,012.
	MaxMessageBytes int32
	// Concurrency is how many batches may be in flight, each on a producer with
	// connections of its own. Default: 4.
	Concurrency int
	// CloudEventsSource, if set, adds CloudEvents binary-mode headers with this source.
	CloudEventsSource string
	// ContentType is sent for records without a content-type header.
	// Default: application/json with CloudEvents, else none.
	ContentType string
}

var topicName = regexp.MustCompile(`^[a-zA-Z0-9._-]{1,249}$`)

// notAnAddress catches URLs and lists, which the client takes for a host that is always down.
func notAnAddress(broker string) bool { return broker == "" || strings.ContainsAny(broker, "/@,; ") }

func (c Config) withDefaults() (Config, error) {
	switch {
	case len(c.Brokers) == 0 || slices.ContainsFunc(c.Brokers, notAnAddress):
		return c, errors.New("set Brokers to one or more host:port addresses, each by itself and with no scheme")
	case !topicName.MatchString(c.Topic) || c.Topic == "." || c.Topic == "..":
		return c, fmt.Errorf("set Topic to 1 to 249 letters, digits, dots, dashes or underscores, not %q", c.Topic)
	case c.Timeout < 0 || c.MaxMessageBytes < 0 || c.Concurrency < 0:
		return c, errors.New("none of Timeout, MaxMessageBytes and Concurrency may be negative")
	case (c.SASLMechanism == "") != (c.Username == "") || (c.Username == "") != (c.Password == ""):
		return c, errors.New("set SASLMechanism, Username and Password together")
	}
	c.ClientID = cmp.Or(c.ClientID, "jetoutbox")
	c.Timeout = cmp.Or(c.Timeout, 10*time.Second)
	c.MaxMessageBytes = cmp.Or(c.MaxMessageBytes, 1_000_012)
	c.Concurrency = cmp.Or(c.Concurrency, 4)
	if c.CloudEventsSource != "" {
		c.ContentType = cmp.Or(c.ContentType, "application/json")
	}
	return c, delivery.CheckDuration("Timeout", c.Timeout)
}

// options puts the user's options before those that the guarantees rest on.
func (c Config) options(extra []kgo.Opt) ([]kgo.Opt, error) {
	opts := []kgo.Opt{kgo.SeedBrokers(c.Brokers...), kgo.ClientID(c.ClientID), kgo.DisableClientMetrics()}
	if c.TLS {
		opts = append(opts, kgo.DialTLSConfig(&tls.Config{MinVersion: tls.VersionTLS12}))
	}
	if c.SASLMechanism != "" {
		mechanism, err := c.mechanism()
		if err != nil {
			return nil, err
		}
		opts = append(opts, kgo.SASL(mechanism))
	}
	return slices.Concat(opts, extra, []kgo.Opt{
		kgo.DefaultProduceTopic(c.Topic),
		kgo.RequiredAcks(kgo.AllISRAcks()),
		kgo.ProducerBatchMaxBytes(c.MaxMessageBytes),
		kgo.ManualFlushing(),
		kgo.MaxBufferedRecords(math.MaxInt32),
		kgo.MaxBufferedBytes(0),
	}), nil
}

func (c Config) mechanism() (sasl.Mechanism, error) {
	switch strings.ToUpper(c.SASLMechanism) {
	case "PLAIN":
		return plain.Auth{User: c.Username, Pass: c.Password}.AsMechanism(), nil
	case "SCRAM-SHA-256":
		return scram.Auth{User: c.Username, Pass: c.Password}.AsSha256Mechanism(), nil
	case "SCRAM-SHA-512":
		return scram.Auth{User: c.Username, Pass: c.Password}.AsSha512Mechanism(), nil
	}
	return nil, fmt.Errorf("set SASLMechanism to PLAIN, SCRAM-SHA-256 or SCRAM-SHA-512, not %q", c.SASLMechanism)
}

// checkOptions reports options that the client refuses or that would break ordering.
func checkOptions(opts []kgo.Opt) error {
	client, err := kgo.NewClient(opts...)
	if err != nil {
		return err
	}
	defer client.Close()
	if client.OptValue(kgo.DisableIdempotentWrite) == true || client.OptValue(kgo.TransactionalID) != "" {
		return errors.New("the producer must be idempotent and not transactional")
	}
	return nil
}
