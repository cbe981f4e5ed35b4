package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net/http"
	"slices"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/redis/go-redis/v9"
	"github.com/spf13/cobra"
	exporter "go.opentelemetry.io/otel/exporters/prometheus"
	"go.opentelemetry.io/otel/sdk/metric"
	"golang.org/x/sync/errgroup"

	"github.com/jetoutbox/outbox/jetoutbox"
	"github.com/jetoutbox/outbox/jetoutbox/configfile"
	"github.com/jetoutbox/outbox/jetoutbox/rediswakeup"
	"github.com/jetoutbox/outbox/jetoutbox/sinks/kafkasink"
	"github.com/jetoutbox/outbox/jetoutbox/sinks/webhooksink"
	"github.com/jetoutbox/outbox/jetoutbox/telemetry"
	"github.com/jetoutbox/outbox/txctx"
)

// relay is a file that has passed every check that needs no connection.
type relay struct {
	file  *configfile.File
	setup *configfile.Setup
	txm   *txctx.Manager
	// publishes are the names of the channels that are enabled.
	publishes []string
}

func (a *app) relayCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "relay",
		Short: "Publish the file's channels to Kafka or webhooks",
		Long: `Publish the channels of the configuration file to Kafka or webhooks, and serve
/metrics and /healthz. Any number of relays can share a database.

On SIGTERM or Ctrl-C it finishes or gives back what it holds, and exits with 0.
It never changes the tables: run migrate first.`,
		Example: "  jetoutbox relay --config outbox.yaml --check\n  jetoutbox relay --config outbox.yaml --listen :9464",
		Args:    noArgs,
	}
	check := cmd.Flags().Bool("check", false, "check the file, its variables and its sinks' settings, and exit without connecting")
	address := cmd.Flags().String("listen", "", "`host:port` of /metrics and /healthz (default: the file's, or 127.0.0.1:9464)")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		r, err := a.newRelay()
		if err != nil {
			return err
		}
		if *check {
			return a.printPlan(r)
		}
		if err := r.run(cmd.Context(), cmp.Or(*address, r.file.Relay.Listen)); !errors.Is(err, context.Canceled) {
			return err
		}
		return nil // a stop during the start is a clean one too
	}
	return cmd
}

func (a *app) newRelay() (*relay, error) {
	switch {
	case a.configPath() == "":
		return nil, usagef("the relay needs a file that names its channels: pass --config, or set %s", configEnv)
	case len(a.tables) > 1:
		return nil, usagef("the relay takes one --table, the main one: give channels theirs in the file")
	}
	f, err := a.settings()
	if err != nil {
		return nil, err
	}
	if len(f.Channels) == 0 {
		return nil, usagef("%s has no channels to publish", a.configPath())
	}
	// The file may be the application's too, whose tasks and migrations are not the relay's.
	f.Config.Work, f.Config.Logger = nil, a.logger(slog.LevelInfo)
	if f.Config.SchemaMode != jetoutbox.SchemaNone {
		f.Config.SchemaMode = jetoutbox.SchemaValidate
	}
	parts := configfile.Parts{Sinks: map[string]configfile.SinkMaker{
		"kafka":   configfile.SinkOf(func(c kafkasink.Config) (*kafkasink.Sink, error) { return kafkasink.New(c) }),
		"webhook": configfile.SinkOf(webhooksink.New),
	}}
	if parts.Redis, err = a.redisWakeUp(f.Redis, f.Config.Logger); err != nil {
		return nil, err
	}
	r := &relay{file: f}
	if r.setup, err = f.Build(parts); err != nil {
		return nil, err
	}
	a.closers = append(a.closers, r.setup)
	for _, name := range slices.Sorted(maps.Keys(r.setup.Channels)) {
		if !r.setup.Channels[name].AppendOnly {
			r.publishes = append(r.publishes, name)
		}
	}
	if r.txm, err = a.manager(f.Database, false); err != nil {
		return nil, err
	}
	return r, r.setup.Check(r.txm.Dialect())
}

func (a *app) redisWakeUp(settings configfile.Redis, log *slog.Logger) (jetoutbox.WakeUp, error) {
	if settings.URL == "" {
		return nil, nil
	}
	options, err := redis.ParseURL(settings.URL)
	if err != nil { // it may quote the password
		return nil, usagef("%s: redis.url: want redis://host:6379/0 or rediss://, with special characters percent-encoded", a.configPath())
	}
	redis.SetLogger(redisLog{log})
	client := redis.NewClient(options)
	a.closers = append(a.closers, client)
	return rediswakeup.New(rediswakeup.Config{Client: client, KeyPrefix: settings.Prefix})
}

