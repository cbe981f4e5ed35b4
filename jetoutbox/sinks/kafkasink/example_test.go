package kafkasink_test

import (
	"context"
	"fmt"
	"log"

	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/jetoutbox/outbox/jetoutbox"
	"github.com/jetoutbox/outbox/jetoutbox/sinks/kafkasink"
)

func Example() {
	cluster := kfake.MustCluster(kfake.SeedTopics(1, "orders")) // stands in for your brokers
	defer cluster.Close()

	sink, err := kafkasink.New(kafkasink.Config{Brokers: cluster.ListenAddrs(), Topic: "orders"})
	if err != nil {
		log.Fatal(err)
	}
	defer sink.Close()

	// As a ChannelConfig's Sink, it is called like this for each batch.
	err = sink.Publish(context.Background(), []jetoutbox.Record{
		{ID: "1", Type: "order.placed", PartitionKey: "order-7", Payload: []byte(`{"total":12}`)},
		{ID: "2", Type: "order.paid", PartitionKey: "order-7", Payload: []byte(`{}`)},
	})
	fmt.Println(cluster.PartitionInfo("orders", 0).HighWatermark, "written, error:", err)
	// Output: 2 written, error: <nil>
}
