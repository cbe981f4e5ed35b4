// Package testserver runs throwaway databases and brokers on loopback, for
// tests and benchmarks. It works as root or not, on Unix systems.
//
// A server's programs are the installed ones. Failing that, and where
// micromamba exists, they are installed from conda-forge into the module's
// ignored .tools folder.
package testserver

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

// Kind is a sort of server.
type Kind string

// The servers that Start can run.
const (
	Postgres  Kind = "postgres"
	MySQL     Kind = "mysql"
	MariaDB   Kind = "mariadb"
	Redis     Kind = "redis"
	RabbitMQ  Kind = "rabbitmq"
	PgBouncer Kind = "pgbouncer"
)

// Kinds lists every Kind.
func Kinds() []Kind { return []Kind{Postgres, MySQL, MariaDB, Redis, RabbitMQ, PgBouncer} }

// EnvVar names the variable that gives tests the DSN of such a server.
func (k Kind) EnvVar() string { return "JETOUTBOX_TEST_" + strings.ToUpper(string(k)) }

// ErrUnavailable means that a server's programs are missing and could not be installed.
var ErrUnavailable = errors.New("not available")

// Options configures a server. The zero value is fast and not durable.
type Options struct {
	// Durable syncs each commit to disk. Without it, Kill can lose commits.
	Durable bool
	// Version picks a conda-forge build of PostgreSQL, MySQL or Redis, such as
	// "13" or "8.4", instead of the installed one.
	Version string
	// Args are added to the server's command line.
	Args []string
	// Upstream is the URL of the PostgreSQL server behind PgBouncer.
	Upstream string
	// Progress, if set, is told of slow steps.
	Progress io.Writer
}

const (
	host           = "127.0.0.1"
	maxConnections = "500"
	startTimeout   = 2 * time.Minute
	probeTimeout   = 5 * time.Second
	probeInterval  = 50 * time.Millisecond
)

// Server is a running server. Its methods are not safe for concurrent use.
type Server struct {
	// Addr is the server's host:port.
	Addr string
	// DSN is a URL, or for MySQL and MariaDB the driver's DSN, with full rights.
	DSN string

	kind     Kind
	recipe   recipe
	opts     Options
	program  string // the server's executable
	dir      string
	port     string
	account  *account // nil to run as the current user
	commands []command
	running  []*process
}

// Start runs a new, empty server on a free port and waits until it answers.
// ctx bounds only the start. The caller must call Stop.
func Start(ctx context.Context, kind Kind, opts Options) (*Server, error) {
	r, err := recipeFor(kind)
	if err != nil {
		return nil, err
	}
	s := &Server{kind: kind, recipe: r, opts: opts}
	if err := s.setUp(ctx); err != nil {
		return nil, errors.Join(fmt.Errorf("%s: %w", kind, err), s.Stop())
	}
	return s, nil
}

func (s *Server) setUp(ctx context.Context) (err error) {
	if s.program, err = locate(ctx, s.recipe, s.opts); err != nil {
		return err
	}
	if s.dir, err = os.MkdirTemp("", "jetoutbox-"+string(s.kind)+"-"); err != nil {
		return err
	}
	if s.recipe.refusesRoot && os.Geteuid() == 0 {
		if s.account, err = nobody(); err != nil {
			return err
		}
	}
	if err := s.account.own(s.dir); err != nil {
		return err
	}
	if s.port, err = freePort(ctx); err != nil {
		return err
	}
	s.Addr = net.JoinHostPort(host, s.port)
	if s.commands, err = s.recipe.prepare(ctx, s); err != nil {
		return err
	}
	server := &s.commands[len(s.commands)-1]
	server.args = append(server.args, s.opts.Args...)
	return s.Restart(ctx)
}

// Kill crashes the server and waits until it is gone. Its data stays, for Restart.
func (s *Server) Kill() {
	for _, p := range s.running {
		p.kill()
	}
	s.running = nil
}

// Restart kills the server if it runs, starts it with the same address and
// data, and waits until it answers.
func (s *Server) Restart(ctx context.Context) error {
	s.Kill()
	for _, c := range s.commands {
		p, err := s.spawn(c)
		if err != nil {
			return err
		}
		s.running = append(s.running, p)
	}
	if err := s.awaitReady(ctx); err != nil {
		return fmt.Errorf("%w\n%s", err, s.logTail())
	}
	return nil
}

// Stop kills the server and removes its data. It may be called again.
func (s *Server) Stop() error {
	s.Kill()
	return os.RemoveAll(s.dir)
}

func (s *Server) awaitReady(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	server := s.running[len(s.running)-1]
	for {
		attempt, cancelAttempt := context.WithTimeout(ctx, probeTimeout)
		err := s.recipe.probe(attempt, s)
		cancelAttempt()
		if err == nil {
			return nil
		}
		select {
		case <-time.After(probeInterval):
		case <-server.exited:
			return fmt.Errorf("the server ended while starting (%s)", server.cmd.ProcessState)
		case <-ctx.Done():
			return fmt.Errorf("the server did not answer: %w (last: %w)", ctx.Err(), err)
		}
	}
}

func (s *Server) path(name string) string { return filepath.Join(s.dir, name) }

func (s *Server) writeFile(name, text string) error {
	if err := os.WriteFile(s.path(name), []byte(text), 0o600); err != nil {
		return err
	}
	return s.account.own(s.path(name))
}

func (s *Server) logTail() string {
	const size = 2000
	log, _ := os.ReadFile(s.path(logName)) // without a log, the error stands alone
	return string(log[max(0, len(log)-size):])
}

// freePort picks below the range that the system hands to outgoing
// connections, so that none takes the port before a start or a restart.
func freePort(ctx context.Context) (port string, err error) {
	const first, count, tries = 20000, 12000, 100
	for range tries {
		port = strconv.Itoa(first + rand.IntN(count))
		var l net.Listener
		if l, err = new(net.ListenConfig).Listen(ctx, "tcp", net.JoinHostPort(host, port)); err == nil {
			return port, l.Close()
		}
	}
	return "", fmt.Errorf("find a free port: %w", err)
}
