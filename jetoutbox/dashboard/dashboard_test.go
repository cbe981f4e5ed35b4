package dashboard_test

import (
	"context"
	"html"
	"net/http"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/jetoutbox/outbox/internal/fixture"
	"github.com/jetoutbox/outbox/internal/testdb"
	"github.com/jetoutbox/outbox/jetoutbox"
	"github.com/jetoutbox/outbox/jetoutbox/dashboard"
)

func TestItCannotBeMadeWithoutAnAuthorisationChoice(t *testing.T) {
	t.Parallel()
	s := sqliteSite(t, open())
	for want, cfg := range map[string]dashboard.Config{
		"Token, Allow or AlreadyProtected": {},
		"Allow is nil":                     {Auth: dashboard.Allow(nil)},
		"has 0 bytes":                      {Auth: dashboard.Token("")},
		"Refresh is -1s":                   {Auth: dashboard.Token(secret), Refresh: -time.Second},
	} {
		_, err := dashboard.New(s.Outbox, cfg)
		assert.ErrorContains(t, err, want)
	}
	_, err := dashboard.New(nil, open())
	assert.ErrorContains(t, err, "outbox is nil")
}

func TestAllowDecidesEachRequest(t *testing.T) {
	t.Parallel()
	s := sqliteSite(t, dashboard.Config{Auth: dashboard.Allow(func(r *http.Request) bool { return r.Header.Get("Role") == "operator" })})
	s.kill(1, "refused")
	assert.Equal(t, http.StatusForbidden, s.send("GET", "?view=dead", "").Code)
	assert.Equal(t, http.StatusForbidden, s.send("POST", "?do=retry&asset=app.css", "").Code)
	assert.Equal(t, 1, s.count(jetoutbox.Dead))
	assert.Equal(t, http.StatusOK, s.send("GET", "?view=dead", "", "Role", "operator").Code)
}

func TestATokenIsExchangedForACookie(t *testing.T) {
	t.Parallel()
	s := sqliteSite(t, dashboard.Config{Auth: dashboard.Token(secret)})
	for _, query := range []string{"", "?token=", "?token=" + secret[1:], "?token=" + secret + "%00"} {
		w := s.send("GET", query, "")
		assert.Equal(t, http.StatusForbidden, w.Code, query)
		assert.Empty(t, w.Header().Get("Set-Cookie"))
	}
	assert.Equal(t, http.StatusForbidden, s.send("POST", "?do=retry&token="+secret, "").Code)

	w := s.send("GET", "?view=dead&token="+secret, "", "X-Forwarded-Proto", "https")
	assert.Equal(t, "?view=dead", w.Header().Get("Location"))
	cookie, err := http.ParseSetCookie(w.Header().Get("Set-Cookie"))
	require.NoError(t, err)
	assert.True(t, cookie.HttpOnly && cookie.Secure)
	assert.Equal(t, http.SameSiteLaxMode, cookie.SameSite)
	assert.NotContains(t, cookie.Raw, secret)

	status := func(value string) int { return s.send("GET", "", "", "Cookie", cookie.Name+"="+value).Code }
	assert.Equal(t, http.StatusOK, status(cookie.Value))
	assert.Equal(t, http.StatusForbidden, status("9"+cookie.Value), "the expiry is signed")
	s.mount(dashboard.Config{Auth: dashboard.Token(secret)})
	assert.Equal(t, http.StatusOK, status(cookie.Value), "a replica accepts it")
	s.mount(dashboard.Config{Auth: dashboard.Token(secret + "2")})
	assert.Equal(t, http.StatusForbidden, status(cookie.Value))
}

func TestABase64TokenWorksAsPastedOrEscaped(t *testing.T) {
	t.Parallel()
	s := sqliteSite(t, dashboard.Config{Auth: dashboard.Token(secret + "+/=")})
	for _, end := range []string{"+/=", "%2B%2F%3D"} {
		assert.NotEmpty(t, s.send("GET", "?token="+secret+end, "").Header().Get("Set-Cookie"), end)
	}
}

