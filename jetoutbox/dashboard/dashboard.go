// Package dashboard is a web page for operating an outbox: backlog and lag,
// dead letters, blocked keys, single entries, and pausing.
//
//	page, err := dashboard.New(outbox, dashboard.Config{Auth: dashboard.Token(secret)})
//	mux.Handle("/outbox/", page)
//
// It ignores the request's path and links only by query string, so it works
// under any prefix, with or without [http.StripPrefix] or a proxy that rewrites
// paths. It loads nothing from other hosts, and needs JavaScript only to
// refresh the overview.
package dashboard

import (
	"cmp"
	"context"
	"embed"
	"errors"
	"fmt"
	"html/template"
	"io/fs"
	"log/slog"
	"net/http"
	"time"

	"github.com/jetoutbox/outbox/internal/cached"
	"github.com/jetoutbox/outbox/jetoutbox"
)

// Config holds a dashboard's settings.
type Config struct {
	// Auth is required: [Token], [Allow] or [AlreadyProtected].
	Auth Auth
	// ReadOnly refuses every change, and shows no control for one.
	ReadOnly bool
	// HideArguments leaves out arguments, payloads, headers and propagated
	// values. Keys, aggregate ids and error texts are still shown.
	HideArguments bool
	// Title tells this outbox from others, as in "shop, production".
	Title string
	// Refresh is how long counts are shared between viewers, and how often the
	// overview asks for them. Slow counts are kept longer. Default: 2 s.
	Refresh time.Duration
	// Logger records changes and failures. Default: slog.Default().
	Logger *slog.Logger
}

const minRefresh = 100 * time.Millisecond

//go:embed assets templates
var files embed.FS

type handler struct {
	outbox    *jetoutbox.Outbox
	config    Config
	templates *template.Template
	origins   *http.CrossOriginProtection

	history history
	stats   cached.Value[jetoutbox.Stats]
	dead    cached.Value[[]jetoutbox.DeadGroup]
	blocked cached.Value[[]jetoutbox.BlockedKey]
	tables  cached.Value[struct{}]
}

// New returns the dashboard of an outbox, which need not be running. It reads
// the database only while somebody is looking, and needs no closing.
func New(outbox *jetoutbox.Outbox, cfg Config) (http.Handler, error) {
	cfg.Refresh, cfg.Logger = cmp.Or(cfg.Refresh, 2*time.Second), cmp.Or(cfg.Logger, slog.Default())
	switch {
	case outbox == nil:
		return nil, errors.New("dashboard: the outbox is nil")
	case cfg.Auth.err != nil:
		return nil, fmt.Errorf("dashboard: %w", cfg.Auth.err)
	case cfg.Auth.admit == nil:
		return nil, errors.New("dashboard: Config.Auth must say who may use it: Token, Allow or AlreadyProtected")
	case cfg.Refresh < minRefresh:
		return nil, fmt.Errorf("dashboard: Refresh is %v, and must be at least %v", cfg.Refresh, minRefresh)
	}
	templates, err := template.New("").Funcs(templateFuncs(cfg)).ParseFS(files, "templates/*.html")
	if err != nil {
		return nil, fmt.Errorf("dashboard: %w", err)
	}
	return &handler{outbox: outbox, config: cfg, templates: templates, origins: http.NewCrossOriginProtection()}, nil
}

const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"

func (h *handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	header := w.Header()
	header.Set("Content-Security-Policy", contentPolicy)
	header.Set("X-Content-Type-Options", "nosniff")
	// With no-referrer, a browser would send its own forms with "Origin: null".
	header.Set("Referrer-Policy", "same-origin")
	header.Set("Cache-Control", "no-store")
	if err := h.serve(w, r); err != nil {
		h.fail(w, r, err)
	}
}

func (h *handler) serve(w http.ResponseWriter, r *http.Request) error {
	reading := r.Method == http.MethodGet || r.Method == http.MethodHead
	// The assets are the same for everyone, and the page that refuses needs them.
	if name := r.URL.Query().Get("asset"); name != "" && reading {
		return serveAsset(w, name)
	}
	if admitted, err := h.config.Auth.admit(w, r); !admitted {
		return err
	}
	switch {
	case reading:
	case r.Method != http.MethodPost:
		w.Header().Set("Allow", "GET, HEAD, POST")
		return refusal{http.StatusMethodNotAllowed, "The dashboard takes only GET and POST."}
	case h.origins.Check(r) != nil:
		return refusal{http.StatusForbidden, "The request came from another site, so nothing was changed."}
	}
	// Other programs' channels may have tables that this outbox has not heard of.
	_, err := shared(r.Context(), h, &h.tables, func(ctx context.Context) (struct{}, error) {
		return struct{}{}, h.outbox.AttachChannelTables(ctx)
	})
	switch {
	case err != nil:
		return err
	case reading:
		return h.show(w, r)
	}
	return h.change(w, r)
}

func serveAsset(w http.ResponseWriter, name string) error {
	kind, ok := map[string]string{
		"app.css": "text/css; charset=utf-8", "app.js": "text/javascript; charset=utf-8", "icon.svg": "image/svg+xml",
	}[name]
	if !ok {
		return refusal{http.StatusNotFound, "There is no such file."}
	}
	data, err := fs.ReadFile(files, "assets/"+name)
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", kind)
	w.Header().Set("Cache-Control", "max-age=300")
	_, _ = w.Write(data) // the client has gone
	return nil
}
