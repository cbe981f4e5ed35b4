// Package schema holds the shop's own migrations. The outbox sees to its tables itself.
package schema

import (
	"context"
	"database/sql"
	"embed"
	"fmt"
	"io/fs"
	"strings"
)

//go:embed */*.sql
var migrations embed.FS

// Migrate applies a dialect's migrations in order. Each is safe to repeat.
func Migrate(ctx context.Context, db *sql.DB, dialect string) error {
	files, err := fs.Glob(migrations, dialect+"/*.sql")
	if err != nil {
		return err
	}
	for _, file := range files {
		script, err := migrations.ReadFile(file)
		if err != nil {
			return err
		}
		for statement := range strings.SplitSeq(strings.TrimSuffix(string(script), ";\n"), ";\n") {
			if _, err := db.ExecContext(ctx, statement); err != nil {
				return fmt.Errorf("migration %s: %w", file, err)
			}
		}
	}
	return nil
}
