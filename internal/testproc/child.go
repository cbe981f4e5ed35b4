//go:build unix

// Package testproc runs the test binary again as a child process, so that a
// test can kill or freeze it.
//
//	func TestMain(m *testing.M) {
//		testproc.Main(m, testproc.Roles{"worker": func(ctx context.Context, args []string) error {
//			testproc.Signal("ready")
//			<-ctx.Done()
//			return nil
//		}})
//	}
//
//	worker := testproc.Start(t, "worker", d.Name, d.DSN)
//	worker.Await("ready")
//	worker.Kill()
package testproc

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"
	"testing"
)

const (
	roleEnv = "JETOUTBOX_TEST_ROLE"
	// The exit code of a child that outlives its parent.
	exitOrphaned = 3
)

// Roles names what a child can do. ctx ends at Process.Terminate, and args are
// those given to Start. An error is printed and makes the exit code 1.
type Roles map[string]func(ctx context.Context, args []string) error

// Main is the body of TestMain: it runs the tests or, in a child, its role.
func Main(m *testing.M, roles Roles) {
	name := os.Getenv(roleEnv)
	if name == "" {
		os.Exit(m.Run())
	}
	if err := play(roles, name); err != nil {
		fmt.Fprintf(os.Stderr, "role %s: %v\n", name, err)
		os.Exit(1)
	}
	os.Exit(0)
}

func play(roles Roles, name string) error {
	role, ok := roles[name]
	if !ok {
		return fmt.Errorf("unknown role %q: pass it to testproc.Main", name)
	}
	// The parent holds stdin open, so its end means that the parent has died.
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin)
		os.Exit(exitOrphaned)
	}()
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	return role(ctx, os.Args[1:])
}

// Signal prints one line, formatted as by fmt.Printf, for the parent's Await.
func Signal(format string, args ...any) {
	fmt.Println(fmt.Sprintf(format, args...))
}
