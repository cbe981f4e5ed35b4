package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/jetoutbox/outbox/internal/fixture"
	"github.com/jetoutbox/outbox/internal/testdb"
	"github.com/jetoutbox/outbox/jetoutbox"
)

// asCommand makes the test binary the command, with its own signals, streams and exit code.
const asCommand = "JETOUTBOX_TEST_AS_COMMAND"

func TestMain(m *testing.M) {
	if os.Getenv(asCommand) != "" {
		main()
	}
	m.Run()
}

// shell runs the command in a directory and an environment of its own.
type shell struct {
	t     *testing.T
	dir   string
	env   []string
	stdin *os.File
}

func newShell(t *testing.T, env ...string) *shell {
	inherited := slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "JETOUTBOX_") })
	return &shell{t: t, dir: t.TempDir(), env: slices.Concat(inherited, env, []string{asCommand + "=1", "GORACE=atexit_sleep_ms=0"})}
}

func shellOn(t *testing.T, d *testdb.Database, env ...string) *shell {
	return newShell(t, append(env, databaseEnv+"="+d.DSN)...)
}

func (s *shell) write(name, text string) {
	require.NoError(s.t, os.WriteFile(filepath.Join(s.dir, name), []byte(text), 0o600))
}

// stream is output that a test can read while it grows.
type stream struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (s *stream) Write(b []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.text.Write(b)
}

func (s *stream) String() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.text.String()
}

type process struct {
	t              *testing.T
	cmd            *exec.Cmd
	stdout, stderr stream
}

func (s *shell) start(args ...string) *process {
	s.t.Helper()
	binary, err := os.Executable()
	require.NoError(s.t, err)
	ctx, cancel := context.WithTimeout(s.t.Context(), 2*fixture.Patience)
	p := &process{t: s.t, cmd: exec.CommandContext(ctx, binary, args...)}
	p.cmd.Dir, p.cmd.Env, p.cmd.Stdout, p.cmd.Stderr = s.dir, s.env, &p.stdout, &p.stderr
	if s.stdin != nil {
		p.cmd.Stdin = s.stdin
	}
	require.NoError(s.t, p.cmd.Start())
	s.t.Cleanup(func() {
		if cancel(); p.cmd.ProcessState == nil {
			_ = p.cmd.Wait() // it was killed
			s.t.Logf("%v was still running:\n%s", args, &p.stderr)
		}
	})
	return p
}

// await returns the last group of the first match in the process's output.
func (p *process) await(pattern string) string {
	p.t.Helper()
	var match []string
	require.Eventually(p.t, func() bool {
		match = regexp.MustCompile(pattern).FindStringSubmatch(p.stdout.String() + p.stderr.String())
		return match != nil
	}, fixture.Patience, 5*time.Millisecond, "no %s in the output", pattern)
	return match[len(match)-1]
}

func (p *process) exits(code int) *process {
	p.t.Helper()
	_ = p.cmd.Wait() // the code tells
	require.Equal(p.t, code, p.cmd.ProcessState.ExitCode(), "%v\n%s%s", p.cmd.Args[1:], &p.stdout, &p.stderr)
	require.NotContains(p.t, p.stderr.String(), "DATA RACE")
	return p
}

func (p *process) signal(s os.Signal) *process {
	require.NoError(p.t, p.cmd.Process.Signal(s))
	return p
}

// ok returns what a command that succeeds prints.
func (s *shell) ok(args ...string) string {
	s.t.Helper()
	return s.start(args...).exits(0).stdout.String()
}

// fails returns the complaint of a command that exits with code.
func (s *shell) fails(code int, args ...string) string {
	s.t.Helper()
	return s.start(args...).exits(code).stderr.String()
}

func decoded[T any](s *shell, args ...string) (value T) {
	s.t.Helper()
	require.NoError(s.t, json.Unmarshal([]byte(s.ok(append(args, "--json")...)), &value))
	return value
}

// troubled is an application whose task fails for good with its argument, unless that is empty.
type troubled struct {
	*fixture.App
	task *jetoutbox.Task[func(context.Context, string) error]
}

func newTroubled(t *testing.T, d *testdb.Database) troubled {
	app := fixture.New(t, d, jetoutbox.Config{})
	return troubled{app, jetoutbox.MustRegister(app.Outbox, "mail", func(_ context.Context, fault string) error {
		if fault == "" {
			return nil
		}
		return jetoutbox.Permanent(errors.New(fault))
	})}
}

func (a troubled) schedule(n int, fault string, opts ...jetoutbox.CallOption) {
	a.Commit(func(ctx context.Context) (err error) {
		for range n {
			err = errors.Join(err, a.task.With(opts...).Schedule(ctx, fault))
		}
		return err
	})
}

func (a troubled) count(state jetoutbox.State) int {
	n, err := a.Count(a.T.Context(), jetoutbox.Filter{State: state})
	require.NoError(a.T, err)
	return int(n)
}
