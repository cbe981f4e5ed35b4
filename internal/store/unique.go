package store

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"math"
	"slices"
	"time"

	jet "github.com/go-jet/jet/v2/mysql"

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
	// tryEnded and insertEnded take a key whose retention starts at once.
	tryEnded, insertEnded              *query.Template
	liveAll, dropAllExpired, insertAll *query.Template
	links                              linkStatements
}

func (s *Store) renderUniques() uniqueStatements {
	e, u := s.Entries, s.Unique
	hash, name, key := query.Int(query.Arg(0)), query.Text(query.Arg(1)), query.Text(query.Arg(2))
	this := jet.AND(u.Hash.EQ(hash), u.Name.EQ(name), u.UniqueKey.EQ(key))
	retention, never := query.Int(query.Arg(3)), query.Const(forever)
	insert := func(hash, key, expiry jet.Expression, ifAbsent jet.ColumnInteger) *query.Template {
		return s.compile(query.Insert{
			Into: u.Table, Columns: jet.ColumnList{u.Hash, u.Name, u.UniqueKey, u.Retention, u.ExpiresAt},
			Values: columns(hash, name, key, retention, expiry), IfAbsent: ifAbsent,
		})
	}

	entry := query.Sub(s.sql, query.Select{From: e.Table, Index: query.Keyed, Columns: columns(e.ID), Where: e.UniqueHash.EQ(u.Hash), Limit: query.Const(1)})
	inUse := u.ExpiresAt.EQ(query.Const(forever))
	return uniqueStatements{
		try: insert(hash, key, never, u.Retention), insert: insert(hash, key, never, nil),
		tryEnded:    insert(hash, key, query.Now().ADD(retention), u.Retention),
		insertEnded: insert(hash, key, query.Now().ADD(retention), nil),
		insertAll:   insert(query.Int(query.PerRow(0)), query.Text(query.PerRow(2)), never, nil),
		liveAll: s.compile(query.Select{
			From: u.Table, Index: query.Primary, Columns: columns(u.ExpiresAt.SUB(query.Now()), u.Name, u.UniqueKey), Where: query.In(u.Hash, 0),
		}),
		dropAllExpired: s.compile(query.Delete{From: u.Table, Where: query.In(u.Hash, 0).AND(u.ExpiresAt.SUB(query.Now()).LT_EQ(query.Const(0)))}),
		links:          s.renderLinks(),
		live:           s.compile(query.Select{From: u.Table, Index: query.Primary, Columns: columns(u.ExpiresAt.SUB(query.Now())), Where: this}),
		dropExpired:    s.compile(query.Delete{From: u.Table, Where: this.AND(u.ExpiresAt.LT_EQ(query.Now()))}),
		drop:           s.compile(query.Delete{From: u.Table, Where: this}),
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
				// Needing only the key's columns, MySQL may read the whole key instead.
				Where: jet.AND(query.In(u.Hash, 0), u.Retention.GT_EQ(query.Const(0)), entry.IS_NULL()),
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
	return s.reserve(ctx, tx, key, retention, s.uniques.try, s.uniques.insert)
}

// ReserveEnded is [Store.Reserve] for work that has no entry, and ends with the transaction.
func (s *Store) ReserveEnded(ctx context.Context, tx Tx, key UniqueKey, retention time.Duration) (bool, error) {
	return s.reserve(ctx, tx, key, retention, s.uniques.tryEnded, s.uniques.insertEnded)
}

func (s *Store) reserve(ctx context.Context, tx Tx, key UniqueKey, retention time.Duration, try, insert *query.Template) (bool, error) {
	args := key.args(ceilMicros(retention))
	if n, err := affected(ctx, tx, s.bind(try, args...)); err != nil || n == 1 {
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
	err = dialects.Run(ctx, tx, s.bind(insert, args...))
	switch {
	case err == nil:
		return true, control("RELEASE SAVEPOINT")
	case s.sql.IsConflict(err):
		return false, errors.Join(control("ROLLBACK TO SAVEPOINT"), control("RELEASE SAVEPOINT"))
	}
	return false, err
}

// ErrContended means that another transaction took one of the keys just now.
// This one must be rolled back; the next will see that key as taken.
var ErrContended = errors.New("another transaction took a unique key")

// ReserveAll takes those of a name's unique keys that are free, and returns
// them. The transaction must be at READ COMMITTED, and one that can be repeated.
func (s *Store) ReserveAll(ctx context.Context, tx Tx, name string, keys []string, retention time.Duration) (map[string]bool, error) {
	free := make(map[string]bool, len(keys))
	for _, key := range keys {
		free[key] = true
	}
	var expired []int64
	err := s.byHash(ctx, tx, s.uniques.liveAll, name, keys, func(key string, left int64) {
		if left > 0 {
			delete(free, key)
		} else {
			expired = append(expired, uniqueHash(name, key))
		}
	})
	if err == nil {
		err = s.eachChunk(ctx, tx, s.uniques.dropAllExpired, expired, nil)
	}
	if err != nil {
		return nil, err
	}

	type hashed struct {
		hash int64
		key  string
	}
	sorted := make([]hashed, 0, len(free))
	for key := range free {
		sorted = append(sorted, hashed{uniqueHash(name, key), key})
	}
	// One order for all writers, so they cannot deadlock.
	slices.SortFunc(sorted, func(a, b hashed) int { return cmp.Compare(a.hash, b.hash) })
	for chunk := range slices.Chunk(sorted, s.insertRows(nil)) {
		hashes, keys := make([]int64, len(chunk)), make([]string, len(chunk))
		for i, h := range chunk {
			hashes[i], keys[i] = h.hash, h.key
		}
		err := dialects.Run(ctx, tx, s.bind(s.uniques.insertAll, hashes, name, keys, ceilMicros(retention)))
		if s.sql.IsConflict(err) {
			return nil, ErrContended
		} else if err != nil {
			return nil, err
		}
	}
	return free, nil
}

// byHash runs a query for a number, a name and a key, by a list of unique hashes.
func (s *Store) byHash(ctx context.Context, tx dialects.Runner, t *query.Template, name string, keys []string, found func(key string, n int64)) error {
	hashes := make([]int64, len(keys))
	for i, key := range keys {
		hashes[i] = uniqueHash(name, key)
	}
	return s.eachChunk(ctx, tx, t, hashes, func(row dialects.Scanner) error {
		var n int64
		var rowName, key string
		err := row.Scan(&n, &rowName, &key)
		if err == nil && rowName == name {
			found(key, n)
		}
		return err
	})
}

// eachChunk runs a statement whose only parameter is a list.
func (s *Store) eachChunk(ctx context.Context, tx dialects.Runner, t *query.Template, list []int64, row func(dialects.Scanner) error) error {
	slices.Sort(list)
	for _, chunk := range s.chunks(list) {
		if err := dialects.Run(ctx, tx, s.replanned(s.query(t, row, chunk))); err != nil {
			return err
		}
	}
	return nil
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