// redisLog keeps go-redis's own lines out of the log, where the outbox reports an outage once.
type redisLog struct{ *slog.Logger }

func (l redisLog) Printf(ctx context.Context, format string, args ...any) {
	l.DebugContext(ctx, fmt.Sprintf(format, args...))
}

func (a *app) printPlan(r *relay) error {
	type channelView struct {
		Name      string `json:"name"`
		Table     string `json:"table"`
		Sink      string `json:"sink"`
		Publishes bool   `json:"publishes"`
	}
	var views []channelView
	var t table
	t.add("CHANNEL", "TABLE", "SINK", "PUBLISHES")
	for _, name := range slices.Sorted(maps.Keys(r.file.Channels)) {
		v := channelView{name, r.tableOf(name), r.file.Channels[name].SinkType, slices.Contains(r.publishes, name)}
		views = append(views, v)
		t.add(v.Name, v.Table, v.Sink, v.Publishes)
	}
	if a.json {
		return a.printJSON(map[string]any{"channels": views})
	}
	_, err := fmt.Fprintf(a.out, "%s\n%s is valid.\n", &t, printable(a.configPath()))
	return err
}

func (r *relay) run(ctx context.Context, address string) error {
	listener, err := listen(address)
	if err != nil {
		return err
	}
	defer listener.Close()
	outbox, handler, err := r.open(ctx)
	if err != nil {
		return err
	}
	log := r.setup.Config.Logger
	if len(r.publishes) == 0 {
		log.Warn("publishing is switched off in the file")
	}
	if err := r.warnOfOtherTables(ctx); err != nil {
		log.Warn("could not look for events in other tables", "error", err)
	}
	log.Info("relay started", "listen", listener.Addr().String(), "channels", r.publishes)

	// The endpoints answer until the last batch is settled.
	serving, stopServing := context.WithCancel(context.WithoutCancel(ctx))
	group, working := errgroup.WithContext(ctx)
	defer context.AfterFunc(working, func() { log.Info("relay stopping") })()
	group.Go(func() error { return serve(serving, listener, handler) })
	group.Go(func() error {
		defer stopServing()
		return outbox.Run(working)
	})
	err = group.Wait()
	log.Info("relay stopped")
	return err
}

// warnOfOtherTables finds a channel whose table the file has wrong or leaves out,
// since a relay that polls an empty table looks healthy.
func (r *relay) warnOfOtherTables(ctx context.Context) error {
	// Attaching tables to the relay's own outbox would add them to its metrics.
	all, err := jetoutbox.New(ctx, r.txm, r.file.Config)
	if err == nil {
		err = all.AttachChannelTables(ctx)
	}
	if err != nil {
		return err
	}
	for _, name := range r.publishes {
		entries, err := all.List(ctx, jetoutbox.Filter{Queue: "@" + name, Limit: 1, OmitPayload: true})
		if err != nil {
			return err
		}
		if len(entries) > 0 && entries[0].Table != r.tableOf(name) {
			r.setup.Config.Logger.Warn("a channel has events in a table that this relay does not read: check its table in the file",
				"channel", name, "reads", r.tableOf(name), "found", entries[0].Table)
		}
	}
	return nil
}

func (r *relay) tableOf(channel string) string {
	return cmp.Or(r.file.Channels[channel].Config.Table, r.file.Config.Table, defaultTable)
}

// open returns the outbox, and the handler of its metrics and health.
func (r *relay) open(ctx context.Context) (*jetoutbox.Outbox, http.Handler, error) {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	reader, err := exporter.New(exporter.WithRegisterer(registry), exporter.WithoutScopeInfo())
	if err != nil {
		return nil, nil, err
	}
	instruments, err := telemetry.New(telemetry.Config{MeterProvider: metric.NewMeterProvider(metric.WithReader(reader))})
	if err != nil {
		return nil, nil, err
	}
	if err := connect(ctx, r.txm); err != nil {
		return nil, nil, err
	}
	r.setup.Config = instruments.Instrument(r.setup.Config)
	outbox, err := r.setup.Open(ctx, r.txm)
	if err != nil {
		return nil, nil, withSchemaHint(err)
	}
	if _, err := instruments.Observe(outbox); err != nil {
		return nil, nil, err
	}
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
	mux.Handle("GET /healthz", outbox.HealthHandler(jetoutbox.HealthConfig{PressureThreshold: r.file.Relay.PressureThreshold, RequireRun: true}))
	return outbox, mux, nil
}
