package store

import (
	"context"
	"maps"
	"slices"
	"time"

	jet "github.com/go-jet/jet/v2/mysql"

	"github.com/jetoutbox/outbox/dialects"
	"github.com/jetoutbox/outbox/internal/query"
)

// The kinds of control row that live processes keep fresh. Their amount is when
// they expire. Processes share a row, so none may remove it as it stops.
const (
	kindHandler  = "handler" // its detail is the queue
	kindInstance = "instance"
)

// remembered is how long an expired handler row is kept, for the queue that it names.
const remembered = 30 * 24 * time.Hour

// Notices is what the control table says of queues and names.
type Notices struct {
	Paused []string
	// Handlers are the names that a live process works, and Former those that one did.
	Handlers, Former Queues
}

// notice is a control row. left is how far its amount is ahead of the clock.
type notice struct {
	detail string
	left   time.Duration
}

// notices returns control rows by kind and name.
func (s *Store) notices(ctx context.Context, kinds ...string) (map[string]map[string]notice, error) {
	c := s.Control
	rows := map[string]map[string]notice{}
	for _, kind := range kinds {
		rows[kind] = map[string]notice{}
	}
	var args query.Args
	read := query.Select{From: c.Table, Columns: columns(c.Kind, c.Name, c.Detail, c.Amount.SUB(query.Now())), Where: oneOf(c.Kind, kinds, &args)}
	err := s.Select(ctx, read, args, func(row dialects.Scanner) error {
		var kind, name, detail string
		var micros int64
		if err := row.Scan(&kind, &name, &detail, &micros); err != nil {
			return err
		}
		rows[kind][name] = notice{detail, time.Duration(micros) * time.Microsecond}
		return nil
	})
	return rows, err
}

// Notices returns the pauses, and what has been advertised.
func (s *Store) Notices(ctx context.Context) (Notices, error) {
	rows, err := s.notices(ctx, kindPause, kindHandler)
	n := Notices{Paused: slices.Collect(maps.Keys(rows[kindPause])), Handlers: Queues{}, Former: Queues{}}
	for name, handler := range rows[kindHandler] {
		if handler.left > 0 {
			n.Handlers[name] = handler.detail
		} else if handler.left > -remembered {
			n.Former[name] = handler.detail
		}
	}
	return n, err
}

// Advertise records, for the time of life, the queue that each name is worked in,
// and removes what has long expired. It leaves alone a row that is right and has most
// of its life ahead, so the writes do not grow with the number of processes.
func (s *Store) Advertise(ctx context.Context, queueOf Queues, life time.Duration) error {
	return s.keepFresh(ctx, kindHandler, queueOf, life, remembered)
}

// keepFresh is given the detail of each name, and how long rows are kept past their life.
func (s *Store) keepFresh(ctx context.Context, kind string, wanted map[string]string, life, kept time.Duration) error {
	for {
		rows, err := s.notices(ctx, kind)
		if err != nil {
			return err
		}
		statements := append(s.refresh(kind, wanted, rows[kind], life), s.expire(kind, wanted, rows[kind], kept)...)
		if len(statements) == 0 {
			return nil
		}
		// After a conflict, the row that another process added is there to be read.
		if err := s.write(ctx, nil, statements...); !s.sql.IsConflict(err) {
			return err
		}
	}
}

func (s *Store) refresh(kind string, wanted map[string]string, rows map[string]notice, life time.Duration) (statements []dialects.Statement) {
	c := s.Control
	expiry := query.Now().ADD(query.Const(life.Microseconds()))
	var missing []string
	stale := map[string][]string{}
	for _, name := range slices.Sorted(maps.Keys(wanted)) {
		if row, ok := rows[name]; !ok {
			missing = append(missing, name)
		} else if detail := wanted[name]; row.left < life*3/4 || row.detail != detail {
			stale[detail] = append(stale[detail], name)
		}
	}
	for chunk := range slices.Chunk(missing, s.traits.Rows) {
		add := query.Insert{
			Into: c.Table, Columns: jet.ColumnList{c.Kind, c.Name, c.Detail, c.Amount},
			Values: columns(query.Word(kind), query.Text(query.PerRow(0)), query.Text(query.PerRow(1)), expiry),
		}
		details := make([]string, len(chunk))
		for i, name := range chunk {
			details[i] = wanted[name]
		}
		statements = append(statements, s.bind(s.compile(add), chunk, details))
	}
	for _, detail := range slices.Sorted(maps.Keys(stale)) {
		for chunk := range slices.Chunk(stale[detail], s.traits.Rows) {
			var args query.Args
			renew := query.Update{
				Table: c.Table, Set: assign(c.Amount.SET(expiry), c.Detail.SET(args.Text(detail))),
				Where: c.Kind.EQ(query.Word(kind)).AND(oneOf(c.Name, chunk, &args)),
			}
			statements = append(statements, s.bind(s.compile(renew), args...))
		}
	}
	return statements
}

func (s *Store) expire(kind string, wanted map[string]string, rows map[string]notice, kept time.Duration) (statements []dialects.Statement) {
	c := s.Control
	expired := slices.DeleteFunc(slices.Sorted(maps.Keys(rows)), func(name string) bool {
		_, ours := wanted[name]
		return ours || rows[name].left > -kept
	})
	for chunk := range slices.Chunk(expired, s.traits.Rows) {
		var args query.Args
		remove := query.Delete{From: c.Table, Where: jet.AND(c.Kind.EQ(query.Word(kind)), oneOf(c.Name, chunk, &args), c.Amount.LT_EQ(query.Now()))}
		statements = append(statements, s.bind(s.compile(remove), args...))
	}
	return statements
}
