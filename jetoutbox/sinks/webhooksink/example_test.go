package webhooksink_test

import (
	"context"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/jetoutbox/outbox/jetoutbox"
	"github.com/jetoutbox/outbox/jetoutbox/sinks/webhooksink"
)

func Example() {
	const secret = "whsec_ZXhhbXBsZSBvbmx5LCBub3QgYSBzZWNyZXQ="

	// The receiver checks the signature with any Standard Webhooks library.
	verifier, err := standardwebhooks.NewWebhook(secret)
	if err != nil {
		log.Fatal(err)
	}
	receiver := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil || verifier.Verify(body, r.Header) != nil {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		fmt.Println("verified", r.Header.Get(webhooksink.HeaderType), string(body))
	}))
	defer receiver.Close()

	sink, err := webhooksink.New(webhooksink.Config{URL: receiver.URL, Secret: secret})
	if err != nil {
		log.Fatal(err)
	}
	defer sink.Close()

	// As a ChannelConfig's Sink, it is called like this for each batch.
	err = sink.Publish(context.Background(), []jetoutbox.Record{{ID: "1", Type: "order.paid", Payload: []byte(`{"order":7}`)}})
	if err != nil {
		log.Fatal(err)
	}
	// Output: verified order.paid {"order":7}
}
