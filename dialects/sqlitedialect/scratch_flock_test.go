//go:build linux || darwin || freebsd || netbsd || openbsd

package sqlitedialect_test

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestOnlyAbandonedMemoryDatabasesAreRemoved(t *testing.T) {
	tmp := t.TempDir()
	t.Setenv("TMPDIR", tmp)
	inUse := filepath.Dir(queryText(t, mustOpen(t, ":memory:"), "SELECT file FROM pragma_database_list"))
	abandoned, fresh, foreign := tmp+"/jetoutbox-memory-1", tmp+"/jetoutbox-memory-2", tmp+"/other"
	for _, dir := range []string{abandoned, fresh, foreign} {
		require.NoError(t, os.MkdirAll(dir+"/content", 0o700))
	}
	for _, dir := range []string{abandoned, inUse, foreign} {
		require.NoError(t, os.Chtimes(dir, time.Time{}, time.Now().Add(-time.Hour)))
	}

	mustOpen(t, ":memory:")
	assert.NoDirExists(t, abandoned)
	for _, dir := range []string{inUse, fresh, foreign} {
		assert.DirExists(t, dir)
	}
}
