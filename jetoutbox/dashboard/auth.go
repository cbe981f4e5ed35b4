package dashboard

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"
)

// Auth decides who may use the dashboard. Whoever may can read every entry and,
// unless it is read-only, discard it.
type Auth struct {
	// admit reports whether to go on. If not, it has answered or returns why.
	admit func(http.ResponseWriter, *http.Request) (bool, error)
	err   error
}

// Allow admits the requests for which fn returns true.
func Allow(fn func(*http.Request) bool) Auth {
	if fn == nil {
		return Auth{err: errors.New("the function given to Allow is nil")}
	}
	return Auth{admit: func(_ http.ResponseWriter, r *http.Request) (bool, error) {
		if !fn(r) {
			return false, refusal{http.StatusForbidden, "You are not allowed to use this dashboard."}
		}
		return true, nil
	}}
}

// AlreadyProtected admits every request. Choose it only behind a middleware or
// proxy that admits none but operators.
func AlreadyProtected() Auth { return Allow(func(*http.Request) bool { return true }) }

const (
	minSecret   = 16
	sessionLife = 12 * time.Hour
)

// Token admits browsers that have opened the dashboard with ?token=secret. The
// secret is exchanged for an HttpOnly, SameSite cookie that lasts 12 hours, and
// leaves the address bar. It must have at least 16 bytes, and should be random,
// as from [crypto/rand.Text]. Changing it ends all sessions.
func Token(secret string) Auth {
	if len(secret) < minSecret {
		return Auth{err: fmt.Errorf("the token has %d bytes, and needs %d; crypto/rand.Text makes a good one", len(secret), minSecret)}
	}
	return Auth{admit: token(secret).admit}
}

type token string

func (t token) sign(text string) string {
	mac := hmac.New(sha256.New, []byte(t))
	mac.Write([]byte(text))
	return hex.EncodeToString(mac.Sum(nil))
}

// cookieName differs by secret, because the ports of a host share their cookies.
func (t token) cookieName() string { return "jetoutbox_" + t.sign("name")[:8] }

// session is a cookie's value. It holds no state, so all replicas accept it.
func (t token) session(expiry int64) string {
	text := strconv.FormatInt(expiry, 10)
	return text + "." + t.sign("session "+text)
}

// link is compared in place of a secret, which hides its length too. A base64
// secret that is pasted into a link arrives with spaces for its plus signs.
func (t token) link(secret string) []byte {
	return []byte(t.sign("link " + strings.ReplaceAll(secret, " ", "+")))
}

func (t token) admit(w http.ResponseWriter, r *http.Request) (bool, error) {
	query := r.URL.Query()
	if r.Method == http.MethodGet && query.Has("token") {
		if !hmac.Equal(t.link(query.Get("token")), t.link(string(t))) {
			return false, refusal{http.StatusForbidden, "The token in this link is wrong. A restart may have changed it."}
		}
		// With no Path, the browser takes the link's, which a proxy may hide from us.
		http.SetCookie(w, &http.Cookie{
			Name: t.cookieName(), Value: t.session(time.Now().Add(sessionLife).Unix()), MaxAge: int(sessionLife.Seconds()),
			HttpOnly: true, SameSite: http.SameSiteLaxMode, Secure: r.TLS != nil || r.Header.Get("X-Forwarded-Proto") == "https",
		})
		query.Del("token")
		redirect(w, query)
		return false, nil
	}
	for _, cookie := range r.CookiesNamed(t.cookieName()) {
		text, _, _ := strings.Cut(cookie.Value, ".")
		expiry, err := strconv.ParseInt(text, 10, 64)
		if err == nil && time.Now().Unix() < expiry && hmac.Equal([]byte(cookie.Value), []byte(t.session(expiry))) {
			return true, nil
		}
	}
	return false, refusal{http.StatusForbidden, "Open the dashboard by the link that ends in ?token=… to sign in."}
}
