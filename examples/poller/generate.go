//go:build ignore

// Command generate runs jet's generator on schema.sql, into gen.
package main

import (
	"database/sql"
	"log"
	"os"

	"github.com/go-jet/jet/v2/generator/sqlite"
	_ "github.com/mattn/go-sqlite3"
)

func main() {
	schema, err := os.ReadFile("schema.sql")
	if err != nil {
		log.Fatal(err)
	}
	db, err := sql.Open("sqlite3", ":memory:")
	if err != nil {
		log.Fatal(err)
	}
	db.SetMaxOpenConns(1)
	if _, err := db.Exec(string(schema)); err != nil {
		log.Fatal(err)
	}
	if err := sqlite.GenerateDB(db, "gen"); err != nil {
		log.Fatal(err)
	}
}
