package store

import (
	"database/sql"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/jetoutbox/outbox/dialects"
	"github.com/jetoutbox/outbox/internal/testdb"
)

func (s *suite) explain(statement dialects.Statement) string {
	prefix := map[string]string{testdb.SQLite: "EXPLAIN QUERY PLAN ", testdb.MySQL: "EXPLAIN FORMAT=TRADITIONAL "}[s.name]
	if prefix == "" {
		prefix = "EXPLAIN "
	}
	var plan strings.Builder
	require.NoError(s.t, s.transact(s.t.Context(), nil, func(r dialects.Runner) error {
		if err := dialects.Run(s.t.Context(), r, s.withPreamble(nil)...); err != nil {
			return err
		}
		rows, err := r.QueryContext(s.t.Context(), prefix+statement.SQL, statement.Args...)
		if err != nil {
			return err
		}
		defer rows.Close()
		names, _ := rows.Columns()
		for rows.Next() {
			dest := make([]any, len(names))
			for i := range dest {
				dest[i] = new(sql.NullString)
			}
			if err := rows.Scan(dest...); err != nil {
				return err
			}
			for _, value := range dest {
				plan.WriteString(value.(*sql.NullString).String + "|")
			}
			plan.WriteString("\n")
		}
		return rows.Err()
	}))
	return plan.String()
}

func TestStartingRetentionReadsOnlyTheKeysNamed(t *testing.T) {
	conform(t, func(t *testing.T, s *suite) {
		keys, hashes := make([]string, 3000), make([]int64, 3000)
		for i := range keys {
			keys[i] = fmt.Sprint(i)
			hashes[i] = uniqueHash("a", keys[i])
		}
		require.NoError(t, s.transact(t.Context(), nil, func(r dialects.Runner) error {
			return dialects.Run(t.Context(), r, s.bind(s.uniques.insertAll, hashes, "a", keys, int64(1)))
		}))
		plan := s.explain(s.bind(s.uniques.retain.pick, hashes[:999]))
		assert.Regexp(t, "(?i)primary|pkey", plan)
		assert.NotRegexp(t, `Seq Scan|SCAN box_unique|\|box_unique\|+(ALL|index)\|`, plan)
	})
}

func TestSQLiteSeeksWithinEntriesThatAreDueAtOneInstant(t *testing.T) {
	t.Parallel()
	s, l := newSuite(t, testdb.New(t, testdb.SQLite)), terms()
	assert.Contains(t, s.explain(s.bind(s.claims.scan.pick, l.Token, s.holder, int64(1), l.ExpiredBefore, "a", int64(1), int64(1), int64(100))), "(run_at,rowid)>(?,?)")
	assert.Contains(t, s.explain(s.bind(s.orders.fronts, []int64{1}, []int64{0}, []int64{5})), "(order_hash,rowid)>(?,?)")
}

func TestHotStatementsStayOnTheirIndexes(t *testing.T) {
	conform(t, func(t *testing.T, s *suite) {
		analyze := func() {
			_, err := s.db.ExecContext(t.Context(), map[bool]string{true: "ANALYZE TABLE box", false: "ANALYZE box"}[s.dialect.Name() == "mysql"])
			require.NoError(t, err)
		}
		check := func(when string) {
			ids, key, l := []int64{1, 2, 3}, (&Row{OrderKey: "k"}).OrderHash(), terms()
			for _, c := range []struct {
				index     string
				statement dialects.Statement
			}{
				{"ready", s.bind(s.claims.scan.pick, l.Token, s.holder, int64(1), l.ExpiredBefore, "a", int64(1), int64(1), int64(100))},
				{"ready", s.bind(s.probe, []string{"a", "b"}, int64(0))},
				{"ordered", s.bind(s.orders.fronts, []int64{key, 2}, []int64{0, 0}, []int64{5, 5})},
				{"primary|pkey", s.bind(s.leases.renew.pick, ids, ids, int64(1))},
				{"primary|pkey", s.bind(s.completes.remove, ids, ids, int64(3))},
			} {
				plan := s.explain(c.statement)
				assert.Regexp(t, "(?i)"+c.index, plan, when)
				assert.NotRegexp(t, `Seq Scan on box |Sort|filesort|TEMP B-TREE|SCAN box\||\|box\|+(ALL|index)\|`, plan, when)
			}
		}
		s.put(drafts(3, func(_ int, d *Draft) { d.OrderKey = "k" }), nil)
		analyze()
		check("nearly empty")

		for range testdb.Scaled(4000, 1_000_000) / 2000 {
			s.put(drafts(2000, func(i int, d *Draft) {
				d.OrderKey, d.Delay, d.Name = "k", time.Duration(i%2)*time.Hour, fmt.Sprintf("%c", 'a'+i%3)
			}), nil)
		}
		_, err := s.db.ExecContext(t.Context(), "UPDATE box SET state = CASE WHEN id % 5 = 0 THEN -1 ELSE order_hash END WHERE id % 5 < 2")
		require.NoError(t, err)
		check("full, with the statistics of the empty table")
		analyze()
		check("full")
	})
}
