package store

import (
	"context"
	"database/sql"
	"fmt"
	"maps"
	"math"
	"slices"
	"sync"
	"time"

	jet "github.com/go-jet/jet/v2/mysql"

	"github.com/jetoutbox/outbox/dialects"
	"github.com/jetoutbox/outbox/internal/query"
)

// Leases are in no index, so finding the held entries would take a read of every
// row. Instead a holder notes, in the control table, the blocks of ids in which
// it has leases, and when it is busy those that it will come to next. Only
// operators' queries depend on the notes.
const (
	kindBlock = "block"
	blockBits = 8
	// tailBlocks are the newest, where entries that are born leased may not be noted yet.
	tailBlocks = 16
	// maxAhead is the most blocks that are noted in advance.
	maxAhead = 64
	// noteSlack is how long a note outlasts the lease that it was written for,
	// and so how long it serves later ones.
	noteSlack = 15 * time.Second
)

// notes has, by block, until when this process's note holds.
type notes struct {
	mu    sync.Mutex
	until map[int64]int64
}

// missing returns the blocks of ids whose note does not hold until end.
func (n *notes) missing(ids []int64, end int64) (blocks []int64) {
	n.mu.Lock()
	defer n.mu.Unlock()
	last := int64(-1)
	for _, id := range ids {
		if block := id >> blockBits; block != last && n.until[block] < end {
			blocks = append(blocks, block)
		}
		last = id >> blockBits
	}
	slices.Sort(blocks)
	return slices.Compact(blocks)
}

func (n *notes) add(blocks []int64, now, until int64) {
	n.mu.Lock()
	defer n.mu.Unlock()
	maps.DeleteFunc(n.until, func(_, until int64) bool { return until < now })
	for _, block := range blocks {
		n.until[block] = max(n.until[block], until)
	}
}

func (s *Store) renderNote() *query.Template {
	c := s.Control
	return s.compile(query.Insert{
		Into: c.Table, Columns: jet.ColumnList{c.Kind, c.Name, c.Amount},
		Values: columns(query.Word(kindBlock), query.Text(query.PerRow(0)), query.Now().ADD(query.Int(query.Arg(1)))),
	})
}

// Noted reports whether operators can find an entry for as long as a new lease lasts.
func (s *Store) Noted(id int64, lease time.Duration) bool {
	return s.notes.missing([]int64{id}, s.HostClock()+lease.Microseconds()) == nil
}

// NoteBorn makes sure of that for entries that were inserted with a lease.
func (s *Store) NoteBorn(ctx context.Context, ids []int64, lease time.Duration) {
	s.noteHeld(ctx, nil, ids, lease, maxAhead/2)
}

// noteHeld must not hold up the work, so it leaves a failure to the next renewal.
func (s *Store) noteHeld(ctx context.Context, conn *sql.Conn, ids []int64, lease time.Duration, ahead int) {
	now, life := s.HostClock(), (lease + noteSlack).Microseconds()
	blocks := s.notes.missing(ids, now+lease.Microseconds())
	if blocks == nil {
		return
	}
	for range min(ahead, maxAhead) {
		blocks = append(blocks, blocks[len(blocks)-1]+1)
	}
	// Notes are only ever added, each under a name of its own, so no holder waits for another.
	var statements []dialects.Statement
	for chunk := range slices.Chunk(spansOf(blocks, math.MaxInt64), s.traits.Rows) {
		names := make([]string, len(chunk))
		for i, sp := range chunk {
			names[i] = fmt.Sprintf("%d %d %x", sp.after, sp.last, NewToken())
		}
		statements = append(statements, s.bind(s.addNotes, names, life))
	}
	if s.write(ctx, conn, statements...) == nil {
		s.notes.add(blocks, now, now+life)
	}
}

// heldBlocks returns, in order, the blocks from first to last in which an entry may be held.
func (s *Store) heldBlocks(ctx context.Context, first, last int64) ([]int64, error) {
	c := s.Control
	blocks := map[int64]bool{}
	add := func(sp span) {
		for block := max(sp.after+1, first) >> blockBits; block <= min(sp.last, last)>>blockBits; block++ {
			blocks[block] = true
		}
	}
	add(span{last - tailBlocks<<blockBits, last})
	live := query.Select{From: c.Table, Columns: columns(c.Name), Where: c.Kind.EQ(query.Word(kindBlock)).AND(c.Amount.GT_EQ(query.Now()))}
	err := s.Select(ctx, live, nil, func(row dialects.Scanner) error {
		var name string
		var sp span
		if err := row.Scan(&name); err != nil {
			return err
		}
		_, err := fmt.Sscan(name, &sp.after, &sp.last)
		add(sp)
		return err
	})
	return slices.Sorted(maps.Keys(blocks)), err
}

// span is the ids above after, up to last.
type span struct{ after, last int64 }

// spansOf joins adjacent blocks, up to most of them.
func spansOf(blocks []int64, most int64) (spans []span) {
	for _, block := range blocks {
		next := span{block<<blockBits - 1, (block+1)<<blockBits - 1}
		if n := len(spans) - 1; n >= 0 && spans[n].last == next.after && (next.last-spans[n].after)>>blockBits <= most {
			spans[n].last = next.last
		} else {
			spans = append(spans, next)
		}
	}
	return spans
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
