package store

import (
	"context"
	"math"
	"slices"
	"strconv"

	jet "github.com/go-jet/jet/v2/mysql"

	"github.com/jetoutbox/outbox/internal/query"
	"github.com/jetoutbox/outbox/listener"
)

// A page is in id order, and no index but the primary key gives that order.
// Walking it is quick when many entries match, and the workers' indexes are
// quick when few do. Statistics cannot be trusted to say which, so find tries.
const (
	// nearRows is how many rows find walks at a time, for as long as nearMatches of them match.
	nearRows    = 2000
	nearMatches = 20
	// fewCandidates is how many ids it then takes from the indexes without sorting any out.
	fewCandidates = 4000
	// shortWalk is the distance within which walking to known matches beats passing a long timed route.
	shortWalk = 100_000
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
	switch {
	case len(p.filter.IDs) > 0:
		return p.check(ctx, seqsOf(p.filter.IDs))
	case p.filter.State == listener.Running:
		return p.walkHeld(ctx)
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

func (p *search) walkHeld(ctx context.Context) error {
	first, last, _, err := p.extent(ctx)
	if err != nil {
		return err
	}
	blocks, err := p.heldBlocks(ctx, max(first, p.filter.After), last)
	for _, sp := range spansOf(blocks, math.MaxInt64) {
		if err == nil && !p.full() {
			p.filter.After = max(p.filter.After, sp.after)
			err = p.walk(ctx, sp.last)
		}
	}
	return err
}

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

// tryIndexes finds all ids on the filter's routes up to a bound. A database is
// far quicker at passing over those beyond it than at sorting them, so each
// sample that turns out too large sets a lower one. The lowest ids are mostly
// at one end of a route, so the samples take turns.
func (p *search) tryIndexes(ctx context.Context) (done bool, err error) {
	wanted := 2 * (p.limit - len(p.ids)) // their rows may rule some out
	sc := scan{within: span{p.filter.After, math.MaxInt64}, limit: max(fewCandidates, 4*wanted)}
	if sc.routes, err = p.routes(ctx, p.filter, &sc.args); err != nil || sc.routes == nil {
		return false, err
	}
	for ; ; sc.limit, sc.backwards = 4*sc.limit, !sc.backwards {
		ids, timed, err := p.sample(ctx, sc)
		if err != nil {
			return false, err
		}
		if len(ids) < sc.limit {
			err = p.check(ctx, ids)
			return p.full() || sc.within.last == math.MaxInt64, err
		}
		slices.Sort(ids)
		if sc.within.last = slices.Compact(ids)[wanted-1]; timed >= sc.limit && sc.within.last-sc.within.after < shortWalk {
			return false, nil
		}
	}
}

// check reads the rows of ids, until the page is full.
func (p *search) check(ctx context.Context, ids []int64) error {
	slices.Sort(ids)
	for _, chunk := range p.chunks(slices.Compact(ids)) {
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
	within := p.within(span{p.filter.After, last}, &args)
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
