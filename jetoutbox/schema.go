package jetoutbox

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/jetoutbox/outbox/dialects"
	"github.com/jetoutbox/outbox/internal/query"
	"github.com/jetoutbox/outbox/internal/store"
)

const defaultTable = "jetoutbox"

// ErrSchemaOutdated is wrapped by the error for tables that are missing, lack
// columns or are at an older version.
var ErrSchemaOutdated = store.ErrOutdated

// SchemaMode is what an outbox does about its tables when it starts.
type SchemaMode string

// The modes.
const (
	// SchemaCreate creates or migrates the tables. It sends no DDL when they are
	// current, and is safe when processes start together.
	SchemaCreate SchemaMode = "create"
	// SchemaValidate fails unless the version and the columns are right.
	SchemaValidate SchemaMode = "validate"
	// SchemaNone does not look.
	SchemaNone SchemaMode = "none"
)

func (m SchemaMode) storeMode() (store.Mode, error) {
	switch m {
	case "", SchemaCreate:
		return store.Create, nil
	case SchemaValidate:
		return store.Validate, nil
	case SchemaNone:
		return store.Trust, nil
	}
	return 0, fmt.Errorf("SchemaMode %q is none of create, validate and none", m)
}

// Migrations returns the DDL for the Table and Schema of cfg, for your own
// migration tool: one script for each schema version, starting with version 1.
func Migrations(d dialects.Dialect, cfg Config) ([]string, error) {
	table := query.Table{Schema: cfg.Schema, Name: cmp.Or(cfg.Table, defaultTable)}
	if err := store.CheckTable(d, table); err != nil {
		return nil, fmt.Errorf("jetoutbox: %w", err)
	}
	versions, err := store.Migrations(d.Storage(), table)
	scripts := make([]string, len(versions))
	for i, statements := range versions {
		scripts[i] = strings.Join(statements, ";\n\n") + ";\n"
	}
	return scripts, err
}
