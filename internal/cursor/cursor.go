// Package cursor writes the place where a page of entries ends as text, for a link or a flag.
package cursor

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/jetoutbox/outbox/jetoutbox"
)

var shape = regexp.MustCompile(`^([^/]+)/([^/]+)/(\d{1,18})/(due|delayed|running|retrying|dead|archived)$`)

// After returns the cursor of the page that follows an entry.
func After(e jetoutbox.Entry) string {
	return fmt.Sprintf("%s/%s/%d/%s", e.Table, e.ID, e.RunAt.UnixMicro(), e.State)
}

// Parse returns the Filter.After that a cursor stands for. The first page's is empty.
func Parse(text string) (jetoutbox.Entry, error) {
	if text = strings.TrimSpace(text); text == "" {
		return jetoutbox.Entry{}, nil
	}
	parts := shape.FindStringSubmatch(text)
	if parts == nil {
		return jetoutbox.Entry{}, fmt.Errorf("%.80q is not a cursor; copy the whole of the one that the last page gave", text)
	}
	micros, err := strconv.ParseInt(parts[3], 10, 64)
	return jetoutbox.Entry{Table: parts[1], ID: parts[2], RunAt: time.UnixMicro(micros), State: jetoutbox.State(parts[4])}, err
}
