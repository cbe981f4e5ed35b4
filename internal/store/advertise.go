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
	kindHandler  = "handler"
	kindQueue    = "queue"
	kindInstance = "instance"
)

// Notices is what the control table says of queues and names.
type Notices struct {
	Paused []string
	// Handlers and Queues are those that a live process works.
	Handlers, Queues []string
}

// timeLeft returns, by kind and name, how far each control row's amount is ahead of the clock.
func (s *Store) timeLeft(ctx context.Context, kinds ...string) (map[string]map[string]time.Duration, error) {
	c := s.Control
	left := map[string]map[string]time.Duration{}
	for _, kind := range kinds {
		left[kind] = map[string]time.Duration{}
	}
	var args query.Args
	read := query.Select{From: c.Table, Columns: columns(c.Kind, c.Name, c.Amount.SUB(query.Now())), Where: oneOf(c.Kind, kinds, &args)}
	err := s.Select(ctx, read, args, func(row dialects.Scanner) error {
		var kind, name string
		var micros int64
		if err := row.Scan(&kind, &name, &micros); err != nil {
			return err
		}
		left[kind][name] = time.Duration(micros) * time.Microsecond
		return nil
	})
	return left, err
}

// Notices returns the pauses, and what has been advertised and has not expired.
func (s *Store) Notices(ctx context.Context) (Notices, error) {
	var n Notices
	left, err := s.timeLeft(ctx, kindPause, kindHandler, kindQueue)
	for kind, list := range map[string]*[]string{kindPause: &n.Paused, kindHandler: &n.Handlers, kindQueue: &n.Queues} {
		for name, d := range left[kind] {
			if d > 0 || kind == kindPause {
				*list = append(*list, name)
			}
		}
	}
	return n, err
}

// Advertise records that handlers and queues are worked for the time of life,
// and removes what has expired. It leaves alone a row that has most of its life
// ahead, so the writes do not grow with the number of processes.
func (s *Store) Advertise(ctx context.Context, handlers, queues []string, life time.Duration) error {
	return s.keepFresh(ctx, map[string][]string{kindHandler: handlers, kindQueue: queues}, life)
}

func (s *Store) keepFresh(ctx context.Context, names map[string][]string, life time.Duration) error {
	kinds := slices.Sorted(maps.Keys(names))
	for {
		left, err := s.timeLeft(ctx, kinds...)
		if err != nil {
			return err
		}
		var statements []dialects.Statement
		for _, kind := range kinds {
			statements = append(statements, s.refresh(kind, names[kind], left[kind], life)...)
		}
		if len(statements) == 0 {
			return nil
		}
		// After a conflict, the row that another process added is there to be read.
		if err := s.write(ctx, nil, statements...); !s.sql.IsConflict(err) {
			return err
		}
	}
}

func (s *Store) refresh(kind string, names []string, left map[string]time.Duration, life time.Duration) (statements []dialects.Statement) {
	c := s.Control
	expiry := query.Now().ADD(query.Const(life.Microseconds()))
	var missing, aging, expired []string
	for _, name := range slices.Sorted(slices.Values(names)) {
		if d, ok := left[name]; !ok {
			missing = append(missing, name)
		} else if d < life*3/4 {
			aging = append(aging, name)
		}
	}
	for name, d := range left {
		if d <= 0 && !slices.Contains(names, name) {
			expired = append(expired, name)
		}
	}
	for chunk := range slices.Chunk(missing, s.traits.Rows) {
		add := query.Insert{
			Into: c.Table, Columns: jet.ColumnList{c.Kind, c.Name, c.Amount},
			Values: columns(query.Word(kind), query.Text(query.PerRow(0)), expiry),
		}
		statements = append(statements, s.bind(s.compile(add), chunk))
	}
	for chunk := range slices.Chunk(aging, s.traits.Rows) {
		var args query.Args
		renew := query.Update{Table: c.Table, Set: assign(c.Amount.SET(expiry)), Where: c.Kind.EQ(query.Word(kind)).AND(oneOf(c.Name, chunk, &args))}
		statements = append(statements, s.bind(s.compile(renew), args...))
	}
	for chunk := range slices.Chunk(expired, s.traits.Rows) {
		var args query.Args
		remove := query.Delete{From: c.Table, Where: jet.AND(c.Kind.EQ(query.Word(kind)), oneOf(c.Name, chunk, &args), c.Amount.LT_EQ(query.Now()))}
		statements = append(statements, s.bind(s.compile(remove), args...))
	}
	return statements
}

func oneOf(column jet.ColumnString, values []string, args *query.Args) jet.BoolExpression {
	list := make([]jet.Expression, len(values))
	for i, value := range values {
		list[i] = args.Text(value)
	}
	return column.IN(list...)
}
