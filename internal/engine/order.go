package engine

import (
	"context"
	"slices"
	"time"

	"github.com/jetoutbox/outbox/internal/store"
)

// An ordered entry is claimed like any other and then placed: it runs only if
// nothing precedes it but entries that we hold. Otherwise it is parked, out of
// every claim's way. Whoever finishes or parks entries of a key afterwards looks
// at the key's front, and takes or unparks its first entry. As both look after
// their commit, one of them sees the other's; the sweep covers a crash between.

// front is one key's part of a claim round.
type front struct {
	store.Front
	// strand is set if we hold, or have just finished, the entries up to After.
	strand *strand
	// first: nothing precedes the first entry after After.
	first bool
	// claimed are the key's rows that we have leased this round, by id.
	claimed map[int64]*item
	// recovered: a poll led to them, and so to their followers.
	recovered bool
	places    []store.Place
	// wanted is how many of places we mean to run.
	wanted int
}

// planFronts lists the keys to look at: those of the items, and those pending.
func (r *runner) planFronts(items []*item) []*front {
	if len(items) == 0 {
		r.mu.Lock()
		none := len(r.keys) == 0 || r.probes.surveyedAt.IsZero() && !r.stopping
		r.mu.Unlock()
		if none {
			return nil
		}
	}
	byKey := map[int64]*front{}
	var fronts []*front
	of := func(key int64) *front {
		f := byKey[key]
		if f == nil {
			f = &front{Front: store.Front{Key: key}}
			byKey[key], fronts = f, append(fronts, f)
		}
		return f
	}
	for _, it := range items {
		f := of(it.OrderHash())
		if f.claimed == nil {
			f.claimed = map[int64]*item{}
		}
		f.claimed[it.ID.Seq], f.recovered = it, it.recovered
	}

	r.mu.Lock()
	defer r.mu.Unlock()
	r.claiming = true
	most, depth := len(fronts)+r.Store.MaxRows(), 1
	for key := range r.keys {
		if byKey[key] != nil || len(fronts) < most {
			of(key)
			delete(r.keys, key)
		}
	}
	for _, q := range r.queues {
		depth = max(depth, q.depth())
	}
	share := max(1, min(depth, r.Store.MaxRows()/len(fronts)))
	return slices.DeleteFunc(fronts, func(f *front) bool {
		f.Limit, f.first = max(len(f.claimed), share), true
		s := r.strands[f.Key]
		switch {
		case s == nil:
		case s.closed && s.held == 0:
			delete(r.strands, f.Key)
		case s.closed:
			r.park(f) // its end brings us back here
			return true
		default:
			f.strand, f.After, f.first = s, s.tail, s.held == 0
		}
		return false
	})
}

// extend adds to each key's strand what may run next, and parks the other claimed rows.
func (r *runner) extend(ctx context.Context, fronts []*front) (rows int, err error) {
	defer func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		for _, f := range fronts {
			r.park(f)
			if s := f.strand; s != nil && s.held == 0 {
				delete(r.strands, f.Key)
			}
			if err != nil {
				r.keys[f.Key] = struct{}{}
			}
		}
	}()
	asked := make([]store.Front, len(fronts))
	for i, f := range fronts {
		asked[i] = f.Front
	}
	places, err := r.Store.Fronts(ctx, asked)
	if err != nil {
		return 0, err
	}
	for q, missing := range r.choose(fronts, places) {
		n, err := r.claimMissing(ctx, q, missing)
		if rows += n; err != nil {
			return rows, err
		}
	}
	return rows, r.unpark(ctx, r.place(fronts))
}

