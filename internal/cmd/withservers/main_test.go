package main

import (
	"net"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/jetoutbox/outbox/internal/testdb"
	"github.com/jetoutbox/outbox/internal/testserver"
)

func withServers(t *testing.T, only, script string) (code int, stdout, stderr string) {
	var out, errOut strings.Builder
	code = run(t.Context(), []string{"-only", only, "--", "/bin/sh", "-c", script}, &out, &errOut)
	return code, strings.TrimSpace(out.String()), errOut.String()
}

func TestServerIsStartedAndRemovedWhenTheCommandFails(t *testing.T) {
	tmp := t.TempDir()
	t.Setenv("TMPDIR", tmp)
	t.Setenv("JETOUTBOX_TEST_REDIS", "")
	code, url, stderr := withServers(t, "redis", "echo $JETOUTBOX_TEST_REDIS; exit 7")
	if strings.Contains(stderr, "SKIPPING") {
		testdb.Missing(t, stderr)
	}
	require.Equal(t, 7, code, stderr)
	addr, ok := strings.CutPrefix(url, "redis://")
	require.True(t, ok, url)
	l, err := net.Listen("tcp", addr)
	require.NoError(t, err, "the server still holds its port")
	require.NoError(t, l.Close())
	left, err := os.ReadDir(tmp)
	require.NoError(t, err)
	assert.Empty(t, left)
}

func TestDSNFromTheEnvironmentIsPassedOnAndNotLogged(t *testing.T) {
	t.Setenv("JETOUTBOX_TEST_REDIS", "given-secret")
	code, stdout, stderr := withServers(t, "redis", "echo $JETOUTBOX_TEST_REDIS")
	assert.Equal(t, 0, code)
	assert.Equal(t, "given-secret", stdout)
	assert.NotContains(t, stderr, "secret")
}

func TestMissingServerIsReportedAndFailsOnlyWhenRequired(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	t.Setenv("JETOUTBOX_TEST_REDIS", "")

	t.Setenv("JETOUTBOX_TEST_REQUIRE", "")
	code, stdout, stderr := withServers(t, "redis", "echo ran")
	assert.Equal(t, 0, code)
	assert.Equal(t, "ran", stdout)
	assert.Contains(t, stderr, "SKIPPING redis")

	t.Setenv("JETOUTBOX_TEST_REQUIRE", "1")
	code, stdout, _ = withServers(t, "redis", "echo ran")
	assert.Equal(t, 1, code)
	assert.Empty(t, stdout)
}

func TestUnknownServerIsAUsageError(t *testing.T) {
	code, _, stderr := withServers(t, "oracle", "true")
	assert.Equal(t, exitUsage, code)
	assert.Contains(t, stderr, `unknown server "oracle"`)
}

func TestDatabasesThatTestsLeaveOutAreNotStarted(t *testing.T) {
	t.Setenv("JETOUTBOX_TEST_ONLY", "sqlite,mysql")
	assert.Equal(t, []testserver.Kind{testserver.MySQL, testserver.Redis, testserver.RabbitMQ}, defaultKinds())
}
