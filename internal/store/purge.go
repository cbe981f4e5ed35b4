package store

import (
	"context"

	jet "github.com/go-jet/jet/v2/mysql"

	"github.com/jetoutbox/outbox/internal/query"
)

// purgeBatch keeps a purge's transaction, and its locks, short.
const purgeBatch = 500

// selectExpired reads the oldest expired rows. The bound of zero is the partial index's.
func selectExpired(t query.Table, key, expiresAt jet.ColumnInteger, limit int64) query.Select {
	return query.Select{
		From: t, Index: query.Expiry, Columns: columns(key), OrderBy: orderBy(expiresAt), Limit: query.Const(limit),
		Where: expiresAt.GT(query.Const(0)).AND(expiresAt.LT_EQ(query.Now())),
	}
}

func (s *Store) renderPurges() [2]taker {
	purge := func(t query.Table, key, expiresAt jet.ColumnInteger) taker {
		return s.renderTaker(query.Take{
			Select: selectExpired(t, key, expiresAt, purgeBatch), Key: key,
			Only: expiresAt.SUB(query.Now()).LT_EQ(query.Const(0)),
		}, 0)
	}
	u, a := s.Unique, s.Archive
	return [2]taker{purge(u.Table, u.Hash, u.ExpiresAt), purge(a.Table, a.ID, a.ExpiresAt)}
}

// Purge deletes a batch of expired unique keys and archived entries, and
// reports whether more may be waiting.
func (s *Store) Purge(ctx context.Context) (more bool, err error) {
	var keys, archived []int64
	err = s.take(ctx, nil, taking{s.purges[0], nil, keysInto(&keys)}, taking{s.purges[1], nil, keysInto(&archived)})
	return len(keys) == purgeBatch || len(archived) == purgeBatch, err
}
