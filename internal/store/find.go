package store

import (
	"context"
	"math"
	"slices"
	"strconv"

	jet "github.com/go-jet/jet/v2/mysql"

	"github.com/jetoutbox/outbox/internal/query"
)

// A page is in id order, and no index but the primary key gives that order.
// Walking it is quick when many entries match, and the workers' indexes are
// quick when few do. Statistics cannot be trusted to say which, so find tries.
const (
	// nearRows is how many rows find walks at a time, for as long as nearMatches of them match.
	nearRows    = 4000
	nearMatches = 40
	// maxCandidates is how many ids it then takes from the indexes.
	maxCandidates = 5000
)

// search is a page that is being filled. Its filter's After is how far it has looked.
type search struct {
	*Store
	filter Filter
	limit  int
	ids    []int64
}

// find returns the ids of the first limit unfinished or dead entries that f selects.
func (s *Store) find(ctx context.Context, f Filter, limit int) ([]int64, error) {
	p := search{Store: s, filter: f, limit: limit}
	err := p.fill(ctx)
	return p.ids, err
}

func (p *search) fill(ctx context.Context) error {
	if len(p.filter.IDs) > 0 {
		return p.check(ctx, seqsOf(p.filter.IDs))
	}
	if done, err := p.walkNear(ctx); done || err != nil {
		return err
	}
	if done, err := p.tryIndexes(ctx); done || err != nil {
		return err
	}
	return p.walk(ctx, math.MaxInt64) // no index tells the matches from the rest
}

func (p *search) full() bool { return len(p.ids) == p.limit }

func (p *search) walkNear(ctx context.Context) (done bool, err error) {
	e := p.Entries
	next := query.Extend(p.sql, query.Select{
		From: e.Table, Index: query.Primary, Columns: columns(e.ID),
		Where: e.ID.GT(query.Int(query.Arg(0))), OrderBy: orderBy(e.ID), Limit: query.Const(1),
	}, "OFFSET "+strconv.Itoa(nearRows))
	for {
		var edge []int64
		if err := p.read(ctx, nil, p.query(next, collect(&edge), p.filter.After)); err != nil {
			return false, err
		}
		if len(edge) == 0 {
			return true, p.walk(ctx, math.MaxInt64)
		}
		before := len(p.ids)
		if err := p.walk(ctx, edge[0]); err != nil || p.full() || len(p.ids)-before < nearMatches {
			return p.full(), err
		}
	}
}

func (p *search) tryIndexes(ctx context.Context) (done bool, err error) {
	routes, narrow, err := p.routes(ctx, p.filter)
	if err != nil || !narrow {
		return false, err
	}
	ids, err := p.candidates(ctx, routes)
	if err != nil {
		return false, err
	}
	err = p.check(ctx, ids)
	return p.full() || len(ids) < maxCandidates, err
}

// candidates returns the lowest ids on the routes.
func (p *search) candidates(ctx context.Context, routes []route) (ids []int64, err error) {
	e := p.Entries
	id := e.ID.ADD(query.Const(0)) // a sum keeps the planner off the primary key
	for _, r := range routes {
		var args query.Args
		lowest := query.Select{
			From: e.Table, Index: r.index, Columns: columns(id), Where: r.where(&args).AND(id.GT(args.Int(p.filter.After))),
			OrderBy: orderBy(id), Limit: query.Const(maxCandidates),
		}
		// With its preamble, PostgreSQL does not guess that the range is large and read the table.
		if err := p.read(ctx, nil, p.query(p.compile(lowest), collect(&ids), args...)); err != nil {
			return nil, err
		}
	}
	slices.Sort(ids)
	ids = slices.Compact(ids) // an entry may have moved from one route to another
	return ids[:min(len(ids), maxCandidates)], nil
}

// check reads the rows of ids, until the page is full.
func (p *search) check(ctx context.Context, ids []int64) error {
	slices.Sort(ids)
	for _, chunk := range p.chunks(ids) {
		var args query.Args
		within := args.In(p.Entries.ID, chunk)
		if err := p.add(ctx, within, args, chunk[len(chunk)-1]); err != nil || p.full() {
			return err
		}
	}
	return nil
}

// walk reads the table up to an id, or until the page is full.
func (p *search) walk(ctx context.Context, last int64) error {
	var args query.Args
	id := p.Entries.ID
	within := id.GT(args.Int(p.filter.After)).AND(id.LT_EQ(args.Int(last)))
	return p.add(ctx, within, args, last)
}

// add adds the matches in a part of the primary key that ends at last.
func (p *search) add(ctx context.Context, within jet.BoolExpression, args query.Args, last int64) error {
	e := p.Entries
	_, where := p.where(p.filter, &args)
	matches := query.Select{
		From: e.Table, Index: query.Primary, Columns: columns(e.ID), Where: within.AND(opaque(where)),
		OrderBy: orderBy(e.ID), Limit: args.Int(int64(p.limit - len(p.ids))),
	}
	p.filter.After = max(p.filter.After, last)
	return p.Select(ctx, matches, args, collect(&p.ids))
}
