package store

import (
	"context"

	jet "github.com/go-jet/jet/v2/mysql"

	"github.com/jetoutbox/outbox/dialects"
	"github.com/jetoutbox/outbox/internal/query"
)

// A block is the ids that differ only in their lowest bits.
const (
	blockBits = 8
	// tailBlocks are the newest, whose rows operators' queries always read.
	tailBlocks = 48
)

// span is the ids above after, up to last.
type span struct{ after, last int64 }

func spanOf(block int64) span { return span{block<<blockBits - 1, (block+1)<<blockBits - 1} }

// spansOf joins adjacent blocks, up to most of them.
func spansOf(blocks []int64, most int64) (spans []span) {
	for _, block := range blocks {
		next := spanOf(block)
		if n := len(spans) - 1; n >= 0 && spans[n].last == next.after && (next.last-spans[n].after)>>blockBits <= most {
			spans[n].last = next.last
		} else {
			spans = append(spans, next)
		}
	}
	return spans
}

// split cuts parts of a size off the newest ids, where a backlog lies, and leaves the rest whole.
func (sp span) split(size int64, most int) (parts []span) {
	for ; sp.last-size > sp.after && len(parts) < most; sp.last -= size {
		parts = append(parts, span{sp.last - size, sp.last})
	}
	return append(parts, sp)
}

func (s *Store) within(sp span, args *query.Args) jet.BoolExpression {
	return s.Entries.ID.GT(args.Int(sp.after)).AND(s.Entries.ID.LT_EQ(args.Int(sp.last)))
}

// extent returns the lowest and highest id, which are 0 in an empty table, and the time.
func (s *Store) extent(ctx context.Context) (first, last, now int64, err error) {
	e := s.Entries
	end := func(id jet.Expression) jet.Expression {
		return jet.COALESCE(query.Sub(s.sql, query.Select{From: e.Table, Columns: columns(id)}), query.Const(0))
	}
	ends := query.Select{Columns: columns(end(jet.MIN(e.ID)), end(jet.MAX(e.ID)), query.Now())}
	err = s.Select(ctx, ends, nil, func(row dialects.Scanner) error { return row.Scan(&first, &last, &now) })
	return first, last, now, err
}
