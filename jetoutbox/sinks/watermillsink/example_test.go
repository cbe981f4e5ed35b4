package watermillsink_test

import (
	"context"
	"fmt"
	"log"

	"github.com/ThreeDotsLabs/watermill/pubsub/gochannel"

	"github.com/jetoutbox/outbox/jetoutbox"
	"github.com/jetoutbox/outbox/jetoutbox/sinks/watermillsink"
)

func Example() {
	ctx := context.Background()
	pubsub := gochannel.NewGoChannel(gochannel.Config{}, nil) // stands in for your broker
	defer pubsub.Close()
	messages, err := pubsub.Subscribe(ctx, "orders")
	if err != nil {
		log.Fatal(err)
	}

	sink, err := watermillsink.New(pubsub, watermillsink.Config{Topic: "orders"})
	if err != nil {
		log.Fatal(err)
	}

	// As a ChannelConfig's Sink, it is called like this for each batch.
	if err := sink.Publish(ctx, []jetoutbox.Record{{ID: "1", Type: "order.paid", Payload: []byte(`{"order":7}`)}}); err != nil {
		log.Fatal(err)
	}
	msg := <-messages
	msg.Ack()
	fmt.Println(msg.UUID, msg.Metadata.Get(watermillsink.HeaderType), string(msg.Payload))
	// Output: 1 order.paid {"order":7}
}
