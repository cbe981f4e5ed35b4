package store

import (
	"cmp"
	"context"
	"slices"
	"strings"

	jet "github.com/go-jet/jet/v2/mysql"

	"github.com/jetoutbox/outbox/dialects"
	"github.com/jetoutbox/outbox/internal/query"
)

// noMessage stands for an empty first line, which a filter could not tell from none.
const noMessage = "(no message)"

// DeadState is the state column of an entry that died of an error. It groups them by the first line.
func DeadState(text string) int64 {
	line, _, _ := strings.Cut(text, "\n")
	return -hash(cmp.Or(line, noMessage))
}

// diedOf is the condition that an entry is dead, of an error with this first line.
func (s *Store) diedOf(line string) jet.BoolExpression {
	return s.aside().AND(s.Entries.State.EQ(query.Const(-hash(line))))
}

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

// Groups returns the largest groups among the dead entries that f selects.
func (s *Store) Groups(ctx context.Context, f Filter, limit int) (groups []Group, err error) {
	e := s.Entries
	var args query.Args
	list := query.Select{
		Columns: columns(e.State, e.Name, jet.COUNT(jet.STAR), jet.MIN(e.RunAt), jet.MAX(e.RunAt), jet.MAX(e.Queue)),
		GroupBy: []jet.GroupByClause{e.State, e.Name},
		OrderBy: orderBy(jet.COUNT(jet.STAR).DESC(), jet.MIN(e.ID.ADD(query.Const(0)))), Limit: args.Int(int64(limit)),
	}
	if list.From, list.Where = s.whereAfter(f, &args); f.Queue+f.OrderKey+f.UniqueKey == "" && len(f.IDs) == 0 {
		list.Index, list.Columns[5] = query.Aside, query.Word("") // it has all the rest
	}
	var states []int64
	err = s.Select(ctx, list, args, func(row dialects.Scanner) error {
		var g Group
		var state int64
		err := row.Scan(&state, &g.Name, &g.Count, &g.First, &g.Last, &g.Queue)
		groups, states = append(groups, g), append(states, state)
		return err
	})
	for first := 0; first < len(groups) && err == nil; first += s.traits.Branches {
		end := min(first+s.traits.Branches, len(groups))
		err = s.describe(ctx, f, groups[first:end], states[first:end])
	}
	return slices.DeleteFunc(groups, func(g Group) bool { return g.Error == "" }), err // those have gone meanwhile
}

// describe takes each group's error, and its queue if it lacks one, from its first entry.
func (s *Store) describe(ctx context.Context, f Filter, groups []Group, states []int64) error {
	e := s.Entries
	numbers, names := make([]int64, len(groups)), make([]string, len(groups))
	for i, g := range groups {
		numbers[i], names[i] = int64(i), g.Name
	}
	args := query.Args{numbers, states, names}
	first := query.Select{
		From: e.Table, Index: query.Aside, Columns: columns(query.Int(query.PerRow(0)), s.firstLine(e.LastError, &args), e.Queue),
		Where:   jet.AND(s.aside(), e.State.EQ(query.Int(query.PerRow(1))), e.Name.EQ(query.Text(query.PerRow(2)))),
		OrderBy: orderBy(e.RunAt), Limit: query.Const(1),
	}
	return s.read(ctx, nil, s.query(s.compile(query.Each{Members: query.All{first}}), func(row dialects.Scanner) error {
		var i int
		var line, queue string
		err := row.Scan(&i, &line, &queue)
		groups[i].Error, groups[i].Queue = line, f.Known.of(groups[i].Name, cmp.Or(groups[i].Queue, queue))
		return err
	}, args...))
}
