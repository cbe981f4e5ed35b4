// Shop is a small application that uses the outbox, on any of its databases.
//
//	go run ./examples/shop                                  # a tour, on SQLite
//	go run ./examples/shop -db postgres://localhost/shop    # or mysql://root@localhost/shop
//
// The other modes are for trying to break it. Start some workers, place
// orders, kill a worker on the way, and check the books:
//
//	go run ./examples/shop -mode work
//	go run ./examples/shop -mode place -orders 10000
//	go run ./examples/shop -mode audit
package main

import (
	"context"
	"database/sql"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/jetoutbox/outbox/dialects"
	"github.com/jetoutbox/outbox/dialects/mysqldialect"
	"github.com/jetoutbox/outbox/dialects/pgdialect"
	"github.com/jetoutbox/outbox/dialects/sqlitedialect"
	"github.com/jetoutbox/outbox/examples/shop/repository"
	"github.com/jetoutbox/outbox/jetoutbox"
	"github.com/jetoutbox/outbox/txctx"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, os.Args[1:], os.Stdout, jetoutbox.Config{})
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "shop:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, args []string, out io.Writer, cfg jetoutbox.Config) error {
	flags := flag.NewFlagSet("shop", flag.ExitOnError)
	dsn := flags.String("db", "shop.db", "a SQLite file, or a postgres:// or mysql:// `URL`")
	mode := flags.String("mode", "tour", "tour, work, place or audit")
	orders := flags.Int("orders", 10000, "how many orders to place; every tenth rolls back")
	if err := flags.Parse(args); err != nil {
		return err
	}

	open, dialect, repo := backend(*dsn)
	db, err := open(*dsn)
	if err != nil {
		return err
	}
	defer db.Close()
	if *mode == "tour" {
		cfg = narrated(cfg, out)
	}
	shop, err := newShop(ctx, txctx.NewManager(db, dialect), repo, cfg)
	if err != nil {
		return err
	}

	switch *mode {
	case "tour":
		return shop.tour(ctx, out)
	case "work":
		return shop.outbox.Run(ctx)
	case "place":
		return shop.placeMany(ctx, out, *orders)
	case "audit":
		return shop.audit(ctx, out)
	}
	return fmt.Errorf("unknown mode %q: use tour, work, place or audit", *mode)
}

// backend picks all that depends on the database.
func backend(dsn string) (open func(string) (*sql.DB, error), _ dialects.Dialect, _ repository.Repository) {
	switch scheme, _, _ := strings.Cut(dsn, "://"); {
	case scheme == "postgres" || scheme == "postgresql":
		return pgdialect.Open, pgdialect.New(), repository.Postgres{}
	case scheme == "mysql" || scheme == "mariadb" || strings.Contains(dsn, "@tcp("):
		return mysqldialect.Open, mysqldialect.New(), repository.MySQL{}
	}
	return sqlitedialect.Open, sqlitedialect.New(), repository.SQLite{}
}
