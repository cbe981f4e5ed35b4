package rediswakeup_test

import (
	"log"

	"github.com/redis/go-redis/v9"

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
