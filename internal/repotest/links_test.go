package repotest

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const root = "../.."

func TestCoreWithOneDialectLinksOnlyThatDriver(t *testing.T) {
	drivers := map[string]string{"pgdialect": "jackc/pgx", "mysqldialect": "go-sql-driver/mysql", "sqlitedialect": "mattn/go-sqlite3"}
	for dialect, own := range drivers {
		t.Run(dialect, func(t *testing.T) {
			list := exec.CommandContext(t.Context(), "go", "list", "-deps", "-f", "{{.ImportPath}}{{if .CgoFiles}} cgo{{end}}", "./jetoutbox", "./dialects/"+dialect)
			list.Dir, list.Stderr = root, os.Stderr
			out, err := list.Output()
			require.NoError(t, err)
			assert.Contains(t, string(out), own)
			for line := range strings.Lines(string(out)) {
				assert.NotRegexp(t, `franz-go|redis|opentelemetry|prometheus|watermill|testify|^testing\b`, line)
				assert.True(t, dialect == "pgdialect" || !strings.Contains(line, "lib/pq"), "only jet's postgres package needs it")
				for _, other := range drivers {
					assert.True(t, other == own || !strings.Contains(line, other), line)
				}
				if dialect != "sqlitedialect" { // the standard library has a pure fallback for its own
					assert.NotRegexp(t, `\..* cgo`, line)
				}
			}
		})
	}
}
