package testserver_test

import (
	"net"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/jetoutbox/outbox/internal/testdb"
	"github.com/jetoutbox/outbox/internal/testserver"
)

func TestCommitsSurviveKillAndRestart(t *testing.T) {
	for _, target := range []string{testdb.Postgres, testdb.MySQL, testdb.MariaDB} {
		t.Run(target, func(t *testing.T) {
			t.Parallel()
			server := testdb.StartServer(t, target)
			d := testdb.On(t, target, server.DSN)
			db := d.OpenPlain(t)
			for _, statement := range []string{"CREATE TABLE kept (n INT)", "INSERT INTO kept VALUES (7)"} {
				_, err := db.Exec(statement)
				require.NoError(t, err)
			}

			server.Kill()
			require.Error(t, db.Ping())
			require.NoError(t, server.Restart(t.Context()))

			var n int
			require.NoError(t, d.OpenPlain(t).QueryRow("SELECT n FROM kept").Scan(&n))
			assert.Equal(t, 7, n)
		})
	}
}

func TestStopFreesThePort(t *testing.T) {
	server := testdb.StartServer(t, "redis")
	require.NoError(t, server.Stop())
	l, err := net.Listen("tcp", server.Addr)
	require.NoError(t, err)
	require.NoError(t, l.Close())
}

func TestBadOptionsAreNamed(t *testing.T) {
	for want, c := range map[string]struct {
		kind    testserver.Kind
		version string
	}{
		`unknown server "oracle"`:      {kind: "oracle"},
		"a version can be chosen only": {testserver.MariaDB, "11"},
		"is not like 18 or 8.4":        {testserver.Postgres, "../13"},
	} {
		_, err := testserver.Start(t.Context(), c.kind, testserver.Options{Version: c.version})
		assert.ErrorContains(t, err, want)
		assert.NotErrorIs(t, err, testserver.ErrUnavailable)
	}
}

func TestMissingProgramIsUnavailable(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	_, err := testserver.Start(t.Context(), testserver.Redis, testserver.Options{})
	require.ErrorIs(t, err, testserver.ErrUnavailable)
	assert.ErrorContains(t, err, "redis-server is missing")
}
