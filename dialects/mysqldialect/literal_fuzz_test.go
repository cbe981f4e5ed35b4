package mysqldialect_test

import (
	"database/sql"
	"testing"

	jet "github.com/go-jet/jet/v2/postgres"
	"github.com/stretchr/testify/require"

	"github.com/jetoutbox/outbox/internal/query"
	"github.com/jetoutbox/outbox/internal/testdb"
)

func FuzzLiteralsComeBackFromMySQL(f *testing.F) { fuzzLiterals(f, testdb.MySQL) }

func FuzzLiteralsComeBackFromMariaDB(f *testing.F) {
	fuzzLiterals(f, testdb.MariaDB, "SET sql_mode = 'EMPTY_STRING_IS_NULL'")
}

func fuzzLiterals(f *testing.F, target string, settings ...string) {
	d := testdb.New(f, target)
	db, sessions := d.Open(f), map[string]*sql.Conn{}
	for _, setting := range append(settings,
		"SET NAMES utf8mb4", "SET sql_mode = 'NO_BACKSLASH_ESCAPES,ANSI_QUOTES'",
		// In these, a backslash can be the second byte of a character.
		"SET NAMES gbk", "SET NAMES sjis, sql_mode = 'NO_BACKSLASH_ESCAPES'", "SET NAMES big5",
	) {
		conn, err := db.Conn(f.Context())
		require.NoError(f, err)
		f.Cleanup(func() { _ = conn.Close() })
		_, err = conn.ExecContext(f.Context(), setting)
		require.NoError(f, err)
		sessions[setting] = conn
	}
	echo := query.Compile(d.Dialect.Storage(), query.Select{Columns: []jet.Expression{query.Text(query.Arg(0)), query.Blob(query.Arg(1))}})

	for _, seed := range []string{"", "plain ", "'", `\`, `\'`, `"`, "?", "#t0#", "#|#", "/*!", "-- ", "\x00\n\x1a", "\xbf' OR 1 -- ", "\xbf\\", "\x95\\'", "é😀"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, value []byte) {
		statement, args := echo.Bind(0, string(value), value)
		for setting, conn := range sessions {
			var text, blob string
			require.NoError(t, conn.QueryRowContext(t.Context(), statement, args...).Scan(&text, &blob), setting)
			require.Equal(t, []string{string(value), string(value)}, []string{text, blob}, setting)
		}
	})
}
