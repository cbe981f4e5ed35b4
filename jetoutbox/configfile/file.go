package configfile

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"os"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jetoutbox/outbox/jetoutbox"
)

// File is a checked configuration file. A program may change it before [File.Build].
type File struct {
	// Enabled is the switch. When it is off, this process runs no tasks and
	// publishes nothing, but still schedules and appends.
	Enabled bool
	// Database is the URL of the database, if the file gives one.
	Database string
	// Config holds the outbox's settings. Add a Logger, Middleware and the like to it.
	Config   jetoutbox.Config
	Channels map[string]*Channel
	// WakeUp is auto, memory, postgres or redis.
	WakeUp string
	Redis  Redis
	Relay  Relay

	source   *source
	wakeUpAt place
}

// Redis says where to send wake-ups. The program connects: see [Parts.Redis].
type Redis struct {
	URL string
	// Prefix begins the name of every key and topic.
	Prefix string
}

// Relay holds the settings of the relay command.
type Relay struct {
	// Listen is the host:port of /metrics and /healthz. Default: 127.0.0.1:9464.
	Listen string
	// PressureThreshold is the share of a channel's buffer above which its health is degraded.
	PressureThreshold float64
}

// Load reads a file, with the variables of the environment.
func Load(path string) (*File, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("reading the configuration: %w", err)
	}
	return Parse(path, data, os.LookupEnv)
}

// Parse is [Load] for data from elsewhere. Errors call it name. lookup gives the
// variables; those of a sink are read only when [File.Build] makes that sink.
func Parse(name string, data []byte, lookup func(name string) (string, bool)) (*File, error) {
	if lookup == nil {
		lookup = func(string) (string, bool) { return "", false }
	}
	src := &source{name: name, lookup: lookup}
	root, err := src.parse(data)
	if err != nil {
		return nil, err
	}
	doc := document{Enabled: true, Relay: Relay{Listen: defaultListen}}
	d := &decoder{source: src, check: doc.check}
	top := place{node: root}
	if root != nil {
		top.line = root.Line
	}
	// As in Compose files, a key that begins with x- is a home for anchors.
	pairs := slices.DeleteFunc(d.pairs(top, fold), func(p pair) bool { return strings.HasPrefix(p.key, "x-") })
	d.fill(reflect.ValueOf(&doc).Elem(), pairs)

	f := &File{
		Enabled: doc.Enabled, Database: doc.Database, Config: doc.Config, WakeUp: cmp.Or(doc.Wakeup, wakeAuto),
		Redis: doc.Redis, Relay: doc.Relay, source: src,
	}
	f.Relay.Listen = cmp.Or(f.Relay.Listen, defaultListen)
	if i := slices.IndexFunc(pairs, func(p pair) bool { return fold(p.key) == "wakeup" }); i >= 0 {
		f.wakeUpAt = pairs[i].place
	}
	wait := d.backoff(doc.Backoff, backoff{})
	f.Config.Backoff, f.Channels = wait.function(), d.channels(doc.ChannelDefaults, doc.Channels, wait)
	if err := d.err(); err != nil {
		return nil, err
	}
	return f, nil
}

const (
	defaultListen = "127.0.0.1:9464"

	wakeAuto     = "auto"
	wakeMemory   = "memory"
	wakePostgres = "postgres"
	wakeRedis    = "redis"
)

// document is the top of the file. Each plain field of the Config is a key.
type document struct {
	jetoutbox.Config
	Enabled                            bool
	Database, Wakeup                   string
	Redis                              Redis
	Relay                              Relay
	Backoff, ChannelDefaults, Channels place
}

func (doc *document) check() error {
	if !slices.Contains([]string{"", wakeAuto, wakeMemory, wakePostgres, wakeRedis}, doc.Wakeup) {
		return errors.New("want auto, memory, postgres or redis")
	}
	if doc.Relay.PressureThreshold < 0 || doc.Relay.PressureThreshold > 1 {
		return errors.New("want a share between 0 and 1")
	}
	_, port, _ := net.SplitHostPort(cmp.Or(doc.Relay.Listen, defaultListen)) // an error leaves no port
	if _, err := strconv.ParseUint(port, 10, 16); err != nil {
		return errors.New("want host:port, such as " + defaultListen)
	}
	return doc.Check()
}

type backoff struct{ First, Limit time.Duration }

// backoff reads a backoff over the one that it inherits.
func (d *decoder) backoff(at place, b backoff) backoff {
	d.check = func() error {
		if b.First < 0 || b.Limit < 0 {
			return errors.New("it cannot be negative")
		}
		return nil
	}
	d.decode(reflect.ValueOf(&b).Elem(), at, "")
	if first, limit := b.span(); first > limit {
		d.fail(at, fmt.Errorf("first is %v, which is over the limit of %v", first, limit))
		return backoff{}
	}
	return b
}

func (b backoff) span() (first, limit time.Duration) {
	return cmp.Or(b.First, time.Second), cmp.Or(b.Limit, time.Hour)
}

// function is nil, for the outbox's default, unless the file sets something.
func (b backoff) function() func(int) time.Duration {
	if b == (backoff{}) {
		return nil
	}
	return jetoutbox.ExponentialBackoff(b.span())
}
