package query

import (
	"fmt"
	"strings"

	jet "github.com/go-jet/jet/v2/mysql"
)

// Spec is one of the statement descriptions in this file.
type Spec interface{ spec() }

// Index names an index that a statement must use. Statistics mislead planners
// about a table that is empty one minute and huge the next.
type Index string

// The indexes.
const (
	Primary Index = "primary"
	Ready   Index = "ready"   // entries that can be claimed, by name and due time
	Aside   Index = "aside"   // dead and parked entries, by state
	Shelved Index = "shelved" // entries by name and state, for operators
	Ordered Index = "ordered" // entries by ordering key
	Keyed   Index = "keyed"   // entries by unique key
	Expiry  Index = "expiry"  // unique keys, or archived entries, by expiry
)

// Select reads one table, or none.
type Select struct {
	Columns []jet.Expression
	From    Table
	Index   Index
	Where   jet.BoolExpression
	GroupBy []jet.GroupByClause
	OrderBy []jet.OrderByClause
	Limit   jet.IntegerExpression
	// SkipLocked locks the rows, passing over those that others have locked.
	SkipLocked bool
}

// Each runs Members once for each row of their per-row parameters and returns all
// results, with those of Also, from one statement.
type Each struct{ Members, Also All }

// All returns the results of its members from one statement, and so as of one moment.
type All []Select

// Distinct returns each Name once that is in some indexes, which begin with it,
// by skipping from one to the next. Beside it is Then, which follows it in the
// index, or else "". Only a database without [Traits.Partial] takes a Then, and only one index.
type Distinct struct {
	Name, Then jet.ColumnString
	// In has no columns, and the order of its index.
	In All
}

// Insert adds one row for each row of its per-row parameters, or From's rows.
type Insert struct {
	Into    Table
	Columns jet.ColumnList
	Values  []jet.Expression
	From    *Select
	// ID is returned where the database can.
	ID jet.ColumnInteger
	// IfAbsent makes the statement report one affected row only if it inserted,
	// and never fail on a conflict. It may decline to insert an absent row. A
	// database may flip the lowest bit of this column in the existing row.
	IfAbsent jet.ColumnInteger
}

// Update changes rows found by primary key.
type Update struct {
	Table Table
	Set   []jet.ColumnAssigment
	Where jet.BoolExpression
}

// Delete removes rows found by primary key.
type Delete struct {
	From  Table
	Where jet.BoolExpression
	// Expect is how many rows must go. A compound dialect raises an error otherwise.
	Expect jet.IntegerExpression
}

// Take locks Select's rows, changes them and returns them as they were.
// Select's first column is Key. Without Set, the rows are deleted.
type Take struct {
	Select Select
	Key    jet.ColumnInteger
	Set    []jet.ColumnAssigment
	// Only narrows the change where Key alone is not unique.
	Only jet.BoolExpression
}

// Change is the second half of a Take, for the rows that picked matches.
func (t Take) Change(picked jet.BoolExpression) Spec {
	if t.Only != nil {
		picked = picked.AND(t.Only)
	}
	if t.Set == nil {
		return Delete{From: t.Select.From, Where: picked}
	}
	return Update{Table: t.Select.From, Set: t.Set, Where: picked}
}

// Remember stores values in the session, for [Recall]. Only a database with
// [Traits.Variables] renders it.
type Remember struct {
	Names  []string
	Values []jet.Expression
}

// RecallPrefix begins the names of the session's variables.
const RecallPrefix = "jetoutbox_"

// Recall is a value that [Remember] has stored.
func Recall(name string) jet.IntegerExpression { return jet.RawInt("@" + RecallPrefix + name) }

// LockBuckets locks, in the order given and until the transaction ends, the
// buckets in per-row parameter 0. It renders as "" where writers never overlap.
type LockBuckets struct{ Table Table }

// Buckets is how many locks the ordering keys of a table share.
const Buckets = 1024

// Catalog lists the names of a table's columns; none if it does not exist.
type Catalog struct{ Table Table }

// After is the condition (A, B) > (X, Y), in a form that bounds an index scan.
type After struct{ A, B, X, Y jet.IntegerExpression }

func (Select) spec()      {}
func (Each) spec()        {}
func (All) spec()         {}
func (Distinct) spec()    {}
func (Insert) spec()      {}
func (Update) spec()      {}
func (Delete) spec()      {}
func (Take) spec()        {}
func (Remember) spec()    {}
func (LockBuckets) spec() {}
func (Catalog) spec()     {}
func (After) spec()       {}

// Sub returns spec as an expression of another statement.
func Sub(d Dialect, spec Spec) jet.Expression {
	return jet.Raw("(" + d.Render(spec) + ")")
}

const unionAll = " UNION ALL "

// Union adds the members of all to a chain of UNION ALL, each in parentheses behind prefix.
func Union(d Dialect, prefix string, all All, chain ...string) string {
	for _, member := range all {
		chain = append(chain, prefix+"("+d.Render(member)+")")
	}
	return strings.Join(chain, unionAll)
}

// Skipping renders a Distinct for a database that does not skip by itself.
func Skipping(d Dialect, q Distinct) string {
	var steps, results []string
	for i, next := range q.In {
		seen := d.Quote(fmt.Sprint("seen ", i)) // no table's name has a space
		next.Columns, next.Limit = []jet.Expression{q.Name}, Const(1)
		first := d.Render(next)
		next.Where = next.Where.AND(q.Name.GT(jet.RawString(seen + ".found")))
		steps = append(steps, fmt.Sprintf("%[1]s (found) AS (SELECT (%[2]s) UNION ALL SELECT (%[3]s) FROM %[1]s WHERE found IS NOT NULL)", seen, first, d.Render(next)))
		results = append(results, "SELECT found, '' FROM "+seen+" WHERE found IS NOT NULL")
	}
	return "WITH RECURSIVE " + strings.Join(steps, ", ") + " " + strings.Join(results, " UNION ")
}

// Unrolled renders an Each as a [Union] with a member for each row.
func Unrolled(d Dialect, prefix string, each Each) string {
	return Union(d, prefix, each.Also, Repeat(Union(d, prefix, each.Members), unionAll))
}