// choose decides how far to go in each key, and returns the rows yet to be leased.
func (r *runner) choose(fronts []*front, places map[int64][]store.Place) map[*queue]map[int64]*front {
	r.mu.Lock()
	defer r.mu.Unlock()
	missing := map[*queue]map[int64]*front{}
	started := map[*queue]int{}
	for _, f := range fronts {
		if f.places = places[f.Key]; len(f.places) == 0 || r.lanes[f.places[0].Name] == nil {
			continue
		}
		q, waiting := r.lanes[f.places[0].Name].queue, 0
		if s := f.strand; s != nil && s.held > 0 {
			if waiting = len(s.waiting); s.queue != q {
				continue
			}
		}
		if len(f.claimed) == 0 {
			// In a backlog a key takes its turn again, or long keys would shut out new ones.
			if q.backlog || started[q] >= q.room() {
				continue
			}
			started[q]++
		}
		for _, p := range f.places[:min(len(f.places), max(0, q.depth()-waiting))] {
			if l := r.lanes[p.Name]; l == nil || l.queue != q {
				break
			}
			if f.claimed[p.ID] == nil {
				if !p.Free || !p.Due || !q.open() || q.held+len(missing[q]) >= q.capacity() {
					break
				}
				if missing[q] == nil {
					missing[q] = map[int64]*front{}
				}
				missing[q][p.ID] = f
			}
			f.wanted++
		}
	}
	return missing
}

func (r *runner) claimMissing(ctx context.Context, q *queue, missing map[int64]*front) (n int, err error) {
	ids := make([]int64, 0, len(missing))
	for id := range missing {
		ids = append(ids, id)
	}
	slices.Sort(ids)
	r.sign(ctx)
	for chunk := range slices.Chunk(ids, r.Store.MaxRows()) {
		lease, leasedAt := r.newLease(q), time.Now()
		rows, err := r.Store.ClaimIDs(ctx, lease, chunk)
		if err != nil {
			return n, err
		}
		r.mu.Lock()
		r.witness.saw(r.Store)
		for _, row := range rows {
			f := missing[row.ID.Seq]
			if f.claimed == nil {
				f.claimed = map[int64]*item{}
			}
			it := r.hold(row, r.lanes[row.Name], lease.Token, leasedAt, leasedAt)
			it.recovered, f.claimed[row.ID.Seq] = row.Losses > 0 || f.recovered, it
		}
		r.mu.Unlock()
		n += len(rows)
	}
	return n, nil
}

// place moves each key's leased prefix to its strand, and returns the keys whose
// first entry is left parked.
func (r *runner) place(fronts []*front) (stranded []*front) {
	r.mu.Lock()
	defer r.mu.Unlock()
	placed := map[*queue]bool{}
	for _, f := range fronts {
		taken := 0
		for _, p := range f.places[:f.wanted] {
			it := f.claimed[p.ID]
			if it == nil || it.lost || !it.lane.queue.open() || f.strand != nil && f.strand.closed {
				break
			}
			if f.strand == nil {
				f.strand = &strand{key: f.Key}
				r.strands[f.Key] = f.strand
			}
			f.strand.queue, placed[it.lane.queue] = it.lane.queue, true
			f.strand.add(it)
			delete(f.claimed, p.ID)
			taken++
		}
		if taken > 0 {
			f.strand.offer()
		} else if f.first && len(f.places) > 0 && f.places[0].Free {
			stranded = append(stranded, f)
		}
	}
	for _, f := range fronts {
		for _, it := range f.claimed {
			if q := it.lane.queue; !placed[q] {
				q.parking += 2
			}
		}
	}
	for q := range placed {
		q.kick()
	}
	return stranded
}

func (r *runner) park(f *front) {
	for _, it := range f.claimed {
		r.release(it)
	}
	f.claimed = nil
}

// unpark hands keys that we did not take back to the claims, ours or another process's.
func (r *runner) unpark(ctx context.Context, stranded []*front) error {
	var ids []int64
	for _, f := range stranded {
		if f.places[0].Parked {
			ids = append(ids, f.places[0].ID)
		}
	}
	if len(ids) > 0 {
		// One that is locked just now is left to the sweep.
		if _, err := r.Store.Unpark(ctx, ids); err != nil {
			return err
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, f := range stranded {
		p := f.places[0]
		switch l := r.lanes[p.Name]; {
		case l != nil && l.queue.open() && p.Due:
			if p.Parked || !l.due {
				l.markDue(p.RunAt, false)
			}
		case !p.Parked:
		case l != nil && l.queue.open():
			r.probes.soon()
		default:
			r.announcer.announce(p.Name)
		}
	}
	return nil
}
