//go:build unix

package testproc

import (
	"bytes"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// patience bounds every wait, so that a hang names its cause.
const patience = time.Minute

// Process is a running child. Its methods fail the test, so call them from the
// test's own goroutine.
type Process struct {
	t       testing.TB
	role    string
	cmd     *exec.Cmd
	stdout  *output
	stderr  *output
	awaited map[int]bool // the lines that Await has returned
	exited  chan struct{}
}

// Start runs role in a child, which inherits the environment. When the test
// ends the child is killed; a data race in it fails the test.
func Start(t testing.TB, role string, args ...string) *Process {
	t.Helper()
	require.Empty(t, os.Getenv(roleEnv), "a child is running tests: call testproc.Main from TestMain")
	binary, err := os.Executable()
	require.NoError(t, err)
	p := &Process{
		t: t, role: role, cmd: exec.Command(binary, args...),
		stdout: newOutput(), stderr: newOutput(), awaited: map[int]bool{}, exited: make(chan struct{}),
	}
	// The race detector otherwise sleeps for a second at exit.
	p.cmd.Env = append(os.Environ(), roleEnv+"="+role, "GORACE=atexit_sleep_ms=0 "+os.Getenv("GORACE"))
	p.cmd.Stdout, p.cmd.Stderr = p.stdout, p.stderr
	_, err = p.cmd.StdinPipe()
	require.NoError(t, err)
	require.NoError(t, p.cmd.Start())
	go func() {
		_ = p.cmd.Wait() // Wait reports the exit code
		close(p.exited)
	}()
	t.Cleanup(p.cleanup)
	return p
}

func (p *Process) cleanup() {
	p.Kill()
	if strings.Contains(p.Stderr(), "WARNING: DATA RACE") {
		p.t.Errorf("child %s had a data race", p.role)
	}
	if p.t.Failed() {
		p.t.Logf("child %s\nstdout:\n%s\nstderr:\n%s", p.role, p.stdout, p.stderr)
	}
}

// Await waits for a line of the child's stdout that begins with prefix, and
// returns the rest of it, trimmed. Each line is returned once. Other lines are
// kept for later calls.
func (p *Process) Await(prefix string) string {
	p.t.Helper()
	timeout := time.After(patience)
	for {
		exited := p.hasExited()
		for i, line := range p.Lines() {
			if rest, ok := strings.CutPrefix(line, prefix); ok && !p.awaited[i] {
				p.awaited[i] = true
				return strings.TrimSpace(rest)
			}
		}
		if exited {
			p.t.Fatalf("child %s ended (%s) without printing %q", p.role, p.cmd.ProcessState, prefix)
		}
		select {
		case <-p.stdout.grew:
		case <-p.exited:
		case <-timeout:
			p.t.Fatalf("child %s did not print %q within %s", p.role, prefix, patience)
		}
	}
}

// Lines returns every whole line of the child's stdout so far.
func (p *Process) Lines() []string {
	lines := strings.Split(p.stdout.String(), "\n")
	return slices.Clip(lines[:len(lines)-1])
}

// Stderr returns the child's stderr so far.
func (p *Process) Stderr() string { return p.stderr.String() }

// Exited is closed once the child has ended and all its output is read.
func (p *Process) Exited() <-chan struct{} { return p.exited }

// Wait waits for the child to end and returns its exit code, or -1 if a signal ended it.
func (p *Process) Wait() int {
	p.t.Helper()
	select {
	case <-p.exited:
	case <-time.After(patience):
		p.t.Fatalf("child %s did not end within %s", p.role, patience)
	}
	return p.cmd.ProcessState.ExitCode()
}

// Kill sends SIGKILL and waits for the child to end.
func (p *Process) Kill() {
	p.t.Helper()
	_ = p.cmd.Process.Kill() // it may have ended already
	p.Wait()
}

// Terminate sends SIGTERM, which ends the role's context, and returns the exit code.
func (p *Process) Terminate() int {
	p.t.Helper()
	p.signal(syscall.SIGTERM)
	return p.Wait()
}

// Stop freezes the child with SIGSTOP.
func (p *Process) Stop() {
	p.t.Helper()
	p.signal(syscall.SIGSTOP)
}

// Continue resumes a frozen child with SIGCONT.
func (p *Process) Continue() {
	p.t.Helper()
	p.signal(syscall.SIGCONT)
}

func (p *Process) signal(s syscall.Signal) {
	p.t.Helper()
	require.NoError(p.t, p.cmd.Process.Signal(s), "signal child %s", p.role)
}

func (p *Process) hasExited() bool {
	select {
	case <-p.exited:
		return true
	default:
		return false
	}
}

// output collects a stream without ever blocking the child.
type output struct {
	mu   sync.Mutex
	text bytes.Buffer
	grew chan struct{}
}

func newOutput() *output { return &output{grew: make(chan struct{}, 1)} }

func (o *output) Write(b []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	select {
	case o.grew <- struct{}{}:
	default:
	}
	return o.text.Write(b)
}

func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.String()
}
