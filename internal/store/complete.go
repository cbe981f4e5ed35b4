package store

import (
	"context"
	"database/sql"
	"errors"
	"slices"

	"github.com/jetoutbox/outbox/dialects"
	"github.com/jetoutbox/outbox/internal/query"
)

var errLeaseLost = errors.New("jetoutbox: lease lost")

type completeStatements struct{ archive, remove *query.Template }

func (s *Store) renderCompletes() completeStatements {
	e, a := s.Entries, s.Archive
	finished := s.selectHeld()
	finished.Columns = columns(e.ID, e.Nonce, e.CreatedAt, query.Now(), query.Now().ADD(query.Int(query.Arg(2))),
		e.Attempts.ADD(query.Const(1)), e.Name, e.Queue, e.OrderKey, e.UniqueKey, e.LastError, e.Errors, e.Meta, e.Payload)
	return completeStatements{
		archive: s.compile(query.Insert{Into: a.Table, From: &finished, Columns: a.AllColumns}),
		remove:  s.compile(query.Delete{From: e.Table, Where: s.held(), Expect: query.Int(query.Arg(2))}),
	}
}

// Completion returns the statements that finish entries in a handler's
// transaction. They fail unless every entry is still held.
func (s *Store) Completion(h Held) []dialects.Statement { return s.withPreamble(s.completion(h)) }

// Complete finishes all the entries or, if one is no longer held, none.
//
// MySQL waits for the lock of each row, even of one that is no longer ours. If
// others may have locked some, then rather than wait, Complete finishes none and
// returns the entries that it could not lock.
func (s *Store) Complete(ctx context.Context, h Held, contended bool) (missed []int64, err error) {
	defer func() {
		if missed != nil || errors.Is(err, errLeaseLost) {
			err = errors.Join(err, s.readIDStep(ctx)) // a changed step looks like this too
		}
	}()
	if !contended || s.traits.Compound || s.dialect.SingleWriter() {
		return nil, s.write(ctx, nil, s.completion(h)...)
	}
	err = s.transact(ctx, nil, func(r dialects.Runner) error {
		var locked []int64
		for _, ids := range s.chunks(h.IDs) {
			if err := dialects.Run(ctx, r, s.query(s.leases.renew.pick, collect(&locked), ids, h.Tokens)); err != nil {
				return err
			}
		}
		if len(locked) == len(h.IDs) {
			return dialects.Run(ctx, r, s.completion(h)...)
		}
		slices.Sort(locked)
		missed = slices.DeleteFunc(slices.Clone(h.IDs), func(id int64) bool { _, ok := slices.BinarySearch(locked, id); return ok })
		return nil
	})
	return missed, err
}

func (s *Store) completion(h Held) []dialects.Statement {
	var statements []dialects.Statement
	for _, ids := range s.chunks(h.IDs) {
		if s.config.Archive > 0 {
			statements = append(statements, s.bind(s.completes.archive, ids, h.Tokens, s.config.Archive.Microseconds()))
		}
		remove := s.bind(s.completes.remove, ids, h.Tokens, int64(len(ids)))
		if !s.traits.Compound {
			remove.Result = func(result sql.Result) error {
				n, err := result.RowsAffected()
				if err == nil && n != int64(len(ids)) {
					return errLeaseLost
				}
				return err
			}
		}
		statements = append(statements, remove)
	}
	return statements
}
