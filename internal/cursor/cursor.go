// Package cursor writes the place where a page of entries ends as text, for a link or a flag.
package cursor

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/jetoutbox/outbox/internal/store"
	"github.com/jetoutbox/outbox/jetoutbox"
)

// After returns the cursor of the page that follows an entry.
func After(e jetoutbox.Entry) string {
	return fmt.Sprintf("%s/%s/%d", e.Table, e.ID, e.RunAt.UnixMicro())
}

// Parse returns the Filter.After that a cursor stands for. The first page's is empty.
func Parse(text string) (jetoutbox.Entry, error) {
	if text = strings.TrimSpace(text); text == "" {
		return jetoutbox.Entry{}, nil
	}
	table, rest, _ := strings.Cut(text, "/")
	id, rest, _ := strings.Cut(rest, "/")
	_, badID := store.ParseID(id)
	micros, badTime := strconv.ParseInt(rest, 10, 64)
	if badID != nil || badTime != nil {
		return jetoutbox.Entry{}, fmt.Errorf("%.80q is not a cursor; copy the whole of the one that the last page gave", text)
	}
	return jetoutbox.Entry{Table: table, ID: id, RunAt: time.UnixMicro(micros)}, nil
}
