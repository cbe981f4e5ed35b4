package store

import (
	"context"
	"database/sql"
	"slices"
	"time"

	jet "github.com/go-jet/jet/v2/mysql"

	"github.com/jetoutbox/outbox/dialects"
	"github.com/jetoutbox/outbox/internal/query"
)

// Draft is an entry to insert. Its ID and CreatedAt are filled in on the way.
type Draft struct {
	Row
	Queue string
	// It is due after Delay and no sooner than NotBefore.
	Delay     time.Duration
	NotBefore int64
}

// Timed reports whether the entry may not be due at once.
func (d *Draft) Timed() bool { return d.Delay > 0 || d.NotBefore > 0 }

// maxInsertBytes keeps a statement, even in hexadecimal, under the servers' packet limits.
const maxInsertBytes = 1 << 20

// insertShape says which columns an INSERT names. The rest take their defaults.
type insertShape struct {
	many, mixed, leased, meta, timed, ordered, unique bool
	// recalls: the time and the token come from a statement of their own.
	recalls bool
}

// recallRows is the size from which that statement saves more than its round trip costs.
const recallRows = 8

// The arguments of an INSERT.
const (
	argNonce = iota
	argCreated
	argToken
	argHolder
	argLease
	argName
	argQueue
	argPayload
	argMeta
	argDelay
	argNotBefore
	argOrderHash
	argOrderKey
	argUniqueHash
	argUniqueKey
	insertArgs
)

func (s *Store) renderInsert(shape insertShape) *query.Template {
	if t, ok := s.inserts.Load(shape); ok {
		return t.(*query.Template)
	}
	e := s.Entries
	insert := query.Insert{Into: e.Table, ID: e.ID}
	add := func(column jet.Column, value jet.Expression) {
		insert.Columns, insert.Values = append(insert.Columns, column), append(insert.Values, value)
	}
	at := func(arg int, perRow bool) query.Position {
		if perRow {
			return query.PerRow(arg)
		}
		return query.Arg(arg)
	}
	row := func(arg int) query.Position { return at(arg, shape.many) }
	now, token := query.Now(), s.bornToken(shape.many)
	if shape.recalls {
		now, token = query.Recall("now"), query.Recall("token")
	}

	add(e.Nonce, query.Int(query.Arg(argNonce)))
	add(e.CreatedAt, query.Int(query.Arg(argCreated)))
	add(e.Name, query.Text(at(argName, shape.mixed)))
	add(e.Queue, query.Text(at(argQueue, shape.mixed)))
	add(e.Payload, query.Blob(row(argPayload)))
	if shape.timed {
		due, notBefore := now.ADD(query.Int(row(argDelay))), query.Int(row(argNotBefore))
		due = ifElse(notBefore.GT(due), notBefore, due)
		add(e.RunAt, due)
		add(e.Shelf, onShelf(shelfDelayed, due))
	} else {
		add(e.RunAt, now)
	}
	if shape.leased {
		add(e.Token, token)
		add(e.Holder, query.Int(query.Arg(argHolder)))
		add(e.LeaseUntil, now.ADD(query.Int(query.Arg(argLease))))
	}
	if shape.meta {
		add(e.Meta, query.Text(row(argMeta)))
	}
	if shape.ordered {
		add(e.OrderHash, jet.NULLIF(query.Int(row(argOrderHash)), query.Const(0)))
		add(e.OrderKey, query.Text(row(argOrderKey)))
	}
	if shape.unique {
		add(e.UniqueHash, jet.NULLIF(query.Int(row(argUniqueHash)), query.Const(0)))
		add(e.UniqueKey, query.Text(row(argUniqueKey)))
	}
	t := s.compile(insert)
	s.inserts.Store(shape, t)
	return t
}

func (s *Store) bornToken(many bool) jet.IntegerExpression {
	token := query.Int(query.Arg(argToken))
	if !many || s.traits.IDStep == "" {
		return token
	}
	// Should the step have changed, no fence may match the ids we work out.
	return ifElse(jet.RawInt(s.traits.IDStep).EQ(query.Const(1)), token, query.Const(-1))
}

func (s *Store) renderRemember() *query.Template {
	if !s.traits.Variables {
		return nil
	}
	return s.compile(query.Remember{Names: []string{"now", "token"}, Values: columns(query.Now(), s.bornToken(true))})
}

// Insert returns the statements that store the drafts, in order; with a lease,
// as already claimed. The ids are there once the statements have run.
//
// The ordering keys are locked first and until the commit, so that within a
// key the ids, taken afterwards, are in commit order.
func (s *Store) Insert(drafts []*Draft, lease *Lease) []dialects.Statement {
	statements := s.lockKeys(drafts)
	nonce, created := newNonce(), s.HostClock()
	for len(drafts) > 0 {
		n, size := 0, 0
		for n < min(len(drafts), s.insertRows(lease)) && size < maxInsertBytes {
			drafts[n].ID.Nonce, drafts[n].CreatedAt = nonce, created
			size += len(drafts[n].Payload) + len(drafts[n].Meta)
			n++
		}
		statements = s.appendChunk(statements, drafts[:n], lease)
		drafts = drafts[n:]
	}
	return statements
}

