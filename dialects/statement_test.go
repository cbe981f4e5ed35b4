package dialects_test

import (
	"database/sql"
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/jetoutbox/outbox/dialects"
	"github.com/jetoutbox/outbox/dialects/sqlitedialect"
)

func TestRunStopsAtTheFirstError(t *testing.T) {
	db, err := sqlitedialect.Open(":memory:")
	require.NoError(t, err)
	defer db.Close()
	require.NoError(t, dialects.Run(t.Context(), db, dialects.Statement{SQL: "CREATE TABLE t (a)"}))
	veto := errors.New("veto")
	for _, failing := range []dialects.Statement{
		{SQL: "SELECT 1", Result: func(sql.Result) error { return veto }},
		{SQL: "SELECT 1", Row: func(dialects.Scanner) error { return veto }},
		{SQL: "not sql", Row: func(dialects.Scanner) error { return nil }},
	} {
		require.Error(t, dialects.Run(t.Context(), db, failing, dialects.Statement{SQL: "INSERT INTO t VALUES (1)"}))
	}
	n := -1
	require.NoError(t, dialects.Run(t.Context(), db, dialects.Statement{
		SQL: "SELECT count(*) FROM t", Row: func(row dialects.Scanner) error { return row.Scan(&n) },
	}))
	assert.Zero(t, n)
}
