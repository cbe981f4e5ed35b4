package sqlitedialect

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	jet "github.com/go-jet/jet/v2/sqlite"

	"github.com/jetoutbox/outbox/internal/query"
)

func jetTable(t query.Table) jet.Table { return jet.NewTable("", t.Name, "") }

var keyInList = regexp.MustCompile(`([^\s(]+\.(?:id|hash)) #l(\d+)#`)

// bounded adds a range to each list of primary keys. There is no hint for that
// key, and statistics from when the table was nearly empty make SQLite scan it.
func bounded(text string) string { return keyInList.ReplaceAllString(text, "$0 AND $1 #s$2#") }

func (s storage) Render(spec query.Spec) string {
	const member = "SELECT * FROM " // of a union, which may not have a LIMIT of its own
	switch q := spec.(type) {
	case query.Select:
		builder := jet.SELECT(q.Projection())
		if q.From.Name != "" {
			// jet cannot write an index hint, so an alias holds its place.
			builder = builder.FROM(jet.NewTable("", q.From.Name, "index_hint"))
		}
		hint := ""
		if q.Index != "" && q.Index != query.Primary {
			hint = " INDEXED BY " + q.From.With("_"+string(q.Index)).Quoted(s)
		}
		return bounded(strings.Replace(query.BuildSelect(builder, q), " AS index_hint", hint, 1))
	case query.Each:
		return query.Unrolled(s, member, q)
	case query.Distinct:
		return query.Skipping(s, q)
	case query.All:
		return query.Union(s, member, q)
	case query.Insert:
		text := query.BuildInsert(s, jetTable(q.Into).INSERT(q.Columns), q)
		if q.IfAbsent != nil {
			text += " ON CONFLICT DO NOTHING"
		}
		return text
	case query.Update:
		return bounded(query.BuildUpdate(jetTable(q.Table).UPDATE(), q))
	case query.Delete:
		return bounded(query.SQL(jetTable(q.From).DELETE().WHERE(q.Where)))
	case query.LockBuckets:
		return ""
	case query.Catalog:
		return "SELECT name FROM pragma_table_info('" + q.Table.Name + "')"
	case query.After:
		// A rowid has no collation, and without one SQLite seeks by the first column alone.
		y := jet.CustomExpression(q.Y, jet.Token("COLLATE BINARY"))
		return query.Bare(jet.SELECT(jet.ROW(q.A, q.B).GT(jet.ROW(q.X, y))))
	}
	panic(fmt.Sprintf("sqlitedialect: cannot render %T", spec))
}

func (storage) Param(w *query.Writer, p query.Param) {
	var value any
	text := "?"
	switch p.Kind {
	case query.KindNow:
		// SQLite has no clock but this host's, and reads that to the millisecond only.
		value = w.HostNow()
	case query.KindList:
		// A list in JSON keeps the statement the same for any length.
		text = "IN (SELECT value FROM json_each(?))"
		value = string(append(query.AppendList([]byte{'['}, query.Value[[]int64](w, p)), ']'))
	case query.KindSpan:
		list := query.Value[[]int64](w, p)
		text, value, w.Args = "BETWEEN ? AND ?", slices.Max(list), append(w.Args, slices.Min(list))
	case query.KindInt:
		value = query.Value[int64](w, p)
	case query.KindText:
		value = query.Value[string](w, p)
	case query.KindBlob:
		value = query.Value[[]byte](w, p)
	}
	w.WriteString(text)
	w.Args = append(w.Args, value)
}
