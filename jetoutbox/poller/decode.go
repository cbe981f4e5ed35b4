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

	"github.com/go-jet/jet/v2/qrm"

	"github.com/jetoutbox/outbox/dialects"
)

// fetched is a row as one read saw it.
type fetched[T any] struct {
	row T
	// err tells why row is incomplete.
	err     error
	tallies []tally
}

// tally is a row's counter: whose it is, and how high.
type tally struct {
	key   sql.NullString
	count sql.NullInt64
}

type discard struct{}

func (discard) Scan(any) error { return nil }

// errSeveral keeps rows that the handler never saw from being finished with one that it did.
var errSeveral = errors.New("several rows have this id: ID must be unique, and each join must give at most one row")

// fetch returns those of ids that may be worked now.
func fetch[T any](ctx context.Context, db *sql.DB, t *table, ids []string) (map[string]*fetched[T], error) {
	found := make(map[string]*fetched[T], len(ids))
	err := scan(ctx, db, t.reading(ids), func(rows *sql.Rows, decode func(any) error, width int) error {
		f := &fetched[T]{tallies: make([]tally, len(t.counters))}
		var id string
		targets := append(make([]any, 0, width), &id)
		for i := range f.tallies {
			targets = append(targets, &f.tallies[i].key, &f.tallies[i].count)
		}
		for len(targets) < width {
			targets = append(targets, discard{})
		}
		if err := rows.Scan(targets...); err != nil {
			return err
		}
		if first := found[id]; first != nil {
			first.err = errSeveral
			return nil
		}
		if err := decode(&f.row); err != nil {
			f.err = misfit[T](err)
		}
		found[id] = f
		return nil
	})
	return found, err
}

// scan decodes row by row, so that jet neither merges rows nor gives up at a bad one.
func scan(ctx context.Context, db *sql.DB, s dialects.Statement, each func(rows *sql.Rows, decode func(any) error, width int) error) error {
	rows, err := db.QueryContext(ctx, s.SQL, s.Args...)
	if err != nil {
		return err
	}
	defer rows.Close()
	names, err := rows.Columns()
	if err != nil {
		return err
	}
	mapping, err := qrm.NewScanContext(rows)
	if err != nil {
		return err
	}
	decode := func(into any) (err error) {
		defer func() {
			if value := recover(); value != nil {
				err = fmt.Errorf("panic: %v", value)
			}
		}()
		return qrm.ScanOneRowToDest(mapping, rows, into)
	}
	for first := true; rows.Next(); first = false {
		if first {
			// jet applies the application's strictness to its first scan, and would refuse our own columns.
			_ = decode(&struct{}{})
		}
		if err := each(rows, decode, len(names)); err != nil {
			return err
		}
	}
	return rows.Err()
}

var failedField = regexp.MustCompile(`\) to '(\w+) [\w.*\[\]]+': `)

// misfit names the field. jet's own text quotes the value, which must not reach a log.
func misfit[T any](cause error) error {
	where := ""
	if match := failedField.FindStringSubmatch(cause.Error()); match != nil {
		where = ", at the field " + match[1]
	}
	return &decodeError{fmt.Sprintf("the row does not fit %v%s", reflect.TypeFor[T](), where), cause}
}

type decodeError struct {
	text  string
	cause error
}

func (e *decodeError) Error() string { return e.text }
func (e *decodeError) Unwrap() error { return e.cause }

// checkFit refuses a row type that takes none of the columns, as jet would
// leave it empty without a word.
func checkFit[T any](ctx context.Context, db *sql.DB, t *table) error {
	if field := listField(reflect.TypeFor[T](), nil); field != "" {
		return fmt.Errorf("the row type's field %s is a list, and a handler gets one row of the result", field)
	}
	s := t.reading(t.kind.sample())
	rows, err := db.QueryContext(ctx, s.SQL, s.Args...)
	if err != nil {
		return fmt.Errorf("the database refuses the description: %w", err)
	}
	aliases, err := rows.Columns()
	if err = errors.Join(err, rows.Close(), rows.Err()); err != nil {
		return err
	}
	aliases = slices.DeleteFunc(slices.Clone(aliases), func(alias string) bool { return alias == ownAlias }) // the driver keeps its slice
	// Any field that is offered a 1 takes it, or fails.
	probe := dialects.Statement{SQL: `SELECT 1 AS "` + strings.Join(aliases, `", 1 AS "`) + `"`}
	return scan(ctx, db, probe, func(_ *sql.Rows, decode func(any) error, _ int) error {
		var row T
		if decode(&row) == nil && reflect.ValueOf(&row).Elem().IsZero() {
			return fmt.Errorf("no field of %T takes any of the columns %s; jet matches them by the names of the type and its fields, or by alias tags",
				row, strings.Join(aliases, ", "))
		}
		return nil
	})
}

// listField finds a slice that jet would fill from several rows.
func listField(t reflect.Type, seen []reflect.Type) string {
	for field := range t.Fields() {
		ft := field.Type
		for ft.Kind() == reflect.Pointer {
			ft = ft.Elem()
		}
		switch {
		case !field.IsExported() || slices.Contains(seen, ft) || strings.Contains(string(field.Tag), "json_column"):
		case reflect.PointerTo(ft).Implements(reflect.TypeFor[sql.Scanner]()):
		case ft.Kind() == reflect.Slice && ft.Elem().Kind() != reflect.Uint8:
			return field.Name
		case ft.Kind() == reflect.Struct:
			if name := listField(ft, append(seen, t)); name != "" {
				return name
			}
		}
	}
	return ""
}