func (s *Store) insertRows(lease *Lease) int {
	switch {
	case s.dialect.SingleWriter():
		return 100 // there is no round trip to save, and each length is parsed anew
	case lease != nil && s.idStep.Load() != 1:
		// A cluster changes the step as members come and go, and a worker that
		// had guessed an id would complete another entry than it ran.
		return 1
	}
	return s.traits.Rows
}

func (s *Store) appendChunk(statements []dialects.Statement, drafts []*Draft, lease *Lease) []dialects.Statement {
	first := drafts[0]
	shape := insertShape{many: len(drafts) > 1, leased: lease != nil, recalls: s.remember != nil && len(drafts) >= recallRows}
	for _, d := range drafts {
		shape.mixed = shape.mixed || d.Name != first.Name || d.Queue != first.Queue
		shape.meta = shape.meta || len(d.Meta) > 0
		shape.timed = shape.timed || d.Timed()
		shape.ordered = shape.ordered || d.OrderKey != ""
		shape.unique = shape.unique || d.UniqueKey != ""
	}
	var args [insertArgs]any
	args[argNonce], args[argCreated], args[argToken] = first.ID.Nonce, first.CreatedAt, int64(0)
	args[argName], args[argQueue] = first.Name, first.Queue
	args[argPayload] = column(drafts, func(d *Draft) []byte { return d.Payload })
	if shape.mixed {
		args[argName] = column(drafts, func(d *Draft) string { return d.Name })
		args[argQueue] = column(drafts, func(d *Draft) string { return d.Queue })
	}
	if shape.leased {
		args[argToken], args[argHolder], args[argLease] = lease.Token, s.holder, lease.For.Microseconds()
	}
	if shape.meta {
		args[argMeta] = column(drafts, func(d *Draft) string { return string(d.Meta) })
	}
	if shape.timed {
		args[argDelay] = column(drafts, func(d *Draft) int64 { return ceilMicros(d.Delay) })
		args[argNotBefore] = column(drafts, func(d *Draft) int64 { return d.NotBefore })
	}
	if shape.ordered {
		args[argOrderHash] = column(drafts, func(d *Draft) int64 { return d.OrderHash() })
		args[argOrderKey] = column(drafts, func(d *Draft) string { return d.OrderKey })
	}
	if shape.unique {
		args[argUniqueHash] = column(drafts, func(d *Draft) int64 { return d.UniqueHash() })
		args[argUniqueKey] = column(drafts, func(d *Draft) string { return d.UniqueKey })
	}
	if shape.recalls {
		statements = append(statements, s.bind(s.remember, args[:]...))
	}
	statement := s.bind(s.renderInsert(shape), args[:]...)
	s.captureIDs(&statement, drafts)
	return append(statements, statement)
}

func (s *Store) captureIDs(statement *dialects.Statement, drafts []*Draft) {
	if s.traits.Compound {
		next := 0
		statement.Row = func(row dialects.Scanner) error {
			next++
			return row.Scan(&drafts[next-1].ID.Seq)
		}
		return
	}
	statement.Result = func(result sql.Result) error {
		id, err := result.LastInsertId()
		if s.traits.IDStep == "" {
			id -= int64(len(drafts) - 1)
		}
		step := s.idStep.Load()
		for i, d := range drafts {
			d.ID.Seq = id + int64(i)*step
		}
		return err
	}
}

// readIDStep learns how far apart the ids of one INSERT are.
func (s *Store) readIDStep(ctx context.Context) error {
	if s.traits.IDStep == "" {
		return nil
	}
	var step int64
	if err := s.db.QueryRowContext(ctx, "SELECT "+s.traits.IDStep).Scan(&step); err != nil {
		return err
	}
	s.idStep.Store(step)
	return nil
}

func (s *Store) lockKeys(drafts []*Draft) []dialects.Statement {
	if s.orders.lock == nil {
		return nil
	}
	var buckets []int64
	for _, d := range drafts {
		if d.OrderKey != "" {
			buckets = append(buckets, d.OrderHash()%query.Buckets)
		}
	}
	if buckets == nil {
		return nil
	}
	slices.Sort(buckets) // one order for all writers, so they cannot deadlock
	return []dialects.Statement{s.bind(s.orders.lock, slices.Compact(buckets))}
}

// column returns one value for a single draft, else a slice.
func column[T any](drafts []*Draft, value func(*Draft) T) any {
	if len(drafts) == 1 {
		return value(drafts[0])
	}
	values := make([]T, len(drafts))
	for i, d := range drafts {
		values[i] = value(d)
	}
	return values
}

// ceilMicros rounds up, so that nothing is early.
func ceilMicros(d time.Duration) int64 {
	if d <= 0 {
		return 0
	}
	return (d - 1).Microseconds() + 1
}
