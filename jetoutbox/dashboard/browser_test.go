package dashboard_test

import (
	"context"
	"flag"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/jetoutbox/outbox/internal/fixture"
	"github.com/jetoutbox/outbox/internal/testdb"
	"github.com/jetoutbox/outbox/jetoutbox"
	"github.com/jetoutbox/outbox/jetoutbox/dashboard"
)

var screenshots = flag.String("screenshots", "", "a directory to save a picture of every page in")

// TestInChromium starts one browser, and gives each behaviour a tab in turn.
func TestInChromium(t *testing.T) {
	t.Parallel()
	testdb.SkipUnlessSelected(t, testdb.SQLite)
	path, err := exec.LookPath("chromium")
	if err != nil {
		testdb.Missing(t, "chromium is not on PATH")
	}
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(path), chromedp.DisableGPU,
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0), chromedp.WSURLReadTimeout(fixture.Patience))
	allocator, stop := chromedp.NewExecAllocator(context.Background(), options...)
	defer stop()
	browser, quit := chromedp.NewContext(allocator)
	defer quit()
	require.NoError(t, chromedp.Do(browser))

	for name, test := range map[string]func(*tab){
		"it works under any prefix":                       anyPrefix,
		"dead letters are repaired by keyboard":           byKeyboard,
		"the overview follows the table and keeps focus":  liveOverview,
		"stored text stays text and fits a phone":         hostileText,
		"every page fits in light, dark and on the phone": everyLook,
	} {
		t.Run(name, func(t *testing.T) {
			ctx, closeTab := chromedp.NewContext(browser)
			defer closeTab()
			ctx, cancel := context.WithTimeout(ctx, 4*fixture.Patience)
			defer cancel()
			b := &tab{t: t, ctx: ctx}
			b.do(chromedp.EmulateViewport(1280, 800))
			test(b)
		})
	}
}

type tab struct {
	t   *testing.T
	ctx context.Context
}

func (b *tab) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	require.NoError(b.t, chromedp.Do(b.ctx, steps...))
}

// load does something that leads to another page.
func (b *tab) load(step chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	response, err := chromedp.RunResponse(b.ctx, step)
	require.NoError(b.t, err)
	require.EqualValues(b.t, http.StatusOK, response.Status)
}

func (b *tab) eval(script string) string {
	b.t.Helper()
	value, err := chromedp.Run(b.ctx, chromedp.Evaluate[string]("String("+script+")"))
	require.NoError(b.t, err)
	return value
}

func (b *tab) await(condition string) {
	b.t.Helper()
	for b.eval(condition) != "true" {
		time.Sleep(20 * time.Millisecond)
	}
}

func (b *tab) text() string { return b.eval("document.body.innerText") }

func (b *tab) focused() string { return b.eval("document.activeElement.innerText") }

// tabTo presses Tab until the control with that label has the focus.
func (b *tab) tabTo(label string) {
	b.t.Helper()
	for range 40 {
		if b.do(chromedp.KeyEvent(kb.Tab)); b.focused() == label {
			require.Equal(b.t, "solid", b.eval("getComputedStyle(document.activeElement).outlineStyle"))
			return
		}
	}
	require.FailNow(b.t, "the keyboard does not reach "+label, b.text())
}

func (b *tab) press(label string) {
	b.t.Helper()
	b.tabTo(label)
	b.load(chromedp.KeyEvent(kb.Enter))
}

func (b *tab) serve(h http.Handler) string {
	server := httptest.NewServer(h)
	b.t.Cleanup(server.Close)
	return server.URL
}

func (b *tab) fits(where string) {
	b.t.Helper()
	assert.Empty(b.t, b.eval(`[...document.querySelectorAll("html, .card, .tiles a, nav")].filter(e => e.scrollWidth > e.clientWidth).map(e => e.tagName + "." + e.className)`), where)
}

func anyPrefix(b *tab) {
	for i, path := range []string{"/", "/ops/outbox/", "/stripped/", "/exact"} {
		token := fmt.Sprint(secret, i)
		s := sqliteSite(b.t, dashboard.Config{Auth: dashboard.Token(token)})
		mux := http.NewServeMux()
		if path == "/stripped/" {
			s.handler = http.StripPrefix("/stripped", s.handler)
		}
		mux.Handle(path, s.handler)
		address := b.serve(mux) + path
		b.load(chromedp.Navigate(address + "?token=" + token))
		assert.NotContains(b.t, b.eval("location.href"), token)
		assert.Empty(b.t, b.eval("document.cookie"))
		assert.Equal(b.t, "grid", b.eval(`getComputedStyle(document.querySelector("main")).display`), "the style sheet applies")
		b.load(chromedp.Click(chromedp.ID("pause-default")))
		assert.Contains(b.t, b.text(), "Paused.")
		assert.Equal(b.t, address, b.eval("location.href"))
	}
}

