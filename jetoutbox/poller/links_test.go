package poller_test

import (
	"os/exec"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestThePollerLinksNoDriver(t *testing.T) {
	t.Parallel()
	packages, err := exec.CommandContext(t.Context(), "go", "list", "-deps", ".").Output()
	require.NoError(t, err)
	assert.Contains(t, string(packages), "go-jet/jet")
	assert.NotRegexp(t, `lib/pq|jackc/pgx|go-sql-driver|go-sqlite3`, string(packages))
}
