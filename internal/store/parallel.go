package store

import "golang.org/x/sync/errgroup"

const maxReaders = 4

// readers is how many connections an operator's query may take: at most a
// quarter of the pool, which is the application's too.
func (s *Store) readers() int {
	if size := s.db.Stats().MaxOpenConnections; size > 0 {
		return min(max(size/4, 1), maxReaders)
	}
	return maxReaders
}

// inParallel runs the parts of a large read. MySQL and SQLite give one statement only one core.
func (s *Store) inParallel(parts int, read func(part int) error) error {
	var group errgroup.Group
	group.SetLimit(s.readers())
	for part := range parts {
		group.Go(func() error { return read(part) })
	}
	return group.Wait()
}
