//go:build unix

package testproc_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/jetoutbox/outbox/internal/testproc"
)

func TestMain(m *testing.M) {
	testproc.Main(m, testproc.Roles{
		"echo": func(_ context.Context, args []string) error {
			for _, arg := range args {
				testproc.Signal("%s", arg)
			}
			return nil
		},
		"fail": func(context.Context, []string) error { return errors.New("out of luck") },
		"tick": func(ctx context.Context, _ []string) error {
			for ctx.Err() == nil {
				testproc.Signal("tick %d", time.Now().UnixMilli())
				time.Sleep(5 * time.Millisecond)
			}
			testproc.Signal("stopped")
			return nil
		},
	})
}

func TestAwaitReturnsEachLineOnceInAnyOrder(t *testing.T) {
	t.Parallel()
	p := testproc.Start(t, "echo", "got 1", "-flag like", "got 2")
	assert.Equal(t, "like", p.Await("-flag"))
	assert.Equal(t, "1", p.Await("got"))
	assert.Equal(t, "2", p.Await("got"))
	assert.Equal(t, 0, p.Wait())
	assert.Equal(t, []string{"got 1", "-flag like", "got 2"}, p.Lines())
}

func TestFailingAndUnknownRolesExitWithTheReason(t *testing.T) {
	t.Parallel()
	for role, reason := range map[string]string{"fail": "out of luck", "typo": `unknown role "typo"`} {
		p := testproc.Start(t, role)
		assert.Equal(t, 1, p.Wait())
		assert.Contains(t, p.Stderr(), reason)
	}
}

func TestTerminateIsGracefulAndKillIsNot(t *testing.T) {
	t.Parallel()
	terminated, killed := testproc.Start(t, "tick"), testproc.Start(t, "tick")
	terminated.Await("tick")
	killed.Await("tick")
	assert.Equal(t, 0, terminated.Terminate())
	killed.Kill()
	assert.Equal(t, -1, killed.Wait())
	assert.Contains(t, terminated.Lines(), "stopped")
	assert.NotContains(t, killed.Lines(), "stopped")
}

func TestStopFreezesTheChildUntilContinue(t *testing.T) {
	t.Parallel()
	const freeze = 600 * time.Millisecond
	p := testproc.Start(t, "tick")
	p.Await("tick")
	p.Stop()
	stopped := time.Now()
	time.Sleep(freeze)
	p.Continue()
	for {
		var millis int64
		_, err := fmt.Sscan(p.Await("tick"), &millis)
		require.NoError(t, err)
		// The signal is asynchronous, so the first half of the freeze may have ticks.
		if since := time.UnixMilli(millis + 1).Sub(stopped); since > freeze/2 {
			assert.GreaterOrEqual(t, since, freeze)
			return
		}
	}
}

func TestCleanupKillsEvenAFrozenChild(t *testing.T) {
	t.Parallel()
	var p *testproc.Process
	t.Run("owner", func(t *testing.T) {
		p = testproc.Start(t, "tick")
		p.Await("tick")
		p.Stop()
	})
	select {
	case <-p.Exited():
	default:
		t.Fatal("the child outlived its test")
	}
}

func TestChildExitsWhenItsParentIsGone(t *testing.T) {
	t.Parallel()
	binary, err := os.Executable()
	require.NoError(t, err)
	cmd := exec.CommandContext(t.Context(), binary)
	cmd.Env = append(os.Environ(), "JETOUTBOX_TEST_ROLE=tick")
	cmd.Stdin = strings.NewReader("")
	assert.EqualError(t, cmd.Run(), "exit status 3")
}
