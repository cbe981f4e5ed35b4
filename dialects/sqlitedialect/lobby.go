package sqlitedialect

import (
	"context"
	"database/sql"
	"sync"
	"time"

	"github.com/jetoutbox/outbox/dialects"
	"github.com/jetoutbox/outbox/dialects/internal/guard"
)

// reuseWait bounds the wait for the previous writer's connection. Only that one
// has a page cache that the last commit left valid. Nothing else depends on it.
const reuseWait = 10 * time.Millisecond

// A lobby is where writing transactions wait, first come first served, before
// they take a connection, so that a crowd of them leaves the pool to readers.
type lobby struct {
	seats chan struct{}
	// members are waiting, or have their transaction open.
	members int
	// last is closed when the transaction that was seated last has ended.
	last chan struct{}
}

// lobbies has a lobby for each database that is being written.
type lobbies struct {
	mu   sync.Mutex
	open map[*sql.DB]*lobby
}

// pass calls begin when it is the caller's turn.
func (ls *lobbies) pass(ctx context.Context, db *sql.DB, begin func() (dialects.Tx, error)) (dialects.Tx, error) {
	l, ended := ls.join(db), make(chan struct{})
	leave := sync.OnceFunc(func() {
		close(ended)
		ls.leave(db, l)
	})
	select {
	case l.seats <- struct{}{}:
		defer func() { <-l.seats }()
	case <-ctx.Done():
		leave()
		return nil, ctx.Err()
	}

	ls.mu.Lock()
	previous := l.last
	l.last = ended
	ls.mu.Unlock()
	if previous != nil {
		select {
		case <-previous:
		case <-time.After(reuseWait):
		}
	}
	tx, err := begin()
	if err != nil {
		leave()
		return nil, err
	}
	return member{tx, leave}, nil
}

func (ls *lobbies) join(db *sql.DB) *lobby {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	l := ls.open[db]
	if l == nil {
		seats := 1 // on a plain database, whoever is seated polls for the lock
		if guard.Owns(db) {
			seats = 8
		}
		l = &lobby{seats: make(chan struct{}, seats)}
		ls.open[db] = l
	}
	l.members++
	return l
}

func (ls *lobbies) leave(db *sql.DB, l *lobby) {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	if l.members--; l.members == 0 {
		delete(ls.open, db)
	}
}

// member is a transaction that leaves its lobby when it ends.
type member struct {
	dialects.Tx
	leave func()
}

func (m member) Commit(ctx context.Context, last ...dialects.Statement) error {
	defer m.leave()
	return m.Tx.Commit(ctx, last...)
}

func (m member) Rollback() error {
	defer m.leave()
	return m.Tx.Rollback()
}
