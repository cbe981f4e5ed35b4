package jetoutbox_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"time"

	"github.com/jetoutbox/outbox/jetoutbox"
	"github.com/jetoutbox/outbox/jetoutbox/propagate"
	"github.com/jetoutbox/outbox/jetoutbox/uow"
	"github.com/jetoutbox/outbox/listener"
)

func Example_entryListeners() {
	cfg := jetoutbox.Config{MaxAttempts: 2}
	cfg.Listeners = append(cfg.Listeners, listener.EntryListener{
		Scheduled: func(_ context.Context, e jetoutbox.Entry) { fmt.Println(e.Name, "scheduled") },
		Failed:    func(_ context.Context, e jetoutbox.Entry, err error) { fmt.Println(e.Name, "failed:", err) },
		Dead:      func(_ context.Context, e jetoutbox.Entry, err error) { fmt.Println(e.Name, "is dead:", err) },
	})

	d := newDemo(cfg)
	defer d.close()
	d.commit(jetoutbox.MustRegister(d.outbox, "charge", func(context.Context) error { return errors.New("declined") }).Schedule)
	d.drain()
	d.drainAfter(time.Minute)
	// Output:
	// charge scheduled
	// charge failed: declined
	// charge is dead: declined
}

func ExampleMiddleware() {
	announce := func(where string) jetoutbox.Middleware {
		return func(ctx context.Context, run *jetoutbox.Run, next func(context.Context) error) error {
			fmt.Println(run.Name, "begins", where)
			err := next(ctx)
			fmt.Println(run.Name, "ends", where)
			return err
		}
	}
	cfg := jetoutbox.Config{
		Middleware:   []jetoutbox.Middleware{announce("outside the transaction")},
		TxMiddleware: []jetoutbox.Middleware{announce("inside it")},
	}

	d := newDemo(cfg)
	defer d.close()
	d.commit(jetoutbox.MustRegister(d.outbox, "ping", func(context.Context) error { return nil }).Schedule)
	d.drain()
	// Output:
	// ping begins outside the transaction
	// ping begins inside it
	// ping ends inside it
	// ping ends outside the transaction
}

func ExamplePropagator() {
	out := slog.NewTextHandler(os.Stdout, &slog.HandlerOptions{ReplaceAttr: func(_ []string, a slog.Attr) slog.Attr {
		if a.Key == slog.TimeKey {
			return slog.Attr{}
		}
		return a
	}})

	tenant := propagate.NewKey[string]("tenant")
	logger := slog.New(propagate.LogHandler(out))
	cfg := jetoutbox.Config{Propagators: []jetoutbox.Propagator{tenant, propagate.LogAttrs()}}

	d := newDemo(cfg)
	defer d.close()
	export := jetoutbox.MustRegister(d.outbox, "export", func(ctx context.Context) error {
		name, _ := tenant.From(ctx)
		logger.InfoContext(ctx, "exporting", "tenant", name)
		return nil
	})
	d.commit(func(ctx context.Context) error {
		ctx = tenant.With(ctx, "north")
		ctx = propagate.WithLogAttrs(ctx, slog.Int("request", 17))
		return export.Schedule(ctx)
	})
	d.drain()
	// Output: level=INFO msg=exporting tenant=north request=17
}

func Example_unitOfWork() {
	type Changes struct{ Pages []string }
	unit := uow.Middleware(uow.Funcs[*Changes]{
		Create: func(context.Context, *jetoutbox.Run) (*Changes, error) { return &Changes{}, nil },
		Commit: func(_ context.Context, _ *jetoutbox.Run, c *Changes) error {
			fmt.Println("saving", c.Pages)
			return nil
		},
		Rollback: func(_ context.Context, run *jetoutbox.Run, c *Changes) error {
			fmt.Println("dropping", c.Pages, "of attempt", run.Entries[0].Attempt)
			return nil
		},
	})
	cfg := jetoutbox.Config{TxMiddleware: []jetoutbox.Middleware{unit}}

	d := newDemo(cfg)
	defer d.close()
	edit := jetoutbox.MustRegister(d.outbox, "edit", func(ctx context.Context) error {
		changes, err := uow.From[*Changes](ctx)
		if err != nil {
			return err
		}
		changes.Pages = append(changes.Pages, "home")
		if entry, _ := jetoutbox.EntryFrom(ctx); entry.Attempt == 1 {
			return errors.New("not yet")
		}
		return nil
	})
	d.commit(edit.Schedule)
	d.drain()
	d.drainAfter(time.Minute)
	// Output:
	// dropping [home] of attempt 1
	// saving [home]
}
