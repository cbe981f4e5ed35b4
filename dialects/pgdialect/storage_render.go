package pgdialect

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	jet "github.com/go-jet/jet/v2/postgres"

	"github.com/jetoutbox/outbox/internal/query"
)

func jetTable(t query.Table) jet.Table { return jet.NewTable(t.Schema, t.Name, "") }

func (s storage) Render(spec query.Spec) string {
	switch q := spec.(type) {
	case query.Select:
		builder := jet.SELECT(q.Projection())
		if q.From.Name != "" {
			builder = builder.FROM(jetTable(q.From))
		}
		if q.SkipLocked {
			builder = builder.FOR(jet.UPDATE().SKIP_LOCKED())
		}
		return query.BuildSelect(builder, q)
	case query.Each:
		inner, rows := unnest(s.Render(q.Members))
		return query.Union(s, "", q.Also, "SELECT q.* FROM "+rows+", LATERAL ("+inner+") q")
	case query.Distinct:
		return query.Skipping(s, q)
	case query.All:
		return query.Union(s, "", q)
	case query.Insert:
		return s.insert(q)
	case query.Update:
		return query.BuildUpdate(jetTable(q.Table).UPDATE(), q)
	case query.Delete:
		text := query.SQL(jetTable(q.From).DELETE().WHERE(q.Where))
		if q.Expect == nil {
			return text
		}
		// COMMIT may already be on its way, so a miss must fail on the server.
		return "WITH gone AS (" + text + " RETURNING 1) SELECT CAST('jetoutbox: lease lost, ' || count(*) || ' held' AS integer)" +
			" FROM gone HAVING count(*) <> " + query.Expr(q.Expect)
	case query.Take:
		picked := jet.BoolExp(jet.CustomExpression(q.Key, jet.Token("= ANY(ARRAY(SELECT c0 FROM picked))")))
		return "WITH picked AS (" + s.Render(q.Select) + "), changed AS (" + s.Render(q.Change(picked)) + ") SELECT * FROM picked"
	case query.LockBuckets:
		bucket, rows := unnest(query.Mark(query.KindInt, query.PerRow(0)))
		return fmt.Sprintf("SELECT pg_advisory_xact_lock(%d, %s::integer) FROM %s", lockSpace(q.Table), bucket, rows)
	case query.Catalog:
		return "SELECT attname::text FROM pg_attribute WHERE attrelid = to_regclass('" + q.Table.Quoted(s) + "') AND attnum > 0 AND NOT attisdropped"
	case query.After:
		return query.Bare(jet.SELECT(jet.ROW(q.A, q.B).GT(jet.ROW(q.X, q.Y))))
	}
	panic(fmt.Sprintf("pgdialect: cannot render %T", spec))
}

func (s storage) insert(q query.Insert) string {
	if q.From == nil {
		q.From = &query.Select{Columns: q.Values}
		if q.IfAbsent != nil {
			// Under a snapshot, a conflict with a newer row would abort the transaction.
			q.From.Where = jet.RawBool("current_setting('transaction_isolation') = 'read committed'")
		}
	}
	text, rows := unnest(query.BuildInsert(s, jetTable(q.Into).INSERT(q.Columns), q))
	if rows != "" {
		text += " FROM " + rows
	}
	if q.IfAbsent != nil {
		text += " ON CONFLICT DO NOTHING"
	}
	if q.ID != nil {
		text += " RETURNING " + q.ID.Name()
	}
	return text
}

// unnest turns text's per-row parameters into the columns of a table of arrays,
// so that the statement is the same for any number of rows.
func unnest(text string) (replaced, rows string) {
	var arrays, names []string
	replaced = query.ReplacePerRow(text, func(p query.Param) string {
		name := "a" + strconv.Itoa(p.Arg)
		if !slices.Contains(names, name) {
			names = append(names, name)
			arrays = append(arrays, query.Mark(p.Kind, query.PerRow(p.Arg)))
		}
		return "p." + name
	})
	if len(names) == 0 {
		return replaced, ""
	}
	return replaced, "unnest(" + strings.Join(arrays, ", ") + ") p(" + strings.Join(names, ", ") + ")"
}

func (storage) Param(w *query.Writer, p query.Param) {
	bind := func(before string, value any, after string) {
		w.Args = append(w.Args, value)
		w.WriteString(before)
		w.WriteString(strconv.Itoa(len(w.Args)))
		w.WriteString(after)
	}
	switch p.Kind {
	case query.KindNow:
		// The subquery makes it a constant of the statement.
		bind("(SELECT (date_part('epoch', statement_timestamp()) * 1000000)::bigint + $", w.Offset, "::bigint)")
	case query.KindList:
		bind("= ANY($", w.Whole(p), "::bigint[])")
	case query.KindInt:
		bind("$", w.Whole(p), "::bigint")
	case query.KindText:
		bind("$", w.Whole(p), "::text")
	case query.KindBlob:
		bind("$", w.Whole(p), "::bytea")
	}
	if p.PerRow {
		w.WriteString("[]")
	}
}
