package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/jetoutbox/outbox/internal/testserver"
)

// fleet is the servers of one run.
type fleet struct {
	config
	log *log.Logger

	mu      sync.Mutex
	started map[testserver.Kind]*testserver.Server
}

func newFleet(cfg config, stderr io.Writer) *fleet {
	return &fleet{
		config:  cfg,
		log:     log.New(stderr, "withservers: ", 0),
		started: map[testserver.Kind]*testserver.Server{},
	}
}

// start provides the servers and returns the variables of those that it started.
func (f *fleet) start(ctx context.Context) (env []string, err error) {
	group, groupCtx := errgroup.WithContext(ctx)
	for _, kind := range f.kinds {
		if kind != testserver.PgBouncer {
			group.Go(func() error { return f.provide(groupCtx, kind, "") })
		}
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	if slices.Contains(f.kinds, testserver.PgBouncer) {
		if err := f.providePgBouncer(ctx); err != nil {
			return nil, err
		}
	}
	for kind, server := range f.started {
		env = append(env, kind.EnvVar()+"="+server.DSN)
	}
	return env, nil
}

func (f *fleet) providePgBouncer(ctx context.Context) error {
	// One from the environment cannot be in front of a PostgreSQL that is new.
	if postgres, ok := f.started[testserver.Postgres]; ok {
		if err := os.Unsetenv(testserver.PgBouncer.EnvVar()); err != nil {
			return err
		}
		return f.provide(ctx, testserver.PgBouncer, postgres.DSN)
	}
	upstream := os.Getenv(testserver.Postgres.EnvVar())
	if upstream == "" {
		return f.skip(testserver.PgBouncer, errors.New("pgbouncer: there is no PostgreSQL to put behind it"))
	}
	return f.provide(ctx, testserver.PgBouncer, upstream)
}

func (f *fleet) provide(ctx context.Context, kind testserver.Kind, upstream string) error {
	version := f.versions[kind]
	if os.Getenv(kind.EnvVar()) != "" && version == "" {
		f.log.Printf("%s: using %s, with that server's own settings", kind, kind.EnvVar())
		return nil
	}
	server, err := testserver.Start(ctx, kind, testserver.Options{
		Durable: f.durable, Version: version, Upstream: upstream, Progress: logWriter{f.log},
	})
	if errors.Is(err, testserver.ErrUnavailable) && version == "" {
		return f.skip(kind, err)
	}
	if err != nil {
		return err
	}
	f.log.Printf("%s: started on %s", kind, server.Addr)
	f.mu.Lock()
	defer f.mu.Unlock()
	f.started[kind] = server
	return nil
}

func (f *fleet) skip(kind testserver.Kind, cause error) error {
	if os.Getenv("JETOUTBOX_TEST_REQUIRE") == "1" {
		return fmt.Errorf("%w (an error, because JETOUTBOX_TEST_REQUIRE=1)", cause)
	}
	f.log.Printf("SKIPPING %v; install it or set %s", cause, kind.EnvVar())
	return nil
}

func (f *fleet) stop() {
	for kind, server := range f.started {
		if err := server.Stop(); err != nil {
			f.log.Printf("%s: %v", kind, err)
		}
	}
}

// logWriter passes lines through the logger, which serialises them.
type logWriter struct{ *log.Logger }

func (w logWriter) Write(line []byte) (int, error) {
	w.Print(string(line))
	return len(line), nil
}
