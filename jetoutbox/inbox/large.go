package inbox

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/jetoutbox/outbox/internal/extension"
	"github.com/jetoutbox/outbox/internal/store"
	"github.com/jetoutbox/outbox/jetoutbox"
)

// A message that no entry can hold is kept in parts: refused to its broker, it
// would come back for ever, and hold up those behind it. Joined, the parts are the
// headers as a line of JSON and then the payload.
//
// The parts share an ordering key. The first stands for the message, and the rest
// wait behind it until it has been handled or discarded, and then finish unread.

// firstPart begins the first part's headerPart, which ends with the number of parts.
const firstPart = "1 of "

func partName(i, parts int) string { return fmt.Sprintf("%d of %d", i+1, parts) }

func split(orderKey string, headers map[string]string, payload []byte, draft extension.Drafter) (drafts []*store.Draft, err error) {
	head, _ := json.Marshal(headers) // text always encodes
	parts := slices.Collect(slices.Chunk(slices.Concat(head, []byte("\n"), payload), jetoutbox.MaxPayload))
	for i, part := range parts {
		d, err := draft(part, map[string]string{headerPart: partName(i, len(parts))})
		if err != nil {
			return nil, err
		}
		d.OrderKey = orderKey
		drafts = append(drafts, d)
	}
	return drafts, nil
}

// join returns the whole of the message whose first part is row. The first attempt
// makes a dead letter instead, so that only an operator's Retry has a worker load it.
func (in *Inbox) join(ctx context.Context, row *store.Row, part string, first []byte) (headers map[string]string, payload []byte, err error) {
	if len(store.History(row.Errors)) == 0 {
		return nil, nil, jetoutbox.Permanent(fmt.Errorf("the message is too large, with over %d bytes of payload or %d of headers; all of it is kept, and Retry hands it to the handler",
			jetoutbox.MaxPayload, jetoutbox.MaxMetadata))
	}
	parts, err := strconv.Atoi(strings.TrimPrefix(part, firstPart))
	if err != nil || parts < 1 {
		return nil, nil, jetoutbox.Permanent(fmt.Errorf("the stored header %s is corrupt", headerPart))
	}
	rest, err := in.outbox.List(ctx, jetoutbox.Filter{Name: in.name, OrderKey: row.OrderKey, After: jetoutbox.Entry{ID: row.ID.String()}, Limit: max(parts-1, 1)})
	if err != nil {
		return nil, nil, err
	}
	whole := slices.Clone(first)
	for i := 1; i < parts; i++ {
		if i > len(rest) || rest[i-1].Headers[headerPart] != partName(i, parts) {
			return nil, nil, jetoutbox.Permanent(fmt.Errorf("part %s of the message has been discarded", partName(i, parts)))
		}
		whole = append(whole, rest[i-1].Payload...)
	}
	head, payload, _ := bytes.Cut(whole, []byte("\n"))
	if json.Unmarshal(head, &headers) != nil {
		return nil, nil, jetoutbox.Permanent(errors.New("the stored headers are corrupt"))
	}
	return headers, payload, nil
}
