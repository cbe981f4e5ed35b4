package store

import (
	"context"

	jet "github.com/go-jet/jet/v2/mysql"

	"github.com/jetoutbox/outbox/dialects"
	"github.com/jetoutbox/outbox/internal/query"
)

// The kinds of row in the control table.
const (
	kindVersion = "version"
	kindPause   = "pause"
	kindTable   = "table"
	kindLink    = "link"
)

func (s *Store) controlRow(args *query.Args, kind, name string) jet.BoolExpression {
	return s.Control.Kind.EQ(query.Word(kind)).AND(s.Control.Name.EQ(args.Text(name)))
}

// addControl inserts a row unless it is there.
func (s *Store) addControl(ctx context.Context, kind, name string, amount jet.IntegerExpression, args query.Args) error {
	c := s.Control
	insert := query.Insert{Into: c.Table, Columns: jet.ColumnList{c.Kind, c.Name, c.Amount}, Values: columns(query.Word(kind), args.Text(name), amount)}
	if err := s.write(ctx, nil, s.bind(s.compile(insert), args...)); !s.sql.IsConflict(err) {
		return err
	}
	return nil
}

// SetPaused pauses or resumes a queue for all processes.
func (s *Store) SetPaused(ctx context.Context, queue string, paused bool) error {
	if paused {
		return s.addControl(ctx, kindPause, queue, query.Now(), nil)
	}
	var args query.Args
	remove := query.Delete{From: s.Control.Table, Where: s.controlRow(&args, kindPause, queue)}
	return s.write(ctx, nil, s.bind(s.compile(remove), args...))
}

// readControl returns a row's amount, or 0.
func (s *Store) readControl(ctx context.Context, r dialects.Runner, kind, name string) (amount int64, err error) {
	var args query.Args
	read := query.Select{From: s.Control.Table, Columns: columns(s.Control.Amount), Where: s.controlRow(&args, kind, name)}
	err = dialects.Run(ctx, r, s.query(s.compile(read), func(row dialects.Scanner) error { return row.Scan(&amount) }, args...))
	return amount, err
}

// note adds a row that says nothing but its name. It writes only the first time.
func (s *Store) note(ctx context.Context, kind, name string) error {
	if noted, err := s.readControl(ctx, s.db, kind, name); err != nil || noted != 0 {
		return err
	}
	return s.addControl(ctx, kind, name, query.Now(), nil)
}

func (s *Store) noted(ctx context.Context, r dialects.Runner, kind string) (names []string, err error) {
	c := s.Control
	list := query.Select{From: c.Table, Columns: columns(c.Name), Where: c.Kind.EQ(query.Word(kind))}
	err = dialects.Run(ctx, r, s.replanned(s.query(s.compile(list), collect(&names))))
	return names, err
}

// NoteTable records that a channel of this outbox has a table of its own.
func (s *Store) NoteTable(ctx context.Context, table string) error {
	return s.note(ctx, kindTable, table)
}

// NotedTables returns the tables that NoteTable recorded and that still exist.
func (s *Store) NotedTables(ctx context.Context) (tables []string, err error) {
	noted, err := s.noted(ctx, s.db, kindTable)
	for _, name := range noted {
		table := query.Table{Schema: s.Control.Table.Schema, Name: name}
		if err == nil && CheckTable(s.dialect, table) == nil {
			var found []string
			if found, err = s.catalog(ctx, s.db, table); len(found) > 0 {
				tables = append(tables, name)
			}
		}
	}
	return tables, err
}
