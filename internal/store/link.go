package store

import (
	"context"
	"database/sql"
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"

	jet "github.com/go-jet/jet/v2/mysql"

	"github.com/jetoutbox/outbox/dialects"
	"github.com/jetoutbox/outbox/internal/query"
)

// ErrNotHeld is from a [Store.Removal] whose entry is gone, or another claim's.
var ErrNotHeld = errors.New("the entry is no longer held")

// linkStatements serve entries that stand for rows of another table.
type linkStatements struct{ holds, remove, byKey, drop *query.Template }

func (s *Store) renderLinks() linkStatements {
	e := s.Entries
	held := e.ID.EQ(query.Int(query.Arg(0))).AND(e.Token.EQ(query.Int(query.Arg(1))))
	return linkStatements{
		holds:  s.compile(query.Select{From: e.Table, Index: query.Primary, Columns: columns(e.ID), Where: held}),
		remove: s.compile(query.Delete{From: e.Table, Where: held}),
		byKey: s.compile(query.Select{
			From: e.Table, Index: query.Keyed, Columns: columns(e.ID, e.Name, e.UniqueKey),
			Where: jet.AND(e.UniqueHash.IS_NOT_NULL(), query.In(e.UniqueHash, 0)),
		}),
		drop: s.compile(query.Delete{From: e.Table, Where: query.In(e.ID, 0)}),
	}
}

// Holds reports whether an entry still has a claim's token.
func (s *Store) Holds(ctx context.Context, tx dialects.Runner, id, token int64) (bool, error) {
	var found []int64
	err := dialects.Run(ctx, tx, s.replanned(s.query(s.uniques.links.holds, collect(&found), id, token)))
	return len(found) > 0, err
}

// Removal returns the statement that deletes a held entry without archiving it.
func (s *Store) Removal(id, token int64) dialects.Statement {
	statement := s.replanned(s.bind(s.uniques.links.remove, id, token))
	statement.Result = func(result sql.Result) error {
		n, err := result.RowsAffected()
		if err == nil && n == 0 {
			return ErrNotHeld
		}
		return err
	}
	return statement
}

func linkPrefix(rows string) string { return strconv.FormatInt(hash(rows), 16) + " " }

// NoteLink records that a name's entries stand for rows, which is any text that
// tells one set of rows from another. Several names may share them.
func (s *Store) NoteLink(ctx context.Context, rows, name string) error {
	return s.note(ctx, kindLink, linkPrefix(rows)+name)
}

// Linked returns the ids of the entries that stand for some of rows, under any
// name, by those of the unique keys that have one.
func (s *Store) Linked(ctx context.Context, tx dialects.Runner, rows string, keys []string) (map[string][]int64, error) {
	links, err := s.noted(ctx, tx, kindLink)
	found := map[string][]int64{}
	for _, link := range links {
		if name, ok := strings.CutPrefix(link, linkPrefix(rows)); ok && err == nil {
			err = s.byHash(ctx, tx, s.uniques.links.byKey, name, keys, func(key string, id int64) { found[key] = append(found[key], id) })
		}
	}
	return found, err
}

// Supersede deletes the entries that [Store.Linked] finds, even held ones, whose
// holders can then commit nothing.
func (s *Store) Supersede(ctx context.Context, tx dialects.Runner, rows string, keys []string) error {
	found, err := s.Linked(ctx, tx, rows, keys)
	if err != nil {
		return err
	}
	return s.eachChunk(ctx, tx, s.uniques.links.drop, slices.Concat(slices.Collect(maps.Values(found))...), nil)
}
