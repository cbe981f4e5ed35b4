package dashboard_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/jetoutbox/outbox/internal/fixture"
	"github.com/jetoutbox/outbox/internal/testdb"
	"github.com/jetoutbox/outbox/jetoutbox"
	"github.com/jetoutbox/outbox/jetoutbox/dashboard"
)

const secret = "correct-horse-battery-staple"

type failingTask = jetoutbox.Task[func(ctx context.Context, failure, argument string) error]

// site is an outbox whose task fails until it is mended, and its dashboard.
type site struct {
	*fixture.App
	t       *testing.T
	handler http.Handler
	mail    *failingTask
	mended  atomic.Bool
}

func newSite(t *testing.T, d *testdb.Database, cfg dashboard.Config) *site {
	s := &site{t: t, App: fixture.New(t, d, jetoutbox.Config{Archive: time.Hour})}
	s.mail = s.register("mail")
	s.mount(cfg)
	return s
}

func sqliteSite(t *testing.T, cfg dashboard.Config) *site {
	return newSite(t, testdb.New(t, testdb.SQLite), cfg)
}

func open() dashboard.Config { return dashboard.Config{Auth: dashboard.AlreadyProtected()} }

func (s *site) mount(cfg dashboard.Config) {
	cfg.Logger = fixture.Logger(s.t)
	var err error
	s.handler, err = dashboard.New(s.Outbox, cfg)
	require.NoError(s.t, err)
}

func (s *site) register(name string, opts ...jetoutbox.TaskOption) *failingTask {
	return jetoutbox.MustRegister(s.Outbox, name, func(_ context.Context, failure, _ string) error {
		if failure == "" || s.mended.Load() {
			return nil
		}
		return jetoutbox.Permanent(errors.New(failure))
	}, opts...)
}

func (s *site) schedule(task *failingTask, n int, failure, argument string) {
	s.Commit(func(ctx context.Context) (err error) {
		for range n {
			err = errors.Join(err, task.Schedule(ctx, failure, argument))
		}
		return err
	})
}

// kill makes n dead letters.
func (s *site) kill(n int, failure string) {
	s.schedule(s.mail, n, failure, "ada@example.com")
	require.Equal(s.t, n, s.MustDrain().Dead)
}

func (s *site) count(state jetoutbox.State) int {
	return len(s.Entries(jetoutbox.Filter{State: state}))
}

// send takes header names and values in turn.
func (s *site) send(method, query, form string, headers ...string) *httptest.ResponseRecorder {
	r := httptest.NewRequest(method, "/ops/outbox/"+query, strings.NewReader(form))
	r.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	for i := 0; i < len(headers); i += 2 {
		r.Header.Set(headers[i], headers[i+1])
	}
	w := httptest.NewRecorder()
	s.handler.ServeHTTP(w, r)
	return w
}

func (s *site) get(query string) string {
	s.t.Helper()
	w := s.send(http.MethodGet, query, "")
	body, err := io.ReadAll(w.Body)
	require.NoError(s.t, err)
	require.Equal(s.t, http.StatusOK, w.Code, string(body))
	return string(body)
}

// post returns the page that the change leads to.
func (s *site) post(query, form string) string {
	s.t.Helper()
	w := s.send(http.MethodPost, query, form)
	require.Equal(s.t, http.StatusSeeOther, w.Code, w.Body.String())
	return s.get(w.Header().Get("Location"))
}
