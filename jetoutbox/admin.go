package jetoutbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/jetoutbox/outbox/internal/engine"
	"github.com/jetoutbox/outbox/internal/store"
)

// Filter selects entries. Fields that are set must all match.
type Filter struct {
	// State, if unset, is any but Archived.
	State State
	// Name is a task's. Queue is a queue's name, or "@" and a channel's. When a
	// task moves to another queue, its unfinished and dead entries move with it.
	Name, Queue         string
	OrderKey, UniqueKey string
	// Error is the whole first line of the last error, as in a [DeadGroup].
	Error string
	// IDs selects nothing if it is empty but not nil.
	IDs []string

	// After and Limit page through a List: pass the last entry of a page to get
	// the next. Its Table, ID, RunAt and State are used. Limit defaults to 1,000.
	After Entry
	Limit int
	// OmitPayload leaves Entry.Payload nil in a List. A payload can have 4 MiB.
	OmitPayload bool
	// Progress is called after each batch of a Retry or Discard, with the number done so far.
	Progress func(done int64)
}

// ErrNotFound is returned by [Outbox.Get] for an entry that has finished, was
// discarded or never existed.
var ErrNotFound = errors.New("no such entry")

// ErrInvalidFilter is wrapped by the error for a filter, id or queue name that
// cannot be used. Nothing was changed.
var ErrInvalidFilter = errors.New("invalid filter")

func invalidFilter(err error) error { return fmt.Errorf("jetoutbox: %w: %w", ErrInvalidFilter, err) }

const (
	defaultLimit   = 1000
	maxFilterIDs   = 10_000
	maxFilterError = 64 << 10
)

func (f Filter) compile() (store.Filter, error) {
	var s settings
	out := store.Filter{State: f.State, Name: f.Name, Queue: f.Queue, OrderKey: f.OrderKey, UniqueKey: f.UniqueKey, Error: f.Error, OmitPayload: f.OmitPayload}
	if !slices.Contains([]State{"", Due, Delayed, Running, Retrying, Dead, Archived}, f.State) {
		s.check(fmt.Errorf("the state %.40q is none of due, delayed, running, retrying, dead and archived", f.State))
	}
	for _, text := range []string{f.Name, f.Queue, f.OrderKey, f.UniqueKey} {
		if text != "" {
			s.check(checkText("a name or key of the filter", text, MaxKey))
		}
	}
	if f.Error != "" {
		s.check(checkText("the error of the filter", f.Error, maxFilterError))
	}
	s.check(inRange("the number of IDs", len(f.IDs), 0, maxFilterIDs))
	s.check(inRange("Limit", f.Limit, 0, maxCount))
	if f.IDs != nil && len(f.IDs) == 0 {
		out.IDs = []store.ID{{}} // no entry has it
	}
	for _, text := range f.IDs[:min(len(f.IDs), maxFilterIDs)] {
		id, err := store.ParseID(text)
		if err != nil {
			return out, err
		}
		out.IDs = append(out.IDs, id)
	}
	return out, s.err()
}

// each calls fn for every table that f covers.
func (o *Outbox) each(ctx context.Context, f Filter, fn func(*engine.Engine, store.Filter) error) error {
	filter, err := f.compile()
	var after store.ID
	if err == nil && f.After.ID != "" {
		after, err = store.ParseID(f.After.ID)
	}
	if err == nil && after.Seq != 0 && filter.ByTime() && (f.After.RunAt.IsZero() || f.After.State == "") {
		err = errors.New("this list is in order of time, so After needs the RunAt and State that its entry was listed with")
	}
	if err != nil {
		return invalidFilter(err)
	}
	handled := o.handledQueues()
	for _, e := range o.allEngines() {
		place := 1
		if after.Seq != 0 {
			place = strings.Compare(e.Table, cmp.Or(f.After.Table, o.main.Table))
		}
		if filter.After = (store.Cursor{}); place == 0 {
			filter.After = filter.Place(after.Seq, f.After.RunAt.UnixMicro(), f.After.State)
		}
		if place < 0 {
			continue
		}
		notices, err := e.Store.Notices(ctx)
		if err == nil {
			filter.Known = notices.Queues(handled)
			err = fn(e, filter)
		}
		if err != nil {
			return fmt.Errorf("jetoutbox: %w", err)
		}
	}
	return nil
}

