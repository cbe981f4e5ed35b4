package telemetry_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	otelprom "go.opentelemetry.io/otel/exporters/prometheus"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"

	"github.com/jetoutbox/outbox/dialects/sqlitedialect"
	"github.com/jetoutbox/outbox/jetoutbox"
	"github.com/jetoutbox/outbox/jetoutbox/telemetry"
	"github.com/jetoutbox/outbox/txctx"
)

func Example() {
	ctx, mux := context.Background(), http.NewServeMux()
	db, err := sqlitedialect.Open(":memory:")
	if err != nil {
		log.Fatal(err)
	}
	defer db.Close()
	txm := txctx.NewManager(db, sqlitedialect.New())

	registry := prometheus.NewRegistry()
	exporter, err := otelprom.New(otelprom.WithRegisterer(registry), otelprom.WithoutScopeInfo())
	if err != nil {
		log.Fatal(err)
	}
	tel, err := telemetry.New(telemetry.Config{MeterProvider: sdkmetric.NewMeterProvider(sdkmetric.WithReader(exporter))})
	if err != nil {
		log.Fatal(err)
	}
	outbox, err := jetoutbox.New(ctx, txm, tel.Instrument(jetoutbox.Config{}))
	if err != nil {
		log.Fatal(err)
	}
	if _, err := tel.Observe(outbox); err != nil {
		log.Fatal(err)
	}
	mux.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))

	welcome := jetoutbox.MustRegister(outbox, "welcome", func(context.Context) error { return nil })
	if err := txm.Run(ctx, welcome.Schedule); err != nil {
		log.Fatal(err)
	}
	page := httptest.NewRecorder()
	mux.ServeHTTP(page, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	for line := range strings.Lines(page.Body.String()) {
		if strings.HasPrefix(line, "outbox_backlog") || strings.HasPrefix(line, "outbox_enqueue") {
			fmt.Print(line)
		}
	}
	// Output:
	// outbox_backlog{channel="default",kind="task"} 1
	// outbox_enqueue_total{channel="default",event_type="welcome",kind="task"} 1
}
