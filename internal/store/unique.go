package store

import (
	"context"
	"database/sql"
	"errors"
	"math"
	"time"

	jet "github.com/go-jet/jet/v2/postgres"

	"github.com/jetoutbox/outbox/dialects"
	"github.com/jetoutbox/outbox/internal/query"
)

// forever is the expiry of a key whose entry is unfinished. Its retention starts
// after the completion and apart from it, because a transaction that met the key
// as a duplicate may hold its lock, and a completion must not wait for that.
const forever = math.MaxInt64

type uniqueStatements struct {
	try, insert, live, dropExpired, drop *query.Template
	findWaiting, cancel, orphans         *query.Template
	retain                               taker
}

func (s *Store) renderUniques() uniqueStatements {
	e, u := s.Entries, s.Unique
	hash, name, key := query.Int(query.Arg(0)), query.Text(query.Arg(1)), query.Text(query.Arg(2))
	this := jet.AND(u.Hash.EQ(hash), u.Name.EQ(name), u.UniqueKey.EQ(key))
	insert := query.Insert{
		Into: u.Table, Columns: jet.ColumnList{u.Hash, u.Name, u.UniqueKey, u.Retention, u.ExpiresAt},
		Values: columns(hash, name, key, query.Int(query.Arg(3)), query.Const(forever)),
	}
	try := insert
	try.IfAbsent = u.Retention

	entry := query.Sub(s.sql, query.Select{From: e.Table, Index: query.Keyed, Columns: columns(e.ID), Where: e.UniqueHash.EQ(u.Hash), Limit: query.Const(1)})
	inUse := u.ExpiresAt.EQ(query.Const(forever))
	return uniqueStatements{
		try: s.compile(try), insert: s.compile(insert),
		live:        s.compile(query.Select{From: u.Table, Index: query.Primary, Columns: columns(u.ExpiresAt.SUB(query.Now())), Where: this}),
		dropExpired: s.compile(query.Delete{From: u.Table, Where: this.AND(u.ExpiresAt.LT_EQ(query.Now()))}),
		drop:        s.compile(query.Delete{From: u.Table, Where: this}),
		findWaiting: s.compile(query.Select{
			From: e.Table, Index: query.Keyed, Columns: columns(e.ID, jet.COALESCE(e.OrderHash, query.Const(0))),
			Where: jet.AND(e.UniqueHash.EQ(hash), e.Name.EQ(name), e.UniqueKey.EQ(key), s.unheld()),
		}),
		cancel: s.compile(query.Delete{From: e.Table, Where: e.ID.EQ(hash).AND(s.unheld())}),
		orphans: s.compile(query.Select{
			From: u.Table, Index: query.Expiry, Columns: columns(u.Hash, jet.COALESCE(entry, query.Const(0))),
			Where: inUse.AND(u.Hash.GT(hash)), OrderBy: orderBy(u.Hash), Limit: query.Const(orphanPage),
		}),
		retain: s.renderTaker(query.Take{
			Key: u.Hash, Set: assign(u.ExpiresAt.SET(query.Now().ADD(u.Retention))),
			// Subtracting zero keeps the planner off the expiry index.
			Only: u.ExpiresAt.SUB(query.Const(0)).EQ(query.Const(forever)),
			Select: query.Select{
				From: u.Table, Index: query.Primary, Columns: columns(u.Hash),
				Where: query.In(u.Hash, 0).AND(entry.IS_NULL()),
			},
		}, 1),
	}
}

// Tx is the application's transaction.
type Tx interface {
	dialects.Runner
	SQL() (*sql.Tx, error)
}

// UniqueKey is a task's unique key.
type UniqueKey struct{ Name, Key string }

func (k UniqueKey) args(more ...any) []any {
	return append([]any{uniqueHash(k.Name, k.Key), k.Name, k.Key}, more...)
}

