package store

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	jet "github.com/go-jet/jet/v2/mysql"

	"github.com/jetoutbox/outbox/dialects"
	"github.com/jetoutbox/outbox/internal/query"
)

// Names are lower case because the databases fold case differently, and short
// enough for the longest suffix within PostgreSQL's 63 bytes.
var (
	tableName  = regexp.MustCompile(`^[a-z_][a-z0-9_]{0,47}$`)
	schemaName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_-]{0,62}$`)
	ownSuffix  = regexp.MustCompile(`_(unique|archive|control|locks|ready|aside|shelved|ordered|keyed|expiry)$`)
)

// CheckTable refuses a name that is unsafe or would clash with another outbox's.
func CheckTable(d dialects.Dialect, t query.Table) error {
	switch {
	case !tableName.MatchString(t.Name):
		return fmt.Errorf("table name %.80q must be 1 to 48 lower-case letters, digits and underscores, and not start with a digit", t.Name)
	case ownSuffix.MatchString(t.Name):
		return fmt.Errorf("table name %q must not end in %s, which an outbox adds to its own name", t.Name, ownSuffix.FindString(t.Name))
	case t.Schema == "":
		return nil
	case !d.Storage().Traits().Schemas:
		return fmt.Errorf("schema %.80q cannot be used: %s has no schemas; choose the database in the DSN", t.Schema, d.Name())
	case !schemaName.MatchString(t.Schema):
		return fmt.Errorf("schema name %.80q must be 1 to 63 letters, digits, underscores and hyphens, and start with a letter", t.Schema)
	}
	return nil
}

// Migrations returns, for each schema version in turn, the statements that lead to it.
func Migrations(d query.Dialect, t query.Table) ([][]string, error) {
	versions, err := query.Migrations(d.Migrations(), t, func(t query.Table) string { return t.Quoted(d) })
	if err == nil && t.Schema != "" {
		// CREATE SCHEMA IF NOT EXISTS needs the right to create one even when it does exist.
		create := fmt.Sprintf("DO $$ BEGIN IF to_regnamespace('%[1]s') IS NULL THEN CREATE SCHEMA %[1]s; END IF; END $$", d.Quote(t.Schema))
		versions[0] = slices.Insert(versions[0], 0, create)
	}
	return versions, err
}

// Mode is what Prepare does about the schema.
type Mode int

// The modes.
const (
	Create Mode = iota
	Validate
	Trust
)

// ErrOutdated is what every [OutdatedError] wraps.
var ErrOutdated = errors.New("apply the outbox's migrations")

// OutdatedError says how the tables fall short. Version is 0 if no migration has finished.
type OutdatedError struct {
	Version  int
	Problems []string
}

func (e *OutdatedError) Error() string {
	return strings.Join(e.Problems, "; ") + ": " + ErrOutdated.Error()
}

func (e *OutdatedError) Unwrap() error { return ErrOutdated }

// Prepare readies the store for use.
func (s *Store) Prepare(ctx context.Context, mode Mode) error {
	if err := s.readIDStep(ctx); err != nil || mode == Trust {
		return err
	}
	versions, err := Migrations(s.sql, s.config.Table)
	if err != nil {
		return err
	}
	version, err := s.version(ctx, s.db)
	if err == nil && mode == Create && version < len(versions) {
		version, err = s.migrate(ctx, versions)
	}
	switch {
	case err != nil:
		return err
	case version > len(versions):
		return fmt.Errorf("the schema is at version %d, from a newer release; this release knows versions up to %d: upgrade the program", version, len(versions))
	}
	problems, err := s.problems(ctx, s.db, true)
	if err != nil {
		return err
	}
	if version < len(versions) {
		problems = append(problems, fmt.Sprintf("the schema is at version %d, not %d", version, len(versions)))
	}
	if len(problems) > 0 {
		return &OutdatedError{version, problems}
	}
	return nil
}

func (s *Store) migrate(ctx context.Context, versions [][]string) (version int, err error) {
	err = s.sql.Migrating(ctx, s.db, s.config.Table, func(session query.Session) error {
		if version, err = s.version(ctx, session); err != nil {
			return err
		}
		if version == 0 {
			problems, err := s.problems(ctx, session, false)
			if err != nil {
				return err
			}
			if len(problems) > 0 {
				return errors.New(strings.Join(problems, "; ") + ": it is not an outbox's, so choose another table name")
			}
		}
		for ; version < len(versions); version++ {
			for _, statement := range versions[version] {
				if _, err := session.ExecContext(ctx, statement); err != nil {
					return fmt.Errorf("migrating to version %d: %w", version+1, err)
				}
			}
		}
		return nil
	})
	return version, err
}

func (s *Store) catalog(ctx context.Context, r dialects.Runner, t query.Table) (names []string, err error) {
	err = dialects.Run(ctx, r, s.replanned(s.query(s.compile(query.Catalog{Table: t}), collect(&names))))
	return names, err
}

func (s *Store) version(ctx context.Context, r dialects.Runner) (int, error) {
	names, err := s.catalog(ctx, r, s.Control.Table)
	if err != nil || !slices.Contains(names, s.Control.Amount.Name()) {
		return 0, err
	}
	version, err := s.readControl(ctx, r, kindVersion, "")
	return int(version), err
}

// problems compares the tables with the generated ones.
func (s *Store) problems(ctx context.Context, r dialects.Runner, mustExist bool) ([]string, error) {
	var problems []string
	for _, want := range []struct {
		table   query.Table
		columns jet.ColumnList
	}{
		{s.Entries.Table, s.Entries.AllColumns}, {s.Unique.Table, s.Unique.AllColumns},
		{s.Archive.Table, s.Archive.AllColumns}, {s.Control.Table, s.Control.AllColumns},
	} {
		names, err := s.catalog(ctx, r, want.table)
		if err != nil {
			return nil, err
		}
		var missing []string
		for _, column := range want.columns {
			if !slices.Contains(names, column.Name()) {
				missing = append(missing, column.Name())
			}
		}
		switch {
		case len(names) == 0 && mustExist:
			problems = append(problems, "table "+want.table.Name+" does not exist")
		case len(names) > 0 && len(missing) > 0:
			problems = append(problems, "table "+want.table.Name+" lacks the columns "+strings.Join(missing, ", "))
		}
	}
	return problems, nil
}
