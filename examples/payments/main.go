// Command payments is an HTTP service with two channels: payments go to Kafka,
// and webhooks to a merchant. It shows that a failing channel leaves the other
// alone. The broker, the merchant and the SQLite database live in the process.
//
//	go run ./examples/payments                        # a short tour
//	go run ./examples/payments -listen 127.0.0.1:8080 # then, in another terminal:
//	curl -X POST 127.0.0.1:8080/merchant/down
//	curl -d '{"account": "acct-1", "cents": 100}' 127.0.0.1:8080/payments
//	curl 127.0.0.1:8080/health
//	curl -X POST 127.0.0.1:8080/merchant/up
package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/signal"
	"syscall"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"github.com/twmb/franz-go/pkg/kfake"
	"golang.org/x/sync/errgroup"

	"github.com/jetoutbox/outbox/dialects/sqlitedialect"
	"github.com/jetoutbox/outbox/jetoutbox/sinks/kafkasink"
	"github.com/jetoutbox/outbox/jetoutbox/sinks/webhooksink"
)

const topic = "payments"

func main() {
	listen := flag.String("listen", "", "serve on this `address` until interrupted, instead of giving the tour")
	flag.Parse()
	visit := tour
	if *listen != "" {
		visit = watch
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, cmp.Or(*listen, "127.0.0.1:0"), os.Stdout, visit)
	stop()
	if err != nil {
		log.Fatal(err)
	}
}

// site is the running service, as a visitor sees it.
type site struct {
	url string
	// received has a line for each delivery to the ledger or the merchant.
	received <-chan string
	out      io.Writer
}

// run serves on addr until visit returns.
func run(ctx context.Context, addr string, out io.Writer, visit func(context.Context, site) error) error {
	received := make(chan string, 100)
	cluster, err := kfake.NewCluster(kfake.SeedTopics(3, topic))
	if err != nil {
		return err
	}
	defer cluster.Close()
	toLedger, err := kafkasink.New(kafkasink.Config{Brokers: cluster.ListenAddrs(), Topic: topic})
	if err != nil {
		return err
	}
	defer toLedger.Close()

	secret := "whsec_" + base64.StdEncoding.EncodeToString([]byte(rand.Text()))
	shop := &merchant{received: received}
	if shop.verifier, err = standardwebhooks.NewWebhook(secret); err != nil {
		return err
	}
	endpoint := httptest.NewServer(shop)
	defer endpoint.Close()
	toMerchant, err := webhooksink.New(webhooksink.Config{URL: endpoint.URL, Secret: secret})
	if err != nil {
		return err
	}
	defer toMerchant.Close()

	db, err := sqlitedialect.Open(":memory:")
	if err != nil {
		return err
	}
	defer db.Close()
	svc, err := newService(ctx, db, toLedger, toMerchant)
	if err != nil {
		return err
	}
	mux := svc.routes()
	mux.HandleFunc("POST /merchant/{state}", shop.toggle)
	socket, err := net.Listen("tcp", addr)
	if err != nil {
		return err
	}
	server := &http.Server{Handler: mux, ReadTimeout: 10 * time.Second}

	ctx, stop := context.WithCancel(ctx)
	defer stop()
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return svc.outbox.Run(ctx) })
	group.Go(func() error { return readLedger(ctx, cluster.ListenAddrs(), received) })
	group.Go(func() error {
		if err := server.Serve(socket); !errors.Is(err, http.ErrServerClosed) {
			return err
		}
		return nil
	})
	group.Go(func() error {
		defer stop()
		err := visit(ctx, site{"http://" + socket.Addr().String(), received, out})
		return errors.Join(err, server.Shutdown(context.WithoutCancel(ctx)))
	})
	return group.Wait()
}

// watch prints deliveries until ctx ends.
func watch(ctx context.Context, s site) error {
	fmt.Fprintln(s.out, "serving on", s.url)
	for {
		select {
		case line := <-s.received:
			fmt.Fprintln(s.out, line)
		case <-ctx.Done():
			return nil
		}
	}
}
