package rediswakeup_test

import (
	"fmt"
	"log"

	"github.com/redis/go-redis/v9"

	"github.com/jetoutbox/outbox/dialects/mysqldialect"
	"github.com/jetoutbox/outbox/jetoutbox"
	"github.com/jetoutbox/outbox/jetoutbox/rediswakeup"
)

func ExampleNew() {
	var cfg jetoutbox.Config

	client := redis.NewClient(&redis.Options{Addr: "localhost:6379"})
	defer client.Close() // after Run has returned
	wakeUp, err := rediswakeup.New(rediswakeup.Config{Client: client, KeyPrefix: "shop:"})
	if err != nil {
		log.Fatal(err)
	}
	cfg.WakeUp = wakeUp
}

func ExampleSelect() {
	for _, mode := range []rediswakeup.Mode{"auto", "redis"} {
		wakeUp, err := rediswakeup.Select(mode, mysqldialect.New(), rediswakeup.Config{})
		fmt.Println(mode, wakeUp, err)
	}
	// Output:
	// auto <nil> <nil>
	// redis <nil> rediswakeup: Redis wake-ups need Config.Client
}
