package store

import (
	"slices"

	"golang.org/x/sync/errgroup"
)

const maxReaders = 4

// readAll reads the parts on several connections, and joins the results in order.
func readAll[P, R any](s *Store, parts []P, read func(P) ([]R, error)) ([]R, error) {
	results := make([][]R, len(parts))
	var group errgroup.Group
	group.SetLimit(s.readers())
	for i, part := range parts {
		group.Go(func() (err error) {
			results[i], err = read(part)
			return err
		})
	}
	err := group.Wait()
	return slices.Concat(results...), err
}

// readers takes at most a quarter of the pool, which is the application's too.
func (s *Store) readers() int {
	if size := s.db.Stats().MaxOpenConnections; size > 0 {
		return min(max(size/4, 1), maxReaders)
	}
	return maxReaders
}
