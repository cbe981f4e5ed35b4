package pgdialect

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAnEmptyDSNIsRefusedWithWhatToPass(t *testing.T) {
	for _, dsn := range []string{"", " \n"} {
		_, err := Open(dsn)
		require.ErrorContains(t, err, "the DSN is empty")
		require.ErrorContains(t, err, `"postgres://"`)
	}
	t.Setenv("PGDATABASE", "from_environment")
	config, err := parseDSN("postgres://")
	require.NoError(t, err)
	require.Equal(t, "from_environment", config.Database)
}
