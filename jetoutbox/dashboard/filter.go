package dashboard

import (
	"net/http"
	"net/url"
	"strings"

	"github.com/jetoutbox/outbox/jetoutbox"
)

func states() []jetoutbox.State {
	return []jetoutbox.State{jetoutbox.Due, jetoutbox.Delayed, jetoutbox.Running, jetoutbox.Retrying, jetoutbox.Dead, jetoutbox.Archived}
}

// readFilter reads what filterLink wrote. Filters travel in the address, also
// for a POST, because browsers change the line breaks in a form's fields.
func readFilter(query url.Values) jetoutbox.Filter {
	f := jetoutbox.Filter{
		State: jetoutbox.State(query.Get("state")), Name: query.Get("name"), Queue: query.Get("queue"),
		OrderKey: query.Get("key"), UniqueKey: query.Get("unique"), Error: query.Get("error"),
	}
	if id := strings.TrimSpace(query.Get("id")); id != "" {
		f.IDs = []string{id}
	}
	return f
}

// filterLink is link, with a filter of at most one id added.
func filterLink(f jetoutbox.Filter, pairs ...string) string {
	return link(append([]string{
		"state", string(f.State), "name", f.Name, "queue", f.Queue, "key", f.OrderKey, "unique", f.UniqueKey,
		"error", f.Error, "id", strings.Join(f.IDs, ""),
	}, pairs...)...)
}

// redirect goes to the dashboard with another query. http.Redirect would add
// the request's path, which is not the browser's once a prefix is stripped.
func redirect(w http.ResponseWriter, query url.Values) {
	w.Header().Set("Location", "?"+query.Encode())
	w.WriteHeader(http.StatusSeeOther)
}
