package testdb

import (
	"fmt"
	"os"
	"testing"

	"github.com/stretchr/testify/require"
)

const variantEnv = "JETOUTBOX_TEST_VARIANT"

// variant is a way of connecting that users choose and the outbox must work with.
type variant struct {
	plain       bool
	pgbouncer   bool
	execMode    string   // pgx's default_query_exec_mode
	mysqlParams []string // as name=value
}

func chooseVariant(t testing.TB, names []string) variant {
	t.Helper()
	if len(names) == 0 {
		names = splitList(os.Getenv(variantEnv))
	}
	v, err := parseVariant(names)
	require.NoError(t, err)
	return v
}

func parseVariant(names []string) (variant, error) {
	var v variant
	for _, name := range names {
		switch name {
		case "plain":
			v.plain = true
		case "pgbouncer":
			v.pgbouncer = true
		case "exec", "simple_protocol":
			v.execMode = name
		case "clientFoundRows=true", "clientFoundRows=false",
			"interpolateParams=true", "interpolateParams=false",
			"parseTime=true", "parseTime=false":
			v.mysqlParams = append(v.mysqlParams, name)
		default:
			return v, fmt.Errorf("testdb: unknown variant %q: use plain, pgbouncer, exec, simple_protocol, "+
				"or one of clientFoundRows, interpolateParams and parseTime with =true or =false", name)
		}
	}
	// Named prepared statements do not survive transaction pooling before PgBouncer 1.21.
	if v.pgbouncer && v.execMode == "" {
		v.execMode = "exec"
	}
	return v, nil
}
