package mysqldialect

import (
	"encoding/hex"
	"fmt"
	"strconv"
	"strings"

	jet "github.com/go-jet/jet/v2/mysql"

	"github.com/jetoutbox/outbox/internal/query"
)

// jet cannot write an index hint, so an alias holds its place.
func jetTable(t query.Table) jet.Table { return jet.NewTable("", t.Name, "index_hint") }

// force keeps the server from scanning a small table, which would lock, and
// wait for, rows of the application's open transactions.
func force(text string, index query.Index) string {
	hint := ""
	switch index {
	case "":
	case query.Aside:
		hint = " FORCE INDEX (ready)"
	default:
		hint = " FORCE INDEX (" + string(index) + ")"
	}
	return strings.Replace(text, " AS index_hint", hint, 1)
}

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
		return force(query.BuildSelect(builder, q), q.Index)
	case query.Each:
		return query.Unrolled(s, "", q)
	case query.Distinct:
		// Grouping by an index's first columns makes it a loose index scan.
		in := q.In[0]
		in.Columns, in.GroupBy, in.OrderBy = []jet.Expression{q.Name, q.Then}, []jet.GroupByClause{q.Name, q.Then}, nil
		return s.Render(in)
	case query.All:
		return query.Union(s, "", q)
	case query.Insert:
		text := force(query.BuildInsert(s, jetTable(q.Into).INSERT(q.Columns), q), "")
		if q.IfAbsent != nil {
			// A row that changes counts as two, with or without clientFoundRows.
			text += fmt.Sprintf(" ON DUPLICATE KEY UPDATE %[1]s = %[1]s ^ 1", q.IfAbsent.Name())
		}
		return text
	case query.Update:
		return force(query.BuildUpdate(jetTable(q.Table).UPDATE(), q), query.Primary)
	case query.Delete:
		// Only the form for several tables takes a hint.
		target := jet.NewTable("", q.From.Name, "")
		return force(query.SQL(target.DELETE().USING(jetTable(q.From)).WHERE(q.Where)), query.Primary)
	case query.Remember:
		assignments := make([]string, len(q.Names))
		for i, name := range q.Names {
			assignments[i] = query.Expr(query.Recall(name)) + " = " + query.Expr(q.Values[i])
		}
		return "SET " + strings.Join(assignments, ", ")
	case query.LockBuckets:
		// Unlike a locking read, this still locks after someone has emptied the table.
		row := query.Repeat("("+query.Mark(query.KindInt, query.PerRow(0))+")", ",")
		return "INSERT INTO " + q.Table.With("_locks").Quoted(s) + " (bucket) VALUES " + row + " ON DUPLICATE KEY UPDATE bucket = bucket"
	case query.Catalog:
		return "SELECT column_name FROM information_schema.columns WHERE table_schema = DATABASE() AND table_name = '" + q.Table.Name + "'"
	case query.After:
		// A row comparison does not bound a range here.
		return query.Bare(jet.SELECT(q.A.GT(q.X).OR(q.A.EQ(q.X).AND(q.B.GT(q.Y)))))
	}
	panic(fmt.Sprintf("mysqldialect: cannot render %T", spec))
}

// Param writes every argument as a literal: one round trip, whatever the DSN says.
func (storage) Param(w *query.Writer, p query.Param) {
	var digits [20]byte
	switch p.Kind {
	case query.KindNow:
		// UNIX_TIMESTAMP goes through the session's zone, which repeats an hour each autumn.
		w.WriteString("(TIMESTAMPDIFF(MICROSECOND,'1970-01-01',UTC_TIMESTAMP(6))+")
		w.Write(strconv.AppendInt(digits[:0], w.Offset, 10))
		w.WriteByte(')')
	case query.KindList:
		list := query.Value[[]int64](w, p)
		w.Write(append(query.AppendList(append(make([]byte, 0, 8+12*len(list)), "IN ("...), list), ')'))
	case query.KindInt:
		w.Write(strconv.AppendInt(digits[:0], query.Value[int64](w, p), 10))
	case query.KindText:
		literal(w, []byte(query.Value[string](w, p)))
	case query.KindBlob:
		literal(w, query.Value[[]byte](w, p))
	}
}

// literal quotes only what needs no escape in any SQL mode or character set,
// and writes the rest in hexadecimal.
func literal(w *query.Writer, value []byte) {
	plain := len(value) > 0 // an SQL mode of MariaDB reads '' as NULL
	for _, c := range value {
		if c < ' ' || c > '~' || c == '\'' || c == '\\' {
			plain = false
			break
		}
	}
	if plain {
		w.WriteString("_binary'")
		w.Write(value)
	} else {
		w.WriteString("X'")
		w.Write(hex.AppendEncode(nil, value))
	}
	w.WriteByte('\'')
}
