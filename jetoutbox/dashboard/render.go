package dashboard

import (
	"bytes"
	"errors"
	"html/template"
	"net/http"

	"github.com/jetoutbox/outbox/jetoutbox"
)

// page is a template and what it shows.
type page struct {
	// Section is the tab that it belongs to.
	Template, Section, Title string
	Data                     any
	// Notice tells what the last change did.
	Notice string
	// Body is the executed Template.
	Body template.HTML
}

// refusal is an error that the viewer caused, in words for them.
type refusal struct {
	status int
	text   string
}

func (r refusal) Error() string { return r.text }

// render sends nothing if it fails.
func (h *handler) render(w http.ResponseWriter, status int, p page) error {
	var body, whole bytes.Buffer
	if err := h.templates.ExecuteTemplate(&body, p.Template+".html", p.Data); err != nil {
		return err
	}
	p.Body = template.HTML(body.String())
	if err := h.templates.ExecuteTemplate(&whole, "layout.html", p); err != nil {
		return err
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(status)
	_, _ = whole.WriteTo(w) // the client has gone
	return nil
}

// fail shows the cause: only admitted viewers get as far as an error of the outbox.
func (h *handler) fail(w http.ResponseWriter, r *http.Request, err error) {
	problem, refused := errors.AsType[refusal](err)
	switch {
	case refused:
	case errors.Is(err, jetoutbox.ErrNotFound):
		problem = refusal{http.StatusNotFound, "There is no such entry. It may have finished, or been discarded."}
	case errors.Is(err, jetoutbox.ErrInvalidFilter):
		problem = refusal{http.StatusBadRequest, err.Error()}
	default:
		problem = refusal{http.StatusInternalServerError, err.Error()}
		if r.Context().Err() == nil {
			h.config.Logger.ErrorContext(r.Context(), "jetoutbox: a dashboard request failed", "error", err)
		}
	}
	title := http.StatusText(problem.status)
	if h.render(w, problem.status, page{Template: "problem", Title: title, Data: [2]string{title, problem.text}}) != nil {
		http.Error(w, problem.text, problem.status)
	}
}
