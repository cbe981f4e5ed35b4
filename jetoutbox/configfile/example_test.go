package configfile_test

import (
	"context"
	"fmt"
	"log"

	"github.com/jetoutbox/outbox/dialects/sqlitedialect"
	"github.com/jetoutbox/outbox/jetoutbox/configfile"
	"github.com/jetoutbox/outbox/jetoutbox/sinks/webhooksink"
	"github.com/jetoutbox/outbox/txctx"
)

func Example() {
	ctx := context.Background()
	db, err := sqlitedialect.Open(":memory:")
	if err != nil {
		log.Fatal(err)
	}
	defer db.Close()
	txm := txctx.NewManager(db, sqlitedialect.New())

	file, err := configfile.Load("testdata/outbox.yaml")
	if err != nil {
		log.Fatal(err)
	}
	setup, err := file.Build(configfile.Parts{Sinks: map[string]configfile.SinkMaker{
		"webhook": configfile.SinkOf(webhooksink.New),
	}})
	if err != nil {
		log.Fatal(err)
	}
	defer setup.Close()
	outbox, err := setup.Open(ctx, txm)
	if err != nil {
		log.Fatal(err)
	}
	partners, _ := outbox.Channel("partners")

	fmt.Println(partners.Queue(), setup.Channels["partners"].BatchSize)
	// Output: @partners 50
}
