package dashboard

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/jetoutbox/outbox/internal/cached"
	"github.com/jetoutbox/outbox/internal/cursor"
	"github.com/jetoutbox/outbox/jetoutbox"
)

const (
	pageSize     = 50
	maxGroups    = 200
	queryTimeout = time.Minute
)

// shared runs an expensive query once for all viewers.
func shared[T any](ctx context.Context, h *handler, v *cached.Value[T], query func(context.Context) (T, error)) (T, error) {
	answer, late := v.Ask(h.config.Refresh, queryTimeout, query).Await(ctx)
	return answer.Value, cmp.Or(late, answer.Err)
}

func (h *handler) show(w http.ResponseWriter, r *http.Request) error {
	query := r.URL.Query()
	view, ok := map[string]func(context.Context, url.Values) (page, error){
		"": h.overview, "dead": h.deadLetters, "blocked": h.blockedKeys, "entries": h.entries, "entry": h.entry, "discard": h.confirmDiscard,
	}[query.Get("view")]
	if !ok {
		return refusal{http.StatusNotFound, "There is no such page."}
	}
	p, err := view(r.Context(), query)
	if err != nil {
		return err
	}
	p.Notice = notice(query)
	return h.render(w, http.StatusOK, p)
}

func (h *handler) overview(ctx context.Context, _ url.Values) (page, error) {
	stats, err := shared(ctx, h, &h.stats, func(ctx context.Context) (jetoutbox.Stats, error) {
		stats, err := h.outbox.Stats(ctx)
		if err == nil {
			h.history.add(time.Now(), total(stats))
		}
		return stats, err
	})
	if err != nil {
		return page{}, err
	}
	return page{Template: "overview", Section: "overview", Title: "Overview", Data: struct {
		jetoutbox.Stats
		Total  jetoutbox.QueueStats
		Charts []chart
	}{stats, total(stats), h.history.charts()}}, nil
}

// listing is the first maxGroups rows of something.
type listing[T any] struct {
	Rows []T
	Cut  bool
}

func newListing[T any](rows []T) listing[T] { return listing[T]{rows, len(rows) == maxGroups} }

func (h *handler) deadLetters(ctx context.Context, _ url.Values) (page, error) {
	groups, err := shared(ctx, h, &h.dead, func(ctx context.Context) ([]jetoutbox.DeadGroup, error) {
		return h.outbox.DeadLetters(ctx, jetoutbox.Filter{Limit: maxGroups})
	})
	return page{Template: "dead", Section: "dead", Title: "Dead letters", Data: newListing(groups)}, err
}

func (h *handler) blockedKeys(ctx context.Context, _ url.Values) (page, error) {
	keys, err := shared(ctx, h, &h.blocked, func(ctx context.Context) ([]jetoutbox.BlockedKey, error) {
		return h.outbox.BlockedKeys(ctx, maxGroups)
	})
	return page{Template: "blocked", Section: "blocked", Title: "Blocked keys", Data: newListing(keys)}, err
}

func (h *handler) entries(ctx context.Context, query url.Values) (page, error) {
	f := readFilter(query)
	after, err := cursor.Parse(query.Get("after"))
	if err != nil {
		return page{}, refusal{http.StatusBadRequest, "The link to this page is incomplete. Start again from the first page."}
	}
	f.After, f.Limit, f.OmitPayload = after, pageSize+1, true
	entries, err := h.outbox.List(ctx, f)
	var next string
	if len(entries) > pageSize {
		entries = entries[:pageSize]
		next = filterLink(f, "view", "entries", "after", cursor.After(entries[pageSize-1]))
	}
	return page{Template: "entries", Section: "entries", Title: "Entries", Data: struct {
		Filter  jetoutbox.Filter
		Entries []jetoutbox.Entry
		Next    string
	}{f, entries, next}}, err
}

func (h *handler) entry(ctx context.Context, query url.Values) (page, error) {
	entry, err := h.outbox.Get(ctx, strings.TrimSpace(query.Get("id")))
	return page{Template: "entry", Section: "entries", Title: "Entry " + entry.ID, Data: entry}, err
}
