package store

import (
	"context"
	"slices"

	jet "github.com/go-jet/jet/v2/mysql"

	"github.com/jetoutbox/outbox/dialects"
	"github.com/jetoutbox/outbox/internal/query"
)

// Survey is all that a poll needs to know.
type Survey struct {
	Now int64
	// Next is, by name, the due time of the first entry that nobody holds.
	Next map[string]int64
	// Paused are the paused queues.
	Paused []string
	// Parked, Expired and KeysInUse say whether there is any parked entry,
	// anything to purge, and any unique key of an unfinished entry.
	Parked, Expired, KeysInUse bool
}

// What a row of the probe tells.
const (
	factNext = iota
	factNow
	factPaused
	factParked
	factExpired
	factKeysInUse
)

func (s *Store) renderProbe() *query.Template {
	e, u, a, c := s.Entries, s.Unique, s.Archive, s.Control
	zero, none := query.Const(0), query.Word("")
	flag := func(fact int64, from query.Select) query.Select {
		from.Columns = columns(query.Const(fact), none, zero)
		return from
	}
	return s.compile(query.Each{
		Members: query.All{{
			From: e.Table, Index: query.Ready, Columns: columns(query.Const(factNext), e.Name, e.RunAt),
			Where:   jet.AND(s.ready(), e.Name.EQ(query.Text(query.PerRow(0))), e.RunAt.GT_EQ(query.Int(query.Arg(1))), s.unheld()),
			OrderBy: orderBy(e.RunAt), Limit: query.Const(1),
		}},
		Also: []query.Select{
			{Columns: columns(query.Const(factNow), none, query.Now())},
			{From: c.Table, Columns: columns(query.Const(factPaused), c.Name, zero), Where: c.Kind.EQ(query.Word(kindPause))},
			flag(factParked, s.selectParked(zero, 1)),
			flag(factExpired, selectExpired(u.Table, u.Hash, u.ExpiresAt, 1)),
			flag(factExpired, selectExpired(a.Table, a.ID, a.ExpiresAt, 1)),
			flag(factKeysInUse, query.Select{From: u.Table, Index: query.Expiry, Where: u.ExpiresAt.EQ(query.Const(forever)), Limit: query.Const(1)}),
		},
	})
}

// Probe surveys the table for names, among entries due at or after from.
// A regular poll is planned afresh, which makes it one statement with no
// preamble; those that come in quick succession reuse their plan.
func (s *Store) Probe(ctx context.Context, names []string, from int64, regular bool) (Survey, error) {
	survey := Survey{Next: map[string]int64{}}
	scan := func(row dialects.Scanner) error {
		var fact, value int64
		var name string
		err := row.Scan(&fact, &name, &value)
		switch fact {
		case factNext:
			survey.Next[name] = value
		case factNow:
			survey.Now = value
		case factPaused:
			survey.Paused = append(survey.Paused, name)
		case factParked:
			survey.Parked = true
		case factExpired:
			survey.Expired = true
		case factKeysInUse:
			survey.KeysInUse = true
		}
		return err
	}
	if len(names) == 0 {
		names = []string{""}
	}
	var statements []dialects.Statement
	for chunk := range slices.Chunk(names, s.traits.Branches) {
		statement := s.query(s.probe, scan, chunk, from)
		if regular {
			statement = s.replanned(statement)
		}
		statements = append(statements, statement)
	}
	var err error
	if regular {
		err = dialects.Run(ctx, s.db, statements...)
	} else {
		err = s.read(ctx, nil, statements...)
	}
	return survey, err
}
