package sqltext_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/jetoutbox/outbox/dialects"
	"github.com/jetoutbox/outbox/dialects/internal/sqltext"
	"github.com/jetoutbox/outbox/dialects/mysqldialect"
	"github.com/jetoutbox/outbox/dialects/pgdialect"
	"github.com/jetoutbox/outbox/dialects/sqlitedialect"
)

func TestKeywordsCountOnlyOutsideCommentsStringsAndBodies(t *testing.T) {
	for d, cases := range map[dialects.Dialect]map[string]dialects.Effect{
		pgdialect.New(): {
			"": 0, ";;": 0, "-- x\n commit": dialects.Ends, "SELECT 1;END": dialects.Ends,
			"rollback work to a": dialects.Savepoint, "PREPARE TRANSACTION 'x'": dialects.Ends, "PREPARE p AS SELECT 1": 0,
			`SELECT '; commit', "; commit", 'it''s; commit'`: 0,
			`SELECT '\'; commit`:                             dialects.Ends,
			`SELECT E'\'; commit'`:                           0,
			"/* /* */ commit */ SELECT $1; ":                 0,
			"DO $b$ BEGIN NULL; END $b$":                     0,
			"SELECT $$;$$, $1; ABORT":                        dialects.Ends,
			"SELECT 'unterminated; commit":                   0,
			"CREATE FUNCTION f() RETURNS int BEGIN ATOMIC SELECT CASE WHEN true THEN 1 END; END": 0,
		},
		mysqldialect.New(): {
			`SELECT '\'; commit'`: 0, "SELECT `;commit`": 0, "# x\nSTART TRANSACTION": dialects.Ends, "SELECT 1--1; commit": dialects.Ends,
			"/*!40101 DROP TABLE t */": dialects.CommitsImplicitly, "SET @@session.autocommit = 1": dialects.CommitsImplicitly,
			"LOCK TABLES t WRITE": dialects.CommitsImplicitly, "ANALYZE TABLE t": dialects.CommitsImplicitly,
			"CREATE OR REPLACE TEMPORARY TABLE t (a INT)": 0, "SET @a = 1": 0, "CALL p()": dialects.Opaque,
		},
		sqlitedialect.New(): {
			"SELECT [;commit]": 0, "WITH a AS (SELECT replace(b, 'x', 'y') FROM t) SELECT * FROM a": 0,
			"WITH a AS (SELECT 1) DELETE FROM t":                               dialects.Writes,
			"CREATE TRIGGER g AFTER INSERT ON t BEGIN SELECT 1; END":           dialects.Writes,
			"CREATE TEMP TRIGGER g AFTER INSERT ON t BEGIN SELECT 1; END; END": dialects.Writes | dialects.Ends,
		},
	} {
		for query, want := range cases {
			assert.Equal(t, want, d.Classify(query), "%s: %s", d.Name(), query)
		}
	}
}

func TestClassifyingDoesNotAllocate(t *testing.T) {
	d := sqlitedialect.New()
	assert.Zero(t, testing.AllocsPerRun(10, func() { d.Classify("WITH a AS (SELECT 1) DELETE FROM t; SELECT 1") }))
}

func FuzzCutAlwaysMakesProgress(f *testing.F) {
	for _, seed := range []string{"a;b", "$", "$a", "E'\\", "/*", "/*M!", "--", "[", "'"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, script string) {
		for _, syntax := range []sqltext.Syntax{sqltext.Postgres, sqltext.MySQL, sqltext.SQLite} {
			if _, rest, ok := syntax.Cut(script); ok {
				assert.Less(t, len(rest), len(script))
			}
		}
	})
}
