package store

import (
	"context"

	jet "github.com/go-jet/jet/v2/mysql"

	"github.com/jetoutbox/outbox/dialects"
	"github.com/jetoutbox/outbox/internal/query"
)

// noMessage stands for an empty first line, which a filter could not tell from none.
const noMessage = "(no message)"

// firstLine is an error up to its first line break.
func (s *Store) firstLine(text jet.ColumnString, args *query.Args) jet.StringExpression {
	find := "instr"
	if s.dialect.Name() == "postgres" {
		find = "strpos"
	}
	end := jet.IntExp(jet.Func(find, text, args.Text("\n")))
	line := jet.CASE().WHEN(end.GT(query.Const(0))).THEN(jet.Func("substr", text, query.Const(1), end.SUB(query.Const(1)))).ELSE(text)
	return jet.StringExp(jet.COALESCE(jet.NULLIF(line, query.Word("")), query.Word(noMessage)))
}

// Group is the entries of one name whose errors have the same first line.
type Group struct {
	Name, Queue, Error string
	Count              int64
	// First and Last are the range of their run times.
	First, Last int64
}

// denseShare is the inverse of the share of a span of ids from which it is
// quicker to read it all than to come back to its pages for each name.
const denseShare = 50

// deadSpan returns the span of the dead, and whether they are dense in it.
func (s *Store) deadSpan(ctx context.Context) (among span, dense bool, err error) {
	e, zero := s.Entries, query.Const(0)
	id := e.ID.ADD(zero) // a sum keeps the planner off the primary key
	ends := query.Select{
		From: e.Table, Index: query.Aside, Where: s.dead(),
		Columns: columns(jet.COALESCE(jet.MIN(id), zero), jet.COALESCE(jet.MAX(id), zero), jet.COUNT(jet.STAR)),
	}
	var first, last, n int64
	err = s.Select(ctx, ends, nil, func(row dialects.Scanner) error { return row.Scan(&first, &last, &n) })
	return span{first - 1, last}, n*denseShare > last-first, err
}

// Groups returns the largest groups among the dead entries that f selects.
func (s *Store) Groups(ctx context.Context, f Filter, limit int) (groups []Group, err error) {
	e := s.Entries
	var args query.Args
	line := jet.StringColumn("c1") // by its alias, as parameters make no two expressions equal
	list := query.Select{
		Columns: columns(e.Name, s.firstLine(e.LastError, &args), jet.MAX(e.Queue), jet.COUNT(jet.STAR), jet.MIN(e.RunAt), jet.MAX(e.RunAt)),
		GroupBy: []jet.GroupByClause{e.Name, line},
		OrderBy: orderBy(jet.COUNT(jet.STAR).DESC(), jet.MIN(e.ID)), Limit: args.Int(int64(limit)),
	}
	if list.From, list.Where = s.whereAfter(f, &args); f.Name == "" && len(f.IDs) == 0 {
		among, dense, err := s.deadSpan(ctx)
		if err != nil {
			return nil, err
		}
		if dense {
			list.Index, list.Where = query.Primary, s.within(among, &args).AND(opaque(list.Where))
		}
	}
	err = s.Select(ctx, list, args, func(row dialects.Scanner) error {
		var g Group
		err := row.Scan(&g.Name, &g.Error, &g.Queue, &g.Count, &g.First, &g.Last)
		g.Queue = f.Known.of(g.Name, g.Queue)
		groups = append(groups, g)
		return err
	})
	return groups, err
}
