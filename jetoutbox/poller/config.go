package poller

import (
	"context"
	"log/slog"
	"strconv"
	"time"

	jet "github.com/go-jet/jet/v2/mysql" // its expressions and columns are those of every dialect

	"github.com/jetoutbox/outbox/internal/usertable"
	"github.com/jetoutbox/outbox/txctx"
)

// Config describes a table and what to do with its rows. T is what jet can
// decode the selected columns into, such as the table's generated model.
type Config[T any] struct {
	// Table holds the rows. It is required, as are ID, State and Handler.
	Table Table
	// ID is Table's primary key or a unique column: an integer, text, a UUID or bytes.
	ID jet.Column
	// State comes from [TextState] or [IntState].
	State State
	// Handler works one row. What it writes through tx, which ctx carries too,
	// commits together with the row's done mark or its move to the archive.
	Handler func(ctx context.Context, tx *txctx.Tx, row T) error
	// OnError hears of each failed attempt, after the rollback and the counters.
	// A row that could not be read or decoded is incomplete.
	OnError func(ctx context.Context, row T, err error)

	// Columns are decoded into T. Default: all of Table's.
	Columns jet.ProjectionList
	// Joins bring in other tables, each with at most one row for a row of Table.
	Joins []Join
	// Where limits the rows that are worked. It is checked again just before each
	// attempt, when the row is in progress, so it must not depend on the state.
	Where jet.BoolExpression
	// OrderBy is the order in which rows are taken. Default: by ID.
	OrderBy []jet.OrderByClause

	// Archive, if set, is where finished rows move. It must have all of Table's
	// columns, and defaults for any others.
	Archive Table
	// Counters are raised by a failure and reset by a success.
	Counters []Counter

	// BatchSize is the most rows taken at once. Fewer are taken when the workers
	// could not start them soon. Default: 1,000.
	BatchSize int

	// These default to the outbox's; see jetoutbox.Config.
	Workers, MaxAttempts                        int
	Backoff                                     func(attempt int) time.Duration
	Timeout, Lease, PollInterval, ShutdownGrace time.Duration
	Logger                                      *slog.Logger
}

// Table is a table that jet generated for the outbox's kind of database, under
// its own name or an alias. It is an interface of the methods SchemaName,
// TableName and Alias, which all such tables have.
type Table = usertable.Table

// Join brings another table's columns to a row.
type Join struct {
	// Table is the other table.
	Table Table
	// On matches at most one of its rows. It is required.
	On jet.BoolExpression
	// Left makes it a left join, so that a row with no match is worked too.
	Left bool
}

// Counter counts failures in a row of any table, and locks that row at a limit.
// Rows of the polled table are not worked while a counter of theirs is locked.
type Counter struct {
	// Table holds the counter. It may be the polled table, and need not be joined.
	Table Table
	// ID is Table's primary key or a unique column.
	ID jet.Column
	// Key is the column, of the polled table or a joined one, that holds that
	// row's ID. Where it is NULL nothing is counted. Default: ID itself.
	Key jet.Column
	// Errors counts the failures since the last success.
	Errors jet.ColumnInteger
	// Locked is set when Errors reaches Limit. Leave out both to count only.
	Locked jet.ColumnBool
	Limit  int
}

// State is a column and its values for new, in progress and done.
type State struct {
	column             jet.Column
	fresh, taken, done value
}

// TextState describes a text or enum column.
func TextState[S ~string](column jet.ColumnString, fresh, inProgress, done S) State {
	return State{column, value{textKind, string(fresh)}, value{textKind, string(inProgress)}, value{textKind, string(done)}}
}

// IntState describes an integer column.
func IntState[S ~int | ~int8 | ~int16 | ~int32 | ~int64 | ~uint8 | ~uint16 | ~uint32](column jet.ColumnInteger, fresh, inProgress, done S) State {
	of := func(n S) value { return value{intKind, strconv.FormatInt(int64(n), 10)} }
	return State{column, of(fresh), of(inProgress), of(done)}
}
