package poller

import (
	"context"
	"database/sql"
	"fmt"
	"regexp"
	"slices"
	"strings"

	jet "github.com/go-jet/jet/v2/mysql"

	"github.com/jetoutbox/outbox/dialects"
	"github.com/jetoutbox/outbox/internal/usertable"
	"github.com/jetoutbox/outbox/txctx"
)

// newTable checks a description, against the database too.
func newTable[T any](ctx context.Context, txm *txctx.Manager, cfg *Config[T]) (t *table, err error) {
	defer func() {
		if value := recover(); value != nil { // how jet refuses an expression
			err = fmt.Errorf("jet cannot build the description: %v", value)
		}
	}()
	d := newDatabase(txm.Dialect())
	if err := cfg.check(d); err != nil {
		return nil, err
	}
	t = &table{state: cfg.State, viewID: cfg.ID.(jet.Expression), columns: cfg.Columns}
	if t.keyed, err = d.keyed(ctx, txm.Pool(), "ID", cfg.Table, cfg.ID); err != nil {
		return nil, err
	}
	if len(t.columns) == 0 {
		t.columns = jet.ProjectionList{allColumns(cfg.Table)}
	}
	t.view = usertable.Selection{From: cfg.Table, Joins: joining(slices.Clone(cfg.Joins)), Where: t.viewID.IS_NOT_NULL(), OrderBy: slices.Clone(cfg.OrderBy)}
	if len(t.view.OrderBy) == 0 {
		t.view.OrderBy = []jet.OrderByClause{t.viewID}
	}
	if cfg.Where != nil {
		t.view.Where = t.view.Where.AND(cfg.Where)
	}
	if t.viewReadsState() {
		return nil, fmt.Errorf("Where or a join depends on %s, which changes when a row is taken; State says which rows are new", describe(t.state.column)) //nolint:staticcheck // it begins with a field's name
	}
	if cfg.Archive != nil {
		t.archive = d.Aliased(cfg.Archive, "")
		for _, column := range allColumns(cfg.Table) {
			t.moved = append(t.moved, bare(column))
		}
	}
	for i, spec := range cfg.Counters {
		c := counter{Counter: spec}
		if c.Key == nil {
			c.Key = c.ID
		}
		if c.keyed, err = d.keyed(ctx, txm.Pool(), fmt.Sprintf("Counters[%d].ID", i), c.Table, c.ID); err != nil {
			return nil, err
		}
		if c.inView(); c.open != nil {
			t.view.Where = t.view.Where.AND(c.open)
		}
		t.counters = append(t.counters, c)
	}
	if err := t.explain(ctx, txm.Pool()); err != nil {
		return nil, fmt.Errorf("the database refuses the description: %w", err)
	}
	return t, checkFit[T](ctx, txm.Pool(), t)
}

func joining(joins []Join) func(inner, left usertable.Joiner) {
	return func(inner, left usertable.Joiner) {
		for _, j := range joins {
			if j.Left {
				left(j.Table, j.On)
			} else {
				inner(j.Table, j.On)
			}
		}
	}
}

func (t *table) viewReadsState() bool {
	s := t.view
	s.Columns, s.OrderBy = jet.ProjectionList{t.state.column.(jet.Expression).AS("x")}, nil
	selected, rest, _ := strings.Cut(render(t.Query(s)).SQL, ` AS "x"`)
	_, column, _ := strings.Cut(selected, "SELECT ")
	return regexp.MustCompile(`\W` + regexp.QuoteMeta(column) + `\W`).MatchString(rest)
}

// sample is an id that a column of any type takes.
func (k kind) sample() []string {
	if k == intKind {
		return []string{"0"}
	}
	return []string{"00000000-0000-0000-0000-000000000000"}
}

// explain has the database check each kind of statement, without running it.
func (t *table) explain(ctx context.Context, db *sql.DB) error {
	ids := t.kind.sample()
	statements := slices.Concat([]dialects.Statement{render(t.Query(t.inView(t.state.fresh)))}, t.mark(ids, t.state.fresh, t.state.taken), t.finish(ids))
	for _, c := range t.counters {
		statements = append(statements, c.raise(c.kind.sample()[0]))
	}
	for _, s := range statements {
		s.SQL, s.Row = "EXPLAIN "+s.SQL, func(dialects.Scanner) error { return nil }
		if err := dialects.Run(ctx, db, s); err != nil {
			return err
		}
	}
	return nil
}