func byKeyboard(b *tab) {
	s := sqliteSite(b.t, open())
	s.kill(3, "mailbox full")
	s.kill(2, "no such user")
	b.load(chromedp.Navigate(b.serve(s.handler)))
	b.do(chromedp.KeyEvent(kb.Tab))
	assert.Equal(b.t, "Skip to content", b.focused())
	b.press("Dead letters")
	b.press("Retry")
	b.await(`document.activeElement.innerText == "3 entries are due now."`)

	b.press("Discard…")
	b.await(`document.activeElement.innerText == "Cancel"`)
	b.load(chromedp.KeyEvent(kb.Enter))
	assert.Equal(b.t, 2, s.count(jetoutbox.Dead), "Enter twice discards nothing")
	b.press("Discard…")
	b.press("Discard 2 entries")
	assert.Contains(b.t, b.text(), "No dead letters")
	assert.Equal(b.t, 3, s.count(""))

	s.schedule(s.mail.With(jetoutbox.Delay(time.Hour), jetoutbox.UniqueKey("later")), 1, "", "grace")
	b.press("Entries")
	b.load(chromedp.SendKeys(chromedp.CSS("[name=unique]"), "later"+kb.Enter))
	b.press("mail " + s.Entries(jetoutbox.Filter{State: jetoutbox.Delayed})[0].ID)
	assert.Contains(b.t, b.text(), `"grace"`)
	b.press("Run now")
	assert.Equal(b.t, 4, s.count(jetoutbox.Due))
}

func liveOverview(b *tab) {
	s := sqliteSite(b.t, dashboard.Config{Auth: dashboard.AlreadyProtected(), Refresh: 100 * time.Millisecond})
	b.load(chromedp.Navigate(b.serve(s.handler)))
	b.tabTo("Pause")
	s.schedule(s.mail, 7, "", "")
	b.await(`document.querySelector(".backlog strong").innerText == "7"`)
	assert.Equal(b.t, "Pause", b.focused())
	assert.Equal(b.t, "true", b.eval(`document.querySelector(".backlog .line").getBBox().height > 50`), "the line has risen")

	require.NoError(b.t, s.DB.Close())
	b.await(`/^Not updated since .*database is closed/.test(document.getElementById("stale").innerText)`)
	assert.Contains(b.t, b.text(), "Queues and channels")
}

func hostileText(b *tab) {
	const markup = `"'></code></pre><script>window.ran=1</script><img/src=x/onerror=window.ran=1><marquee>{{.}}&amp;`
	long := markup + "\u202e" + fmt.Sprintf("%0300d", 0)
	s := sqliteSite(b.t, open())
	s.schedule(s.register(markup, jetoutbox.InQueue(markup)).With(jetoutbox.Ordered(long)), 2, long+"\x1b[2J\n"+markup, markup)
	s.MustDrain()
	events, err := jetoutbox.NewChannel(b.ctx, s.Outbox, markup, jetoutbox.ChannelConfig{AppendOnly: true})
	require.NoError(b.t, err)
	s.Commit(func(ctx context.Context) error {
		return events.Append(ctx, jetoutbox.Event{Type: long, AggregateID: long, Headers: map[string]string{long: long}, Payload: []byte(long)})
	})
	pages := []string{"", "?view=blocked", "?view=entries"}
	for _, entry := range s.Entries(jetoutbox.Filter{}) {
		pages = append(pages, "?view=entry&id="+entry.ID)
	}
	check := func(where string) {
		assert.Contains(b.t, b.text(), markup, where)
		assert.NotContains(b.t, b.text(), "\u202e", where)
		assert.Equal(b.t, "undefined,0", b.eval(`[typeof ran, document.querySelectorAll("main :is(script, img, marquee)").length]`), where)
		b.fits(where)
	}
	address := b.serve(s.handler)
	b.do(chromedp.EmulateViewport(360, 740))
	for _, query := range append(pages, "?view=dead") {
		b.load(chromedp.Navigate(address + query))
		check(query)
	}
	b.press("Discard…")
	check("discard")
	b.press("Discard 1 entry")
	assert.Zero(b.t, s.count(jetoutbox.Dead))
}

func everyLook(b *tab) {
	s := busyShop(b.t)
	address := b.serve(s.handler)
	pages := map[string]string{
		"overview": "", "dead": "?view=dead", "blocked": "?view=blocked", "entries": "?view=entries&state=dead&queue=billing",
		"entry": "?view=entry&id=" + s.Entries(jetoutbox.Filter{Name: "charge-card"})[0].ID, "discard": "?view=discard&state=dead&name=mail",
	}
	for name, query := range pages {
		b.load(chromedp.Navigate(address + query))
		for _, look := range []struct {
			name, scheme, background string
			width                    int64
		}{{"light", "light", "rgb(245, 246, 249)", 1280}, {"dark", "dark", "rgb(15, 18, 25)", 1280}, {"phone", "light", "rgb(245, 246, 249)", 375}} {
			b.do(chromedp.EmulateViewport(look.width, 720))
			_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
				Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: look.scheme}},
			})
			require.NoError(b.t, err)
			assert.Equal(b.t, look.background, b.eval("getComputedStyle(document.body).backgroundColor"))
			b.fits(name + " " + look.name)
			if *screenshots != "" {
				picture, err := chromedp.Run(b.ctx, chromedp.FullScreenshot(100))
				require.NoError(b.t, err)
				require.NoError(b.t, os.WriteFile(filepath.Join(*screenshots, name+"-"+look.name+".png"), picture, 0o600))
			}
		}
	}
}
