package sqlitedialect

import (
	"database/sql"
	"sync"
)

// A lobby is where writing transactions wait, first come first served, before
// they take a connection, so that a crowd of them leaves the pool to readers.
type lobby struct {
	seats   chan struct{}
	waiting int
}

// lobbies has a lobby for each database that somebody is waiting for.
type lobbies struct {
	mu   sync.Mutex
	open map[*sql.DB]*lobby
}

func (ls *lobbies) join(db *sql.DB, seats int) *lobby {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	l := ls.open[db]
	if l == nil {
		l = &lobby{seats: make(chan struct{}, seats)}
		ls.open[db] = l
	}
	l.waiting++
	return l
}

func (ls *lobbies) leave(db *sql.DB, l *lobby) {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	if l.waiting--; l.waiting == 0 {
		delete(ls.open, db)
	}
}