// Reserve takes a unique key and reports whether it was free. Either way the
// transaction stays usable.
func (s *Store) Reserve(ctx context.Context, tx Tx, key UniqueKey, retention time.Duration) (bool, error) {
	args := key.args(ceilMicros(retention))
	if n, err := affected(ctx, tx, s.bind(s.uniques.try, args...)); err != nil || n == 1 {
		return err == nil, err
	}
	found, taken, err := s.lookUp(ctx, tx, key)
	if err != nil || taken {
		return false, err
	}
	if found {
		if err := dialects.Run(ctx, tx, s.replanned(s.bind(s.uniques.dropExpired, args...))); err != nil {
			return false, err
		}
	}
	// A conflict, with a row that a snapshot hides, would abort a PostgreSQL transaction.
	raw, err := tx.SQL()
	if err != nil {
		return false, err
	}
	control := func(text string) error {
		_, err := raw.ExecContext(ctx, text+" jetoutbox_unique")
		return err
	}
	if err := control("SAVEPOINT"); err != nil {
		return false, err
	}
	err = dialects.Run(ctx, tx, s.bind(s.uniques.insert, args...))
	switch {
	case err == nil:
		return true, control("RELEASE SAVEPOINT")
	case s.sql.IsConflict(err):
		return false, errors.Join(control("ROLLBACK TO SAVEPOINT"), control("RELEASE SAVEPOINT"))
	}
	return false, err
}

// Taken reports whether a key is in use or retained.
func (s *Store) Taken(ctx context.Context, tx Tx, key UniqueKey) (bool, error) {
	_, taken, err := s.lookUp(ctx, tx, key)
	return taken, err
}

func (s *Store) lookUp(ctx context.Context, tx Tx, key UniqueKey) (found, taken bool, err error) {
	var left []int64
	err = dialects.Run(ctx, tx, s.replanned(s.query(s.uniques.live, collect(&left), key.args()...)))
	return len(left) > 0, len(left) > 0 && left[0] > 0, err
}

// Unreserve frees a key at once.
func (s *Store) Unreserve(ctx context.Context, tx Tx, key UniqueKey) error {
	return dialects.Run(ctx, tx, s.replanned(s.bind(s.uniques.drop, key.args()...)))
}

// Cancel deletes the entry with a unique key, unless a worker holds it, and
// frees the key. It returns the entry's ordering hash, if it had one.
func (s *Store) Cancel(ctx context.Context, tx Tx, key UniqueKey) (cancelled bool, order int64, err error) {
	// Deleting through the key's index would lock a gap in it on MySQL.
	var id int64
	find := s.query(s.uniques.findWaiting, func(row dialects.Scanner) error { return row.Scan(&id, &order) }, key.args()...)
	if err := dialects.Run(ctx, tx, s.replanned(find)); err != nil || id == 0 {
		return false, 0, err
	}
	if n, err := affected(ctx, tx, s.replanned(s.bind(s.uniques.cancel, id))); err != nil || n == 0 {
		return false, 0, err
	}
	return true, order, s.Unreserve(ctx, tx, key)
}

// Retain starts the retention of keys whose entries are gone, and returns those
// that it reached. The others are locked just now, or in use again.
func (s *Store) Retain(ctx context.Context, hashes []int64) (done []int64, err error) {
	var takings []taking
	for _, chunk := range s.chunks(hashes) {
		takings = append(takings, taking{s.uniques.retain, []any{chunk}, keysInto(&done)})
	}
	err = s.take(ctx, nil, takings...)
	return done, err
}

const orphanPage = 1000

// RetainOrphans looks through a page of the keys in use for those whose entry
// ended just before a crash. It returns where to go on, or 0 at the end.
func (s *Store) RetainOrphans(ctx context.Context, after int64) (next int64, err error) {
	var orphans []int64
	seen := 0
	err = s.read(ctx, nil, s.query(s.uniques.orphans, func(row dialects.Scanner) error {
		var entry int64
		err := row.Scan(&next, &entry)
		if seen++; entry == 0 {
			orphans = append(orphans, next)
		}
		return err
	}, after))
	if err == nil && len(orphans) > 0 {
		_, err = s.Retain(ctx, orphans)
	}
	if seen < orphanPage {
		next = 0
	}
	return next, err
}
