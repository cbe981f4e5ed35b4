package jetoutbox

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/jetoutbox/outbox/internal/store"
)

// What is over a limit is refused, never cut.
const (
	// MaxPayload is the most bytes of a call's encoded arguments, or of an event's payload.
	MaxPayload = 4 << 20
	// MaxMetadata is the most bytes of an entry's type, aggregate id, headers
	// and propagated values together, as JSON.
	MaxMetadata = 32 << 10
	// MaxKey is the most bytes of an ordering, partition or unique key.
	MaxKey = 512
	// MaxName is the most bytes of the name of a task, queue or channel.
	MaxName = 200

	maxInstance = 64
)

// channelMark begins the stored name of a channel, which no task or queue can have.
const channelMark = store.ChannelMark

// checkText refuses what some database would refuse or change. It does not
// quote the text, which may be personal.
func checkText(what, text string, limit int) error {
	switch {
	case text == "":
		return fmt.Errorf("%s is empty", what)
	case len(text) > limit:
		return fmt.Errorf("%s has %d bytes, and may have %d", what, len(text), limit)
	case !utf8.ValidString(text):
		return fmt.Errorf("%s is not valid UTF-8; encode bytes as hex or base64", what)
	case strings.Contains(text, "\x00"):
		return fmt.Errorf("%s contains a NUL byte", what)
	}
	return nil
}

func checkName(kind, name string) error {
	if err := checkText("the "+kind+" name", name, MaxName); err != nil {
		return err
	}
	switch {
	case strings.ContainsFunc(name, func(r rune) bool { return unicode.IsSpace(r) || !unicode.IsPrint(r) }):
		return fmt.Errorf("the %s name %q contains a space or an invisible character", kind, name)
	case strings.HasPrefix(name, channelMark):
		return fmt.Errorf("the %s name %q must not begin with %s", kind, name, channelMark)
	}
	return nil
}

func checkPayload(what string, payload []byte) error {
	if len(payload) > MaxPayload {
		return fmt.Errorf("%s: %d bytes are over the limit of %d; store the data and pass its id", what, len(payload), MaxPayload)
	}
	return nil
}
