package store

import (
	"context"
	"time"
)

// holderOf is what an entry bears of its holder's name. The name itself would
// need a fixed sixth of a typical row for a claim to rewrite it in place, and so
// is kept once, in the control table.
func holderOf(instance string) int64 { return max(1, hash(instance)>>32) }

// Sign lets other processes tell this one's name from its entries, for the time of life.
func (s *Store) Sign(ctx context.Context, life time.Duration) error {
	return s.keepFresh(ctx, kindInstance, map[string]string{s.config.Instance: ""}, life, 0)
}

// holders returns the names of this process and of those that have signed.
func (s *Store) holders(ctx context.Context) (map[int64]string, error) {
	signed, err := s.noted(ctx, s.db, kindInstance)
	names := map[int64]string{}
	for _, name := range append(signed, s.config.Instance) {
		names[holderOf(name)] = name
	}
	return names, err
}
