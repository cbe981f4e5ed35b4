package inbox_test

import (
	"context"
	"fmt"
	"log"

	"github.com/jetoutbox/outbox/dialects/sqlitedialect"
	"github.com/jetoutbox/outbox/jetoutbox"
	"github.com/jetoutbox/outbox/jetoutbox/inbox"
	"github.com/jetoutbox/outbox/txctx"
)

func ExampleInbox_Once() {
	ctx := context.Background()
	db, err := sqlitedialect.Open(":memory:")
	if err != nil {
		log.Fatal(err)
	}
	defer db.Close()
	outbox, err := jetoutbox.New(ctx, txctx.NewManager(db, sqlitedialect.New()), jetoutbox.Config{})
	if err != nil {
		log.Fatal(err)
	}
	payments, err := inbox.New(outbox, "payments", nil)
	if err != nil {
		log.Fatal(err)
	}

	credit := func(context.Context) error {
		fmt.Println("credited")
		return nil
	}
	for range 2 {
		ran, err := payments.Once(ctx, "payment-1", credit)
		fmt.Println(ran, err)
	}
	// Output:
	// credited
	// true <nil>
	// false <nil>
}