// handledQueues leaves out the tasks that are only declared, whose queue is for their worker to say.
func (o *Outbox) handledQueues() store.Queues {
	o.mu.Lock()
	defer o.mu.Unlock()
	queues := store.Queues{}
	for name, def := range o.tasks {
		if def.handler.IsValid() {
			queues[name] = def.queue
		}
	}
	return queues
}

// List returns a page of entries, table by table.
//
// Due, delayed and retrying entries come in order of RunAt, as do the dead ones
// of an Error. So do those of a name or queue when no State is given, but for
// the dead, which follow in the order stored. Every other list, and any for a key
// or for IDs, is in that order too.
//
// An entry moves with its RunAt: while you page, one that fails again may come
// twice, and one that [Outbox.Retry] brings forward may be passed.
func (o *Outbox) List(ctx context.Context, f Filter) (entries []Entry, err error) {
	err = o.each(ctx, f, func(e *engine.Engine, filter store.Filter) error {
		rows, err := e.Store.List(ctx, filter, cmp.Or(f.Limit, defaultLimit)-len(entries))
		for _, row := range rows {
			entries = append(entries, listedEntry(e, &row))
		}
		return err
	})
	return entries, err
}

func listedEntry(e *engine.Engine, row *store.Listed) Entry {
	entry := newEntry(&row.Row, e.Table, row.Queue, row.State)
	entry.Holder, entry.LastError = row.Holder, row.LastError
	return entry
}

// Get returns an entry in any state, from the archive too, or [ErrNotFound].
func (o *Outbox) Get(ctx context.Context, id string) (Entry, error) {
	// In this order, an entry that finishes meanwhile is not missed.
	for _, state := range []State{"", Archived} {
		entries, err := o.List(ctx, Filter{State: state, IDs: []string{id}, Limit: 1})
		if err != nil {
			return Entry{}, err
		}
		if len(entries) > 0 {
			return entries[0], nil
		}
	}
	return Entry{}, fmt.Errorf("jetoutbox: %s: %w", id, ErrNotFound)
}

// Count returns how many entries f selects. Filter{} counts all that is unfinished or dead.
func (o *Outbox) Count(ctx context.Context, f Filter) (total int64, err error) {
	err = o.each(ctx, f, func(e *engine.Engine, filter store.Filter) error {
		n, err := e.Store.Count(ctx, filter)
		total += n
		return err
	})
	return total, err
}

// Retry makes entries due now, and returns how many. Dead ones get all their
// attempts back. Without a State it selects only dead ones; Retrying or Delayed
// runs those ahead of their time. Like Discard, it leaves entries that are stored meanwhile.
func (o *Outbox) Retry(ctx context.Context, f Filter) (int64, error) {
	f.State = cmp.Or(f.State, Dead)
	return o.change(ctx, f, (*store.Store).Revive)
}

// Discard deletes entries without running them, and returns how many. It leaves
// those that a worker holds, and refuses an empty filter. It begins with the newest,
// so a blocked key stays blocked until the last batch; then what it has left runs.
// The unique key of a discarded entry stays taken for its retention.
func (o *Outbox) Discard(ctx context.Context, f Filter) (int64, error) {
	if f.State == "" && f.Name+f.Queue+f.OrderKey+f.UniqueKey+f.Error == "" && f.IDs == nil {
		return 0, invalidFilter(errors.New("an empty filter would discard everything; name a state, task, queue, key or id"))
	}
	return o.change(ctx, f, (*store.Store).Discard)
}

func (o *Outbox) change(ctx context.Context, f Filter, fn func(*store.Store, context.Context, store.Filter) error) (total int64, err error) {
	switch {
	case f.State == Archived || f.State == Running:
		return 0, invalidFilter(fmt.Errorf("%s entries cannot be retried or discarded", f.State))
	case f.Limit != 0 || f.After.ID != "":
		return 0, invalidFilter(errors.New("a Limit or After applies only to List; pass the IDs of its entries"))
	}
	if err := o.checkOutside(ctx); err != nil {
		return 0, fmt.Errorf("jetoutbox: %w", err)
	}
	err = o.each(ctx, f, func(e *engine.Engine, filter store.Filter) error {
		before := total
		filter.Progress = func(n int64) {
			e.Wake() // workers need not wait for the last batch
			if total += n; f.Progress != nil {
				f.Progress(total)
			}
		}
		err := fn(e.Store, ctx, filter)
		if total > before {
			e.Announced(ctx)
		}
		return err
	})
	return total, err
}