func TestOnlyAConfirmedPostFromTheSameOriginDiscards(t *testing.T) {
	t.Parallel()
	s := sqliteSite(t, open())
	s.kill(2, "refused")
	const discard, yes = "?do=discard&state=dead", "confirm=yes"
	assert.Equal(t, http.StatusOK, s.send("GET", discard+"&"+yes, "").Code)
	assert.Equal(t, http.StatusMethodNotAllowed, s.send("DELETE", discard, yes).Code)
	assert.Equal(t, http.StatusForbidden, s.send("POST", discard, yes, "Sec-Fetch-Site", "same-site").Code)
	assert.Equal(t, http.StatusForbidden, s.send("POST", discard, yes, "Origin", "https://elsewhere.example").Code)
	assert.Equal(t, http.StatusBadRequest, s.send("POST", discard, "").Code)
	assert.Equal(t, http.StatusBadRequest, s.send("POST", "?do=discard", yes).Code)
	assert.Equal(t, 2, s.count(jetoutbox.Dead))

	assert.Contains(t, s.get("?view=discard&state=dead"), "Discard 2 entries?")
	assert.Contains(t, s.post(discard, yes), "Discarded 2 entries.")
	assert.Zero(t, s.count(""))
	assert.Contains(t, s.post(discard, yes), "Nothing changed")
}

func TestEachGroupKeyAndQueueIsRepairedFromItsPage(t *testing.T) {
	t.Parallel()
	testdb.Each(t, func(t *testing.T, d *testdb.Database) {
		s := newSite(t, d, dashboard.Config{Auth: dashboard.AlreadyProtected(), Refresh: time.Hour})
		firstForm := func(page string) string {
			match := regexp.MustCompile(`(?s)<tbody>.*?action="([^"]+)"`).FindStringSubmatch(page)
			require.NotNil(t, match, page)
			return html.UnescapeString(match[1])
		}
		s.kill(3, "550 a+b & é\r\ndetail")
		s.kill(1, "550 a+b")
		s.schedule(s.mail.With(jetoutbox.Ordered("customer-7")), 3, "stuck", "")
		s.MustDrain()
		s.mended.Store(true)

		page := s.post(firstForm(s.get("?view=dead")), "")
		assert.Contains(t, page, "3 entries are due now.")
		assert.NotContains(t, page, "é", "the page shows the change at once")
		assert.Equal(t, 3, s.MustDrain().Succeeded)

		assert.Contains(t, s.post(firstForm(s.get("?view=blocked")), ""), "No blocked keys")
		page = s.post(firstForm(s.get("")), "")
		assert.Contains(t, page, ">paused<")
		assert.Zero(t, s.MustDrain())
		assert.NotContains(t, s.post(firstForm(page), ""), ">paused<")
		assert.Equal(t, 3, s.MustDrain().Succeeded)
		assert.Equal(t, 1, s.count(""))
	})
}

func TestReadOnlyShowsNoControlAndRefusesEveryChange(t *testing.T) {
	t.Parallel()
	s := sqliteSite(t, open())
	s.schedule(s.mail.With(jetoutbox.Ordered("k")), 2, "refused", "")
	s.MustDrain()
	pages := []string{"", "?view=dead", "?view=blocked", "?view=entries&state=dead", "?view=entry&id=" + s.Entries(jetoutbox.Filter{})[0].ID}
	for _, query := range pages {
		assert.Contains(t, s.get(query), `method="post"`)
	}
	s.mount(dashboard.Config{Auth: dashboard.AlreadyProtected(), ReadOnly: true})
	for _, query := range pages {
		assert.NotRegexp(t, `method="post"|view=discard`, s.get(query))
	}
	for _, action := range []string{"retry", "discard", "pause", "resume"} {
		assert.Equal(t, http.StatusForbidden, s.send("POST", "?state=dead&queue=default&do="+action, "confirm=yes").Code)
	}
	assert.Equal(t, http.StatusForbidden, s.send("GET", "?view=discard&state=dead", "").Code)
	assert.Equal(t, 1, s.count(jetoutbox.Dead))
}

