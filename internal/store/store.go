// Package store is the outbox's storage logic, written once for all databases.
//
// An entry is a row. Its state column is 0 while workers may claim it. When it is
// dead, it is minus a hash of its error, which groups it with its like. An ordered
// entry found waiting behind another of its key is parked: its state becomes the
// key's hash, which takes it out of the claim's index and groups it with the rest of that key.
//
// A claim writes a random token and a lease time. Every later write is fenced
// by that token, never by the time.
package store

import (
	"context"
	"database/sql"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	jet "github.com/go-jet/jet/v2/mysql"

	"github.com/jetoutbox/outbox/dialects"
	"github.com/jetoutbox/outbox/internal/query"
)

const stateReady = 0

// Config says which tables a Store works on.
type Config struct {
	Table query.Table
	// Instance names this process as the holder of its leases.
	Instance string
	// Archive is how long finished entries are kept; zero keeps none.
	Archive time.Duration
	// ClockOffset, if set, is added to the database's clock.
	ClockOffset func() time.Duration
}

// Store reads and writes the tables of one outbox.
type Store struct {
	query.Tables
	db      *sql.DB
	dialect dialects.Dialect
	sql     query.Dialect
	traits  query.Traits
	config  Config
	holder  int64
	idStep  atomic.Int64
	notes   notes

	claims    claimStatements
	leases    leaseStatements
	completes completeStatements
	returns   returnStatements
	orders    orderStatements
	uniques   uniqueStatements
	purges    [2]taker
	probe     *query.Template
	remember  *query.Template
	inserts   sync.Map // insertShape to *query.Template
}

// New renders the statements. It does not touch the database.
func New(db *sql.DB, d dialects.Dialect, config Config) *Store {
	s := &Store{db: db, dialect: d, sql: d.Storage(), config: config, holder: holderOf(config.Instance)}
	s.traits = s.sql.Traits()
	s.Tables = query.NewTables(s.sql.Generated(), config.Table)
	s.idStep.Store(1)
	s.notes = notes{began: time.Now(), due: make(chan struct{}, 1), until: map[int64]int64{}, unwritten: map[int64]bool{}}
	s.claims = s.renderClaims()
	s.leases = s.renderLeases()
	s.completes = s.renderCompletes()
	s.returns = s.renderReturns()
	s.orders = s.renderOrders()
	s.uniques = s.renderUniques()
	s.purges = s.renderPurges()
	s.probe = s.renderProbe()
	s.remember = s.renderRemember()
	return s
}

// MaxRows is the most entries that one call should name or ask for.
func (s *Store) MaxRows() int { return s.traits.Rows }

func (s *Store) offset() int64 {
	if s.config.ClockOffset == nil {
		return 0
	}
	return s.config.ClockOffset().Microseconds()
}

// HostClock is this host's clock in the store's terms. Only on SQLite are stored times taken from it.
func (s *Store) HostClock() int64 { return time.Now().UnixMicro() + s.offset() }

func (s *Store) compile(spec query.Spec) *query.Template { return query.Compile(s.sql, spec) }

func (s *Store) bind(t *query.Template, args ...any) dialects.Statement {
	text, bound := t.Bind(s.offset(), args...)
	return dialects.Statement{SQL: text, Args: bound}
}

func (s *Store) query(t *query.Template, row func(dialects.Scanner) error, args ...any) dialects.Statement {
	statement := s.bind(t, args...)
	statement.Row = row
	return statement
}

// replanned is a query for which the preamble is not wanted, as in the
// application's transaction, and a plan from earlier may not be trusted.
func (s *Store) replanned(statement dialects.Statement) dialects.Statement {
	if d, ok := s.sql.(interface{ Replan([]any) []any }); ok {
		statement.Args = d.Replan(statement.Args)
	}
	return statement
}

// Select runs a query that is built for one use.
func (s *Store) Select(ctx context.Context, spec query.Spec, args query.Args, row func(dialects.Scanner) error) error {
	return dialects.Run(ctx, s.db, s.replanned(s.query(s.compile(spec), row, args...)))
}

// affected runs a statement and returns how many rows it changed.
func affected(ctx context.Context, r dialects.Runner, statement dialects.Statement) (int64, error) {
	result, err := r.ExecContext(ctx, statement.SQL, statement.Args...)
	if err != nil {
		return 0, err
	}
	return result.RowsAffected()
}

// collect returns a row callback that appends the only column to list.
func collect[T any](list *[]T) func(dialects.Scanner) error {
	var value T
	return func(row dialects.Scanner) error {
		err := row.Scan(&value)
		*list = append(*list, value)
		return err
	}
}

func (s *Store) chunks(list []int64) [][]int64 {
	return slices.Collect(slices.Chunk(list, s.traits.Rows))
}

func columns(list ...jet.Expression) []jet.Expression { return list }

func orderBy(list ...jet.OrderByClause) []jet.OrderByClause { return list }

func assign(list ...jet.ColumnAssigment) []jet.ColumnAssigment { return list }

// after is the condition (a, b) > (x, y).
func (s *Store) after(a, b, x, y jet.IntegerExpression) jet.BoolExpression {
	return jet.BoolExp(query.Sub(s.sql, query.After{A: a, B: b, X: x, Y: y}))
}
