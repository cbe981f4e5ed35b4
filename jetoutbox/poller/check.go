package poller

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	jet "github.com/go-jet/jet/v2/mysql"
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
	case !d.Owns(t):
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