func TestArgumentsAndHeadersCanBeHidden(t *testing.T) {
	t.Parallel()
	s := sqliteSite(t, open())
	s.kill(1, "refused")
	events, err := jetoutbox.NewChannel(t.Context(), s.Outbox, "events", jetoutbox.ChannelConfig{AppendOnly: true})
	require.NoError(t, err)
	s.Commit(func(ctx context.Context) error {
		return events.Append(ctx, jetoutbox.Event{AggregateID: "order-9", Headers: map[string]string{"card": "4242-4242"}, Payload: "grace"})
	})
	everything := func() string {
		pages := s.get("") + s.get("?view=dead") + s.get("?view=entries")
		for _, entry := range s.Entries(jetoutbox.Filter{}) {
			pages += s.get("?view=entry&id=" + entry.ID)
		}
		return pages
	}
	shown := everything()
	s.mount(dashboard.Config{Auth: dashboard.AlreadyProtected(), HideArguments: true})
	hidden := everything()
	for _, private := range []string{"ada@example.com", "4242-4242", "grace"} {
		assert.Contains(t, shown, private)
		assert.NotContains(t, hidden, private)
	}
	assert.Contains(t, hidden, "order-9")
}

func TestEntriesComeInPages(t *testing.T) {
	t.Parallel()
	s := sqliteSite(t, open())
	s.kill(1, "other")
	s.kill(60, "refused")
	for _, filter := range []string{"error=refused", "error=refused&state=dead", "error=refused&name=mail"} {
		first := s.get("?view=entries&" + filter)
		assert.Equal(t, 50, strings.Count(first, "view=entry\""))
		next := regexp.MustCompile(`rel="next" href="([^"]+)"`).FindStringSubmatch(first)
		require.NotNil(t, next)
		second := s.get(html.UnescapeString(next[1]))
		assert.Equal(t, 10, strings.Count(second, "view=entry\""))
		assert.NotContains(t, second, `rel="next"`)
	}
}

func TestViewersShareOneCountUntilItIsOld(t *testing.T) {
	t.Parallel()
	s := sqliteSite(t, dashboard.Config{Auth: dashboard.AlreadyProtected(), Refresh: time.Hour})
	pages := []string{"", "?view=dead", "?view=blocked"}
	for _, query := range pages {
		s.get(query)
	}
	require.NoError(t, s.DB.Close()) // any further query would fail
	var tabs sync.WaitGroup
	for i := range 30 {
		tabs.Go(func() { assert.Equal(t, http.StatusOK, s.send("GET", pages[i%3], "").Code) })
	}
	tabs.Wait()

	w := s.send("GET", "?view=entries", "")
	assert.Equal(t, http.StatusInternalServerError, w.Code)
	assert.Contains(t, w.Body.String(), "database is closed")
}

func TestABadAddressGetsAPageThatSaysWhy(t *testing.T) {
	t.Parallel()
	s := sqliteSite(t, open())
	for _, c := range []struct {
		method, query string
		status        int
		text          string
	}{
		{"GET", "?view=nowhere", 404, "no such page"},
		{"GET", "?asset=../dashboard.go", 404, "no such file"},
		{"GET", "?view=entry&id=1-800000000000", 404, "may have finished"},
		{"GET", "?view=entry&id=<b>", 400, "&lt;b&gt;&#34; is not an entry id"},
		{"GET", "?view=entries&state=gone", 400, "none of due"},
		{"GET", "?view=entries&name=%00", 400, "NUL"},
		{"GET", "?view=discard&state=running", 400, "Choose due"},
		{"POST", "?do=pause", 400, "queue name is empty"},
		{"POST", "?do=explode", 400, "no such action"},
	} {
		w := s.send(c.method, c.query, "")
		assert.Equal(t, c.status, w.Code, c.query)
		assert.Contains(t, w.Body.String(), c.text)
		assert.Contains(t, w.Header().Get("Content-Security-Policy"), "default-src 'none'")
	}
}

func TestAnotherProgramsChannelTableIsShown(t *testing.T) {
	t.Parallel()
	d := testdb.New(t, testdb.SQLite)
	s, other := newSite(t, d, open()), fixture.New(t, d, jetoutbox.Config{})
	channel, err := jetoutbox.NewChannel(t.Context(), other.Outbox, "audit", jetoutbox.ChannelConfig{Table: "audit", AppendOnly: true})
	require.NoError(t, err)
	other.Commit(func(ctx context.Context) error { return channel.Append(ctx, jetoutbox.Event{Payload: 1}) })
	assert.Contains(t, s.get("?view=entries"), other.Entries(jetoutbox.Filter{})[0].ID)
}
