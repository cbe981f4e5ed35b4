package testdb

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/jetoutbox/outbox/internal/testserver"
)

// StartServer runs a durable server that belongs to the test, which may kill and
// restart it, and stops it when the test ends. name is a target, "redis" or
// "rabbitmq". On makes a database there.
func StartServer(t testing.TB, name string) *testserver.Server {
	t.Helper()
	if name == Postgres || name == MySQL || name == MariaDB {
		SkipUnlessSelected(t, name)
	}
	server, err := testserver.Start(t.Context(), testserver.Kind(name), testserver.Options{Durable: true})
	if errors.Is(err, testserver.ErrUnavailable) {
		Missing(t, err.Error())
	}
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, server.Stop()) })
	return server
}
