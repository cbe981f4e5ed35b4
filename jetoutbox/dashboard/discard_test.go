package dashboard_test

import (
	"net/http"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/jetoutbox/outbox/jetoutbox"
)

func TestADiscardTakesOnlyWhatItsQuestionCounted(t *testing.T) {
	t.Parallel()
	s := sqliteSite(t, open())
	const discard = "?do=discard&state=dead"
	ask := func() string {
		form := "confirm=yes"
		for _, field := range regexp.MustCompile(`type="hidden" name="(\w+)" value="(\w+)"`).FindAllStringSubmatch(s.get("?view=discard&state=dead"), -1) {
			form += "&" + field[1] + "=" + field[2]
		}
		return form
	}
	s.kill(2, "refused")
	form := ask()
	s.kill(3, "later")
	assert.Contains(t, s.post(discard, form), "Discarded 2 entries.")
	require.Len(t, s.Entries(jetoutbox.Filter{Error: "later"}), 3)

	assert.Equal(t, http.StatusConflict, s.send(http.MethodPost, discard, form).Code, "the same answer, about other entries")
	assert.Equal(t, 3, s.count(jetoutbox.Dead))
}
