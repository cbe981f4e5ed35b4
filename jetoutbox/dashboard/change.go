package dashboard

import (
	"fmt"
	"net/http"
	"net/url"
	"strconv"

	"github.com/jetoutbox/outbox/jetoutbox"
)

const maxForm = 1 << 10

func (h *handler) checkWritable() error {
	if h.config.ReadOnly {
		return refusal{http.StatusForbidden, "This dashboard is read-only."}
	}
	return nil
}

// change does what a POST asks, and returns to the page that it came from.
func (h *handler) change(w http.ResponseWriter, r *http.Request) error {
	if err := h.checkWritable(); err != nil {
		return err
	}
	r.Body = http.MaxBytesReader(w, r.Body, maxForm)
	query := r.URL.Query()
	action, f := query.Get("do"), readFilter(query)
	n, err := h.apply(r, action, f)
	if err == nil || n > 0 {
		h.stats.Forget()
		h.dead.Forget()
		h.blocked.Forget()
		// Keys and errors may be personal.
		h.config.Logger.InfoContext(r.Context(), "jetoutbox: changed through the dashboard", "action", action,
			"entries", n, "state", f.State, "name", f.Name, "queue", f.Queue, "ids", f.IDs, "from", r.RemoteAddr)
	}
	switch {
	case err != nil && n > 0:
		return fmt.Errorf("stopped after %s; repeat it for the rest: %w", plural(n, "entry", "entries"), err)
	case err != nil:
		return err
	}
	back := backTo(query, f)
	if back.Get("view") == "entry" { // by now it may be gone
		back = url.Values{"view": {"entries"}, "state": {string(f.State)}}
	}
	back.Set("did", action)
	back.Set("n", strconv.FormatInt(n, 10))
	redirect(w, back)
	return nil
}

func (h *handler) apply(r *http.Request, action string, f jetoutbox.Filter) (int64, error) {
	ctx := r.Context()
	switch action {
	case "pause":
		return 0, h.outbox.Pause(ctx, f.Queue)
	case "resume":
		return 0, h.outbox.Resume(ctx, f.Queue)
	case "retry":
		return h.outbox.Retry(ctx, f)
	case "discard":
		return h.discard(r, f)
	}
	return 0, refusal{http.StatusBadRequest, "There is no such action."}
}

// backTo returns the query of the view that a change began on.
func backTo(query url.Values, f jetoutbox.Filter) url.Values {
	switch view := query.Get("back"); view {
	case "dead", "blocked":
		return url.Values{"view": {view}}
	case "entries", "entry":
		back, _ := url.ParseQuery(filterLink(f, "view", view)[1:]) // it was just encoded
		return back
	}
	return url.Values{}
}

// notice words what change put in the address. No text of the address is shown,
// so a link cannot put words in the dashboard's mouth.
func notice(query url.Values) string {
	n, err := strconv.ParseInt(query.Get("n"), 10, 64)
	switch did := query.Get("did"); {
	case err != nil || n < 0:
	case did == "pause":
		return "Paused. Handlers that are running will finish."
	case did == "resume":
		return "Resumed."
	case n == 0:
		return "Nothing changed: the entries had already started, finished or been dealt with."
	case did == "retry":
		return plural(n, "entry is", "entries are") + " due now."
	case did == "discard":
		return "Discarded " + plural(n, "entry", "entries") + "."
	}
	return ""
}
