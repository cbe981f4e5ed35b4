package dashboard_test

import (
	"net/http"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/jetoutbox/outbox/internal/pinned"
	"github.com/jetoutbox/outbox/jetoutbox"
)

const askDiscard, discard = "?view=discard&state=dead", "?do=discard&state=dead"

// confirmation returns the form that answers a question with yes.
func confirmation(question string) string {
	form := "confirm=yes"
	for _, field := range regexp.MustCompile(`type="hidden" name="(\w+)" value="(\w+)"`).FindAllStringSubmatch(question, -1) {
		form += "&" + field[1] + "=" + field[2]
	}
	return form
}

func TestAHugeSetIsDiscardedAPartAtATime(t *testing.T) {
	t.Parallel()
	s := sqliteSite(t, open())
	s.kill(1, "refused")
	s.Repeat(pinned.Max + 1)
	question := s.get(askDiscard)
	assert.Contains(t, question, "Discard the first 50,000 entries?")
	assert.Contains(t, s.post(discard, confirmation(question)), "Discarded 50,000 entries.")
	assert.Contains(t, s.get(askDiscard), "Discard 2 entries?")
}

func TestADiscardTakesOnlyWhatItsQuestionCounted(t *testing.T) {
	t.Parallel()
	s := sqliteSite(t, open())
	s.kill(2, "refused")
	form := confirmation(s.get(askDiscard))
	s.kill(3, "later")
	assert.Contains(t, s.post(discard, form), "Discarded 2 entries.")
	require.Len(t, s.Entries(jetoutbox.Filter{Error: "later"}), 3)

	assert.Equal(t, http.StatusConflict, s.send(http.MethodPost, discard, form).Code, "the same answer, about other entries")
	assert.Equal(t, 3, s.count(jetoutbox.Dead))
}
