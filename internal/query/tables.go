package query

import (
	"reflect"

	jet "github.com/go-jet/jet/v2/mysql"
)

// Table is a table under the name that the user chose.
type Table struct {
	Schema, Name string
}

// Generated holds pointers to one database's tables from gen/. Their types
// differ between databases, and the types of their columns do not.
type Generated struct{ Entries, Unique, Archive, Control any }

// Tables are the tables of one outbox.
type Tables struct {
	Entries Entries
	Unique  Unique
	Archive Archive
	Control Control
}

// Entries holds unfinished and dead entries.
type Entries struct {
	Table      Table
	AllColumns jet.ColumnList

	ID, Nonce, CreatedAt, RunAt, State       jet.ColumnInteger
	Token, LeaseUntil, OrderHash, UniqueHash jet.ColumnInteger
	Attempts, Losses, Crashes, Holder, Shelf jet.ColumnInteger
	Name, Queue, OrderKey, UniqueKey         jet.ColumnString
	LastError, Errors, Meta                  jet.ColumnString
	Payload                                  jet.ColumnBlob
}

// Unique holds the unique keys that are in use or retained.
type Unique struct {
	Table      Table
	AllColumns jet.ColumnList

	Hash, Retention, ExpiresAt jet.ColumnInteger
	Name, UniqueKey            jet.ColumnString
}

// Archive holds finished entries.
type Archive struct {
	Table      Table
	AllColumns jet.ColumnList

	ID, Nonce, CreatedAt, FinishedAt, ExpiresAt, Attempts jet.ColumnInteger
	Name, Queue, OrderKey, UniqueKey                      jet.ColumnString
	LastError, Errors, Meta                               jet.ColumnString
	Payload                                               jet.ColumnBlob
}

// Control holds the schema version, the pauses, the periodic tasks' last ticks
// and what working processes tell operators.
type Control struct {
	Table      Table
	AllColumns jet.ColumnList

	Kind, Name, Detail jet.ColumnString
	Amount             jet.ColumnInteger
}

// NewTables names a database's generated tables after base.
func NewTables(g Generated, base Table) Tables {
	var t Tables
	adopt(&t.Entries, g.Entries, base)
	adopt(&t.Unique, g.Unique, base.With("_unique"))
	adopt(&t.Archive, g.Archive, base.With("_archive"))
	adopt(&t.Control, g.Control, base.With("_control"))
	return t
}

// With returns the table whose name has suffix added.
func (t Table) With(suffix string) Table { return Table{t.Schema, t.Name + suffix} }

// Quoted returns the table's full name as it is written in SQL.
func (t Table) Quoted(d Dialect) string {
	if t.Schema == "" {
		return d.Quote(t.Name)
	}
	return d.Quote(t.Schema) + "." + d.Quote(t.Name)
}

// adopt fills dst with the generated table's columns of the same names.
func adopt(dst, generated any, table Table) {
	to, from := reflect.ValueOf(dst).Elem(), reflect.ValueOf(generated).Elem()
	to.Field(0).Set(reflect.ValueOf(table))
	for i := 1; i < to.NumField(); i++ {
		to.Field(i).Set(from.FieldByName(to.Type().Field(i).Name))
	}
	// Making a table is how jet tells columns which name qualifies them.
	jet.NewTable("", table.Name, "", to.Field(1).Interface().(jet.ColumnList)...)
}
