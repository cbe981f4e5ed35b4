// Command gen migrates an empty database of each kind and runs jet's generator
// on it, into gen/. It reads the migrations from disk and imports no dialect,
// so it still builds when gen/ is stale or gone. Run it with make gen.
package main

import (
	"crypto/rand"
	"database/sql"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strings"

	"github.com/go-jet/jet/v2/generator/metadata"
	genmysql "github.com/go-jet/jet/v2/generator/mysql"
	genpostgres "github.com/go-jet/jet/v2/generator/postgres"
	gensqlite "github.com/go-jet/jet/v2/generator/sqlite"
	"github.com/go-jet/jet/v2/generator/template"
	"github.com/go-jet/jet/v2/mysql"
	"github.com/go-jet/jet/v2/postgres"
	"github.com/go-jet/jet/v2/sqlite"
	_ "github.com/go-sql-driver/mysql"
	_ "github.com/jackc/pgx/v5/stdlib"
	_ "github.com/mattn/go-sqlite3"

	"github.com/jetoutbox/outbox/internal/query"
)

type target struct {
	name, driver, dsn string
	// enter makes the scratch schema, whose name fills %[1]s, and leave drops it.
	enter []string
	leave string
	run   func(db *sql.DB, schema, dir string, use func(metadata.Schema) template.Schema) error
}

func main() {
	targets := []target{{
		name: "postgres", driver: "pgx", dsn: os.Getenv("JETOUTBOX_TEST_POSTGRES"),
		enter: []string{"CREATE SCHEMA %[1]s", "SET search_path = %[1]s"}, leave: "DROP SCHEMA %[1]s CASCADE",
		run: func(db *sql.DB, schema, dir string, use func(metadata.Schema) template.Schema) error {
			return genpostgres.GenerateDB(db, schema, dir, template.Default(postgres.Dialect).UseSchema(use))
		},
	}, {
		name: "mysql", driver: "mysql", dsn: os.Getenv("JETOUTBOX_TEST_MYSQL"),
		enter: []string{"CREATE DATABASE %[1]s", "USE %[1]s"}, leave: "DROP DATABASE %[1]s",
		run: func(db *sql.DB, schema, dir string, use func(metadata.Schema) template.Schema) error {
			return genmysql.GenerateDB(db, schema, dir, template.Default(mysql.Dialect).UseSchema(use))
		},
	}, {
		name: "sqlite", driver: "sqlite3", dsn: ":memory:",
		run: func(db *sql.DB, _, dir string, use func(metadata.Schema) template.Schema) error {
			return gensqlite.GenerateDB(db, dir, template.Default(sqlite.Dialect).UseSchema(use))
		},
	}}
	for _, t := range targets {
		if err := t.generate(); err != nil {
			log.Fatalf("gen: %s: %v", t.name, err)
		}
	}
}

func (t target) generate() error {
	if t.dsn == "" {
		return fmt.Errorf("no server; run make gen, or set JETOUTBOX_TEST_%s", strings.ToUpper(t.name))
	}
	db, err := sql.Open(t.driver, t.dsn)
	if err != nil {
		return err
	}
	defer db.Close()
	db.SetMaxOpenConns(1) // the scratch schema is a setting of the connection

	scratch := "gen_" + strings.ToLower(rand.Text())
	var statements []string
	for _, s := range t.enter {
		statements = append(statements, fmt.Sprintf(s, scratch))
	}
	if t.leave != "" {
		defer func() { _, _ = db.Exec(fmt.Sprintf(t.leave, scratch)) }()
	}
	dialectDir := filepath.Join("dialects", strings.Replace(t.name, "postgres", "pg", 1)+"dialect")
	versions, err := query.Migrations(os.DirFS(dialectDir), query.Table{Name: "jetoutbox"}, func(t query.Table) string { return t.Name })
	if err != nil {
		return err
	}
	for _, version := range versions {
		statements = append(statements, version...)
	}
	for _, s := range statements {
		if _, err := db.Exec(s); err != nil {
			return fmt.Errorf("%s: %w", s, err)
		}
	}
	dir := filepath.Join("gen", t.name)
	if err := t.run(db, scratch, dir, layout); err != nil {
		return err
	}
	return unname(filepath.Join(dir, "table"), scratch)
}

// layout generates tables only, as rows are scanned by position, and types
// MySQL's binary text as text, so that columns have one type in all databases.
func layout(schema metadata.Schema) template.Schema {
	column := func(c metadata.Column) template.TableSQLBuilderColumn {
		out := template.DefaultTableSQLBuilderColumn(c)
		if out.Type == "Blob" && c.Name != "payload" {
			out.Type = "String"
		}
		return out
	}
	table := func(t metadata.Table) template.TableSQLBuilder {
		return template.DefaultTableSQLBuilder(t).UseColumn(column)
	}
	return template.DefaultSchema(schema).UsePath("").
		UseModel(template.Model{Skip: true}).
		UseSQLBuilder(template.DefaultSQLBuilder().UseTable(table))
}

// unname takes the scratch schema's random name out of the generated files.
func unname(dir, scratch string) error {
	files, err := filepath.Glob(filepath.Join(dir, "*.go"))
	if err != nil {
		return err
	}
	for _, file := range files {
		data, err := os.ReadFile(file)
		if err != nil {
			return err
		}
		if err := os.WriteFile(file, []byte(strings.ReplaceAll(string(data), scratch, "")), 0o644); err != nil {
			return err
		}
	}
	return nil
}
