package chaos

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// Each case builds these tests again with one line of the outbox replaced. The
// short run only makes sure that the line is still there.
func TestTheCheckerCatchesABrokenOutbox(t *testing.T) {
	for name, c := range map[string]struct{ file, sound, broken, want string }{
		"a completion that is not fenced": {
			file:  "../store/complete.go",
			sound: "Where: s.held(), Expect: query.Int(query.Arg(2))}", broken: "Where: query.In(e.ID, 0)}",
			want: twice,
		},
		"a claim that skips the check of a key's front": {
			file:  "../engine/claim.go",
			sound: `case row.OrderKey != "":`, broken: "case false:",
			want: disorder,
		},
	} {
		t.Run(name, func(t *testing.T) {
			path, err := filepath.Abs(c.file)
			require.NoError(t, err)
			source, err := os.ReadFile(path)
			require.NoError(t, err)
			require.Equal(t, 1, strings.Count(string(source), c.sound), "%s has changed: choose another line to break", c.file)
			if !*long {
				return
			}

			dir := t.TempDir()
			patched, overlay := filepath.Join(dir, "patched.go"), filepath.Join(dir, "overlay.json")
			replace, err := json.Marshal(map[string]map[string]string{"Replace": {path: patched}})
			require.NoError(t, err)
			require.NoError(t, os.WriteFile(overlay, replace, 0o600))
			require.NoError(t, os.WriteFile(patched, []byte(strings.Replace(string(source), c.sound, c.broken, 1)), 0o600))

			output, err := exec.CommandContext(t.Context(), "go", "test", "-overlay", overlay, "-vet=off", "-count=1",
				"-run", "^TestPromisesHoldUnderFaults$", ".", "-chaos.db=postgres", "-chaos.faults=8", "-chaos.only="+faultFreeze).CombinedOutput()
			assert.Error(t, err, "the broken build passed")
			_, rest, caught := strings.Cut(string(output), heading(c.want))
			require.True(t, caught, "no %q in:\n%s", heading(c.want), output)
			count, _, _ := strings.Cut(rest, ":")
			t.Log("caught:", c.want+count)
		})
	}
}
