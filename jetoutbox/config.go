package jetoutbox

import (
	"cmp"
	"errors"
	"log/slog"
	"os"
	"strconv"
	"time"

	"github.com/jetoutbox/outbox/internal/call"
	"github.com/jetoutbox/outbox/listener"
)

// Config holds an outbox's settings. The zero value is right for production.
type Config struct {
	// Table names the outbox's main table, and begins the names of the others.
	// Default: "jetoutbox".
	Table string
	// Schema is the PostgreSQL schema of the tables. Default: the connection's.
	Schema string
	// SchemaMode is what [New] does about the tables. Default: [SchemaCreate].
	SchemaMode SchemaMode
	// Instance names this process on the entries that it holds, in at most 64
	// bytes. Default: host name and process id.
	Instance string

	// Workers is how many handlers of one queue run at once in this process. Default: 64.
	Workers int
	// Queues overrides Workers for single queues.
	Queues map[string]QueueConfig
	// Work, unless nil, lists the only queues that this process works.
	// Channels are not affected: see [ChannelConfig.AppendOnly].
	Work []string

	// MaxAttempts is how many failures make a dead letter. Default: 25.
	MaxAttempts int
	// Backoff is the wait after a failed attempt, counted from 1. Default: [ExponentialBackoff] from 1 s to 1 h.
	Backoff func(attempt int) time.Duration
	// Timeout ends a handler's context. Default: 5 minutes.
	Timeout time.Duration
	// Lease is how long a crashed process keeps its entries. A live one renews it. Default: 15 s.
	Lease time.Duration
	// PollInterval is how often the table is checked for work that no wake-up
	// told of. Default: 1 s. It is never longer than a lease.
	PollInterval time.Duration
	// PollBatch is the most entries that one claim takes. Default: 2,000.
	PollBatch int
	// ShutdownGrace is how long [Outbox.Run] waits for handlers once its context
	// has ended. Theirs end after three quarters of it. Default: 10 s.
	ShutdownGrace time.Duration
	// UniqueRetention is how long a unique key stays taken after its entry ends. Default: 7 days.
	UniqueRetention time.Duration
	// Archive is how long finished entries are kept in the archive table. Default: not at all.
	Archive time.Duration

	// Codec encodes arguments. Default: a JSON array.
	Codec Codec
	// WakeUp tells other processes of new work. Default: LISTEN and NOTIFY on
	// PostgreSQL; elsewhere only outboxes of the same manager hear each other.
	WakeUp WakeUp
	// Logger defaults to slog.Default(). Arguments are never logged.
	Logger *slog.Logger
	// Listeners hear of each entry's life, in order.
	Listeners []listener.EntryListener
	// Middleware wraps each run, its commit included. The first is outermost.
	Middleware []Middleware
	// TxMiddleware wraps each run inside its transaction.
	TxMiddleware []Middleware
	// Propagators carry values from the scheduling context to the handler's.
	Propagators []Propagator
	// ClockOffset is added to the database's clock. It is for tests: see package outboxtest.
	ClockOffset func() time.Duration
}

// QueueConfig holds the settings of one queue.
type QueueConfig struct {
	// Workers defaults to [Config.Workers].
	Workers int
}

// Codec turns a call's arguments, without context and transaction, into bytes
// and back. Schedule refuses a call whose arguments do not come back equal.
type Codec interface {
	Marshal(args []any) ([]byte, error)
	// Unmarshal fills the pointers in args, or fails if data does not fit them.
	Unmarshal(data []byte, args []any) error
}

// complete applies the defaults and checks the result.
func (c Config) complete() (Config, error) {
	var s settings
	setting(&s, "Workers", &c.Workers, 64, 1, maxWorkers)
	setting(&s, "MaxAttempts", &c.MaxAttempts, 25, 1, maxCount)
	setting(&s, "PollBatch", &c.PollBatch, 2000, 1, maxCount)
	setting(&s, "Timeout", &c.Timeout, 5*time.Minute, time.Millisecond, maxDuration)
	setting(&s, "Lease", &c.Lease, 15*time.Second, minLease, 24*time.Hour)
	setting(&s, "PollInterval", &c.PollInterval, time.Second, time.Millisecond, maxDuration)
	setting(&s, "ShutdownGrace", &c.ShutdownGrace, 10*time.Second, time.Millisecond, 24*time.Hour)
	setting(&s, "UniqueRetention", &c.UniqueRetention, 7*24*time.Hour, time.Millisecond, maxDuration)
	setting(&s, "Archive", &c.Archive, 0, time.Millisecond, maxDuration)
	queues := make(map[string]QueueConfig, len(c.Queues))
	for name, q := range c.Queues {
		s.check(checkName("queue", name))
		setting(&s, "Workers of queue "+name, &q.Workers, c.Workers, 1, maxWorkers)
		queues[name] = q
	}
	c.Queues = queues
	for _, name := range c.Work {
		s.check(checkName("queue", name))
	}
	if c.Instance == "" {
		host, _ := os.Hostname() // without one, the process id has to do
		c.Instance = host[:min(len(host), maxInstance-11)] + "-" + strconv.Itoa(os.Getpid())
	}
	s.check(checkText("Instance", c.Instance, maxInstance))
	s.check(checkHooks(c))
	if c.Backoff == nil {
		c.Backoff = ExponentialBackoff(time.Second, time.Hour)
	}
	if c.Codec == nil {
		c.Codec = call.JSON{}
	}
	c.Table, c.Logger = cmp.Or(c.Table, defaultTable), cmp.Or(c.Logger, slog.Default())
	return c, s.err()
}

func checkHooks(c Config) error {
	for _, list := range [][]Middleware{c.Middleware, c.TxMiddleware} {
		for _, m := range list {
			if m == nil {
				return errors.New("a Middleware is nil")
			}
		}
	}
	for _, p := range c.Propagators {
		if p == nil {
			return errors.New("a Propagator is nil")
		}
	}
	return nil
}
