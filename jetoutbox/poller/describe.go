package poller

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"

	jet "github.com/go-jet/jet/v2/postgres"

	"github.com/jetoutbox/outbox/dialects"
	"github.com/jetoutbox/outbox/txctx"
)

func isNil(v any) bool {
	return v == nil || reflect.ValueOf(v).Kind() == reflect.Pointer && reflect.ValueOf(v).IsNil()
}

func describe(column jet.Column) string {
	if column == nil {
		return "nil"
	}
	return column.TableName() + "." + column.Name()
}

// allColumns returns a generated table's list. jet has no method for it.
func allColumns(t Table) jet.ColumnList {
	if v := reflect.Indirect(reflect.ValueOf(t)); v.Kind() == reflect.Struct {
		if field := v.FieldByName("AllColumns"); field.IsValid() {
			list, _ := field.Interface().(jet.ColumnList)
			return list
		}
	}
	return nil
}

func named(list jet.ColumnList, name string) jet.Column {
	for _, column := range list {
		if column.Name() == name {
			return column
		}
	}
	return nil
}

// own returns t's own copy of a column, or nil if it is another table's.
func own(t Table, column jet.Column) jet.Column {
	if found := named(allColumns(t), column.Name()); found != nil && found.TableName() == column.TableName() {
		return found
	}
	return nil
}

func (d database) checkTable(what string, t Table) error {
	switch {
	case isNil(t):
		return fmt.Errorf("%s is not set", what)
	case !d.owns(t):
		return fmt.Errorf("%s (%s) was not generated for %s; run jet's generator on this database", what, t.TableName(), d.name)
	case len(allColumns(t)) == 0:
		return fmt.Errorf("%s (%s) has no AllColumns; use a table that jet generated", what, t.TableName())
	}
	return nil
}

func checkColumn(what string, column jet.Column, of ...Table) error {
	if column == nil {
		return fmt.Errorf("%s is not set", what)
	}
	if !slices.ContainsFunc(of, func(t Table) bool { return own(t, column) != nil }) {
		var names []string
		for _, t := range of {
			names = append(names, t.TableName())
		}
		return fmt.Errorf("%s (%s) is not a column of %s", what, describe(column), strings.Join(names, " or "))
	}
	if _, flag := column.(jet.ColumnBool); !flag && kindOf(column) == noKind {
		return fmt.Errorf("%s (%s) must be an integer, text, a UUID or bytes", what, describe(column))
	}
	return nil
}

// check finds what is wrong with a description without asking the database.
func (cfg *Config[T]) check(d database) error {
	if err := d.checkTable("Table", cfg.Table); err != nil {
		return err
	}
	errs := []error{checkColumn("ID", cfg.ID, cfg.Table), checkColumn("State", cfg.State.column, cfg.Table)}
	require := func(ok bool, format string, args ...any) {
		if !ok {
			errs = append(errs, fmt.Errorf(format, args...))
		}
	}
	s := cfg.State
	require(cfg.ID == nil || kindOf(cfg.ID) != noKind, "ID must be an integer, text, a UUID or bytes")
	require(s.column == nil || s.fresh != s.taken && s.taken != s.done && s.fresh != s.done, "State needs three different values")
	require(cfg.Handler != nil, "Handler is not set")
	require(cfg.BatchSize >= 0, "BatchSize must not be negative")
	require(reflect.TypeFor[T]().Kind() == reflect.Struct, "the row type %v must be a struct", reflect.TypeFor[T]())

	view := []Table{cfg.Table}
	for i, j := range cfg.Joins {
		if err := d.checkTable(fmt.Sprintf("Joins[%d].Table", i), j.Table); err != nil {
			return err
		}
		require(j.On != nil, "Joins[%d].On is not set", i)
		view = append(view, j.Table)
	}
	if cfg.Archive != nil {
		if err := d.checkTable("Archive", cfg.Archive); err != nil {
			return err
		}
		require(cfg.Archive.TableName() != cfg.Table.TableName() || cfg.Archive.SchemaName() != cfg.Table.SchemaName(), "Archive is Table itself")
		for _, column := range allColumns(cfg.Table) {
			require(named(allColumns(cfg.Archive), column.Name()) != nil, "Archive (%s) lacks the column %s", cfg.Archive.TableName(), column.Name())
		}
	}
	for i, c := range cfg.Counters {
		what := fmt.Sprintf("Counters[%d].", i)
		if err := d.checkTable(what+"Table", c.Table); err != nil {
			return err
		}
		errs = append(errs, checkColumn(what+"ID", c.ID, c.Table), checkColumn(what+"Errors", c.Errors, c.Table))
		if c.Locked != nil {
			errs = append(errs, checkColumn(what+"Locked", c.Locked, c.Table))
		}
		if c.Key == nil {
			c.Key = c.ID
		}
		errs = append(errs, checkColumn(what+"Key", c.Key, view...))
		require(kindOf(c.Key) == kindOf(c.ID) && kindOf(c.ID) != noKind, "%sKey and ID must both be integers, text or bytes", what)
		require(c.Limit >= 0 && (c.Limit > 0) == (c.Locked != nil), "%sLocked needs a Limit of at least 1, and a Limit needs Locked", what)
	}
	return errors.Join(errs...)
}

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
	if t.keyed, err = d.keyed(ctx, txm.Pool(), cfg.Table, cfg.ID); err != nil {
		return nil, err
	}
	if len(t.columns) == 0 {
		t.columns = jet.ProjectionList{allColumns(cfg.Table)}
	}
	t.view = selection{from: cfg.Table, joins: slices.Clone(cfg.Joins), where: t.viewID.IS_NOT_NULL(), orderBy: slices.Clone(cfg.OrderBy)}
	if len(t.view.orderBy) == 0 {
		t.view.orderBy = []jet.OrderByClause{t.viewID}
	}
	if cfg.Where != nil {
		t.view.where = t.view.where.AND(cfg.Where)
	}
	if t.viewReadsState() {
		return nil, fmt.Errorf("Where or a join depends on %s, which changes when a row is taken; State says which rows are new", describe(t.state.column)) //nolint:staticcheck // it begins with a field's name
	}
	if cfg.Archive != nil {
		t.archive = d.table(cfg.Archive, "")
		for _, column := range allColumns(cfg.Table) {
			t.moved = append(t.moved, bare(column))
		}
	}
	for _, spec := range cfg.Counters {
		c := counter{Counter: spec}
		if c.Key == nil {
			c.Key = c.ID
		}
		if c.keyed, err = d.keyed(ctx, txm.Pool(), c.Table, c.ID); err != nil {
			return nil, err
		}
		if c.inView(); c.open != nil {
			t.view.where = t.view.where.AND(c.open)
		}
		t.counters = append(t.counters, c)
	}
	if err := t.explain(ctx, txm.Pool()); err != nil {
		return nil, fmt.Errorf("the database refuses the description: %w", err)
	}
	return t, checkFit[T](ctx, txm.Pool(), t)
}

func (t *table) viewReadsState() bool {
	s := t.view
	s.columns, s.orderBy = jet.ProjectionList{t.state.column.(jet.Expression).AS("x")}, nil
	selected, rest, _ := strings.Cut(render(t.query(s)).SQL, ` AS "x"`)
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
	statements := slices.Concat([]dialects.Statement{render(t.query(t.inView(t.state.fresh)))}, t.mark(ids, t.state.fresh, t.state.taken), t.finish(ids))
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
