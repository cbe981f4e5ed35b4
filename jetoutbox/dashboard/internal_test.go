package dashboard

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/jetoutbox/outbox/jetoutbox"
)

func TestASessionExpires(t *testing.T) {
	secret := token("0123456789abcdef")
	for left, want := range map[time.Duration]bool{time.Minute: true, -time.Minute: false} {
		r := httptest.NewRequest(http.MethodGet, "/", nil)
		r.AddCookie(&http.Cookie{Name: secret.cookieName(), Value: secret.session(time.Now().Add(left).Unix())})
		admitted, _ := secret.admit(httptest.NewRecorder(), r)
		assert.Equal(t, want, admitted)
	}
}

func TestChartsScaleToTheirSamplesAndLeaveGapsOpen(t *testing.T) {
	var h history
	start := time.Now()
	h.add(start.Add(-time.Hour), jetoutbox.QueueStats{Due: 1e6})
	h.add(start, jetoutbox.QueueStats{Due: 30, Retrying: 10, OldestDue: 3 * time.Minute})
	h.add(start.Add(time.Minute), jetoutbox.QueueStats{Due: 20})
	h.add(start.Add(10*time.Minute), jetoutbox.QueueStats{Due: 10, OldestDue: 90 * time.Second})
	backlog, lag := h.charts()[0], h.charts()[1]
	assert.Equal(t, "M0.0 0.0L0.0 0.0L60.0 50.0M600.0 75.0L600.0 75.0", backlog.Line)
	assert.Equal(t, []string{"10", "40", "20", "10m"}, []string{backlog.Now, backlog.Top, backlog.Middle, backlog.Span})
	assert.Equal(t, []string{"1m 30s", "3m", "4m"}, []string{lag.Now, lag.Peak, lag.Top})
}

func TestPayloadsAreReadableAndBounded(t *testing.T) {
	assert.Equal(t, "[\n  9007199254740993\n]", payload([]byte("[9007199254740993]")))
	assert.Equal(t, `a\x1b[2J\u202eb`, payload([]byte("a\x1b[2J\u202eb")))
	assert.Contains(t, payload([]byte{0, 0xff}), "00 ff")
	assert.Equal(t, strings.Repeat("x", maxShown)+"\n… and 1,000 more bytes", payload([]byte(strings.Repeat("x", maxShown+1000))))
	deep := strings.Repeat("[", 9000) + strings.Repeat("]", 9000)
	assert.Equal(t, deep, payload([]byte(deep)))
}

func TestDurationsShowTheirTwoLargestUnits(t *testing.T) {
	for d, want := range map[time.Duration]string{
		0: "0s", 250 * time.Millisecond: "250ms", 59 * time.Second: "59s", time.Hour + time.Second: "1h", 50 * time.Hour: "2d 2h",
	} {
		assert.Equal(t, want, duration(d))
	}
}
