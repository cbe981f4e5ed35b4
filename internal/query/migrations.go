package query

import (
	"io/fs"
	"regexp"
	"strings"
)

var placeholders = regexp.MustCompile(`\{\{(table|name)(\w*)\}\}`)

// Migrations returns, for each schema version in turn, the statements that lead
// to it. In the files {{table_x}} is a table's full name, {{name_x}} has no
// schema, and a statement ends with a semicolon and an empty line.
func Migrations(files fs.FS, table Table, quote func(Table) string) ([][]string, error) {
	names, err := fs.Glob(files, "migrations/*.sql")
	if err != nil {
		return nil, err
	}
	var versions [][]string
	for _, name := range names {
		data, err := fs.ReadFile(files, name)
		if err != nil {
			return nil, err
		}
		text := placeholders.ReplaceAllStringFunc(strings.ReplaceAll(string(data), "\r", ""), func(found string) string {
			match := placeholders.FindStringSubmatch(found)
			named := table.With(match[2])
			if match[1] == "name" {
				named.Schema = ""
			}
			return quote(named)
		})
		versions = append(versions, strings.Split(strings.TrimSuffix(text, ";\n"), ";\n\n"))
	}
	return versions, nil
}
