package amqpsink_test

import (
	"context"
	"log"
	"os"

	"github.com/jetoutbox/outbox/jetoutbox"
	"github.com/jetoutbox/outbox/jetoutbox/sinks/amqpsink"
)

func Example() {
	sink, err := amqpsink.New(amqpsink.Config{URL: os.Getenv("AMQP_URL"), RoutingKey: "orders"})
	if err != nil {
		log.Fatal(err)
	}
	defer sink.Close()

	// As a ChannelConfig's Sink, it is called like this for each batch.
	err = sink.Publish(context.Background(), []jetoutbox.Record{{ID: "1", Type: "order.paid", Payload: []byte(`{"order":7}`)}})
	if err != nil {
		log.Print(err) // such as that there is no queue named orders
	}
}
