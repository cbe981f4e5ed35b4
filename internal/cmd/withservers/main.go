// Withservers runs a command with test servers, and stops them when it ends.
//
//	withservers [-durable] [-only postgres,mysql] [-version postgres=13] -- COMMAND [ARG...]
//
// A server whose JETOUTBOX_TEST_* variable is set is used as it is. The others
// are started on loopback, and the command gets their variables. A server that
// is not available is reported and left out, or with JETOUTBOX_TEST_REQUIRE=1
// is an error. The exit code is the command's.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/jetoutbox/outbox/internal/testserver"
)

const (
	exitUsage = 2
	// stopGrace is how long an interrupted command has before it is killed.
	stopGrace = 10 * time.Second
)

type config struct {
	durable  bool
	kinds    []testserver.Kind
	versions map[testserver.Kind]string
	command  []string
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	code := run(ctx, os.Args[1:], os.Stdout, os.Stderr)
	stop()
	os.Exit(code)
}

func run(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	cfg, err := parse(args, stderr)
	if err != nil {
		return exitUsage
	}
	servers := newFleet(cfg, stderr)
	defer servers.stop()
	env, err := servers.start(ctx)
	if err != nil {
		fmt.Fprintln(stderr, "withservers:", err)
		return 1
	}

	cmd := exec.CommandContext(ctx, cfg.command[0], cfg.command[1:]...)
	cmd.Env = append(os.Environ(), env...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, stdout, stderr
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) }
	cmd.WaitDelay = stopGrace
	err = cmd.Run()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.Exited() {
		return exit.ExitCode()
	}
	if err != nil {
		fmt.Fprintln(stderr, "withservers:", err)
		return 1
	}
	return 0
}

// parse prints what is wrong with args, as package flag does.
func parse(args []string, stderr io.Writer) (config, error) {
	cfg := config{kinds: defaultKinds(), versions: map[testserver.Kind]string{}}
	flags := flag.NewFlagSet("withservers", flag.ContinueOnError)
	flags.SetOutput(stderr)
	flags.BoolVar(&cfg.durable, "durable", false, "sync each commit to disk, as in production")
	flags.Func("only", fmt.Sprintf("comma-separated `servers` to provide, of %v", testserver.Kinds()), func(list string) error {
		cfg.kinds = nil
		for _, name := range splitList(list) {
			if name == "sqlite" { // needs no server
				continue
			}
			if err := checkKind(name); err != nil {
				return err
			}
			cfg.kinds = append(cfg.kinds, testserver.Kind(name))
		}
		return nil
	})
	flags.Func("version", "conda-forge builds to start, as `postgres=13,mysql=8.4`", func(list string) error {
		for _, pair := range splitList(list) {
			name, version, _ := strings.Cut(pair, "=")
			if err := checkKind(name); err != nil || version == "" {
				return fmt.Errorf("%q is not like postgres=13", pair)
			}
			cfg.versions[testserver.Kind(name)] = version
		}
		return nil
	})
	if err := flags.Parse(args); err != nil {
		return cfg, err
	}
	if cfg.command = flags.Args(); len(cfg.command) == 0 {
		fmt.Fprintln(stderr, "usage: withservers [flags] -- COMMAND [ARG...]")
		flags.PrintDefaults()
		return cfg, errors.New("no command")
	}
	return cfg, nil
}

// defaultKinds is every server but the databases that JETOUTBOX_TEST_ONLY leaves out.
func defaultKinds() []testserver.Kind {
	only := splitList(os.Getenv("JETOUTBOX_TEST_ONLY"))
	return slices.DeleteFunc(testserver.Kinds(), func(kind testserver.Kind) bool {
		if len(only) == 0 || kind == testserver.Redis || kind == testserver.RabbitMQ {
			return false
		}
		if kind == testserver.PgBouncer {
			kind = testserver.Postgres
		}
		return !slices.Contains(only, string(kind))
	})
}

func checkKind(name string) error {
	if !slices.Contains(testserver.Kinds(), testserver.Kind(name)) {
		return fmt.Errorf("unknown server %q", name)
	}
	return nil
}

func splitList(list string) []string {
	return strings.Fields(strings.ReplaceAll(list, ",", " "))
}
