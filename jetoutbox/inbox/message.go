package inbox

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/jetoutbox/outbox/internal/store"
	"github.com/jetoutbox/outbox/jetoutbox"
)

// Message is one delivery from a broker. The handler gets it byte for byte as it
// was received; its strings need not be text.
type Message struct {
	// ID tells a redelivery from a new message. Without one, each delivery is new.
	ID string
	// Key, if set, has the messages that share it handled one after another, in
	// the order received. One that is retrying or dead holds up the rest.
	Key     string
	Headers map[string]string
	Payload []byte
}

// An entry's headers are the message's, and these. Their values are in base64.
const (
	own = "inbox-"
	// headerID and headerKey are there when the entry's keys are hashes.
	headerID  = own + "id"
	headerKey = own + "key"
	// headerOther is followed by a name in base64, for a header that cannot be stored as it is.
	headerOther = own + "header-"
	// headerPart, in plain text, marks a piece of a message that is too large.
	headerPart = own + "part"
)

func encode(s string) string { return base64.StdEncoding.EncodeToString([]byte(s)) }

// keyPrefix keeps inboxes apart, as ordering keys span all tasks. No name has a space.
func (in *Inbox) keyPrefix() string { return in.name + " " }

type drafter = func(payload []byte, headers map[string]string) (*store.Draft, error)

// pack returns a message's entries: one, unless it is too large.
func (in *Inbox) pack(m Message, draft drafter) (drafts []*store.Draft, err error) {
	headers := make(map[string]string, len(m.Headers))
	for name, value := range m.Headers {
		if strings.HasPrefix(name, own) || !utf8.ValidString(name) || !utf8.ValidString(value) {
			name, value = headerOther+encode(name), encode(value)
		}
		headers[name] = value
	}
	var uniqueKey, orderKey string
	if m.ID != "" {
		if uniqueKey = in.task.Key("", m.ID); uniqueKey != m.ID {
			headers[headerID] = encode(m.ID)
		}
	}
	if m.Key != "" {
		if orderKey = in.task.Key(in.keyPrefix(), m.Key); orderKey[len(in.keyPrefix()):] != m.Key {
			headers[headerKey] = encode(m.Key)
		}
	}
	if len(m.Payload) <= jetoutbox.MaxPayload {
		if d, err := draft(m.Payload, headers); err == nil {
			drafts = []*store.Draft{d}
		}
	}
	if drafts == nil {
		if drafts, err = split(uniqueKey, headers, m.Payload, draft); err != nil {
			return nil, err
		}
	}
	drafts[0].UniqueKey, drafts[0].OrderKey = uniqueKey, orderKey
	return drafts, nil
}

// split keeps all of a message that no entry can hold. Refused to its broker, it
// would come back for ever, and hold up those behind it.
func split(id string, headers map[string]string, payload []byte, draft drafter) (drafts []*store.Draft, err error) {
	head, _ := json.Marshal(headers) // text always encodes
	whole := slices.Concat(head, []byte("\n"), payload)
	parts := slices.Collect(slices.Chunk(whole, jetoutbox.MaxPayload))
	for i, part := range parts {
		d, err := draft(part, map[string]string{headerPart: fmt.Sprintf("%d of %d", i+1, len(parts)), headerID: encode(id)})
		if err != nil {
			return nil, err
		}
		drafts = append(drafts, d)
	}
	return drafts, nil
}

func (in *Inbox) unpack(row *store.Row, headers map[string]string, payload []byte) (Message, error) {
	if part, ok := headers[headerPart]; ok {
		return Message{}, fmt.Errorf("the message is too large: its payload may have %d bytes and its headers %d; this is part %s",
			jetoutbox.MaxPayload, jetoutbox.MaxMetadata, part)
	}
	var damage error
	decode := func(s string) string {
		data, err := base64.StdEncoding.DecodeString(s)
		damage = errors.Join(damage, err)
		return string(data)
	}
	m := Message{ID: row.UniqueKey, Key: strings.TrimPrefix(row.OrderKey, in.keyPrefix()), Payload: payload}
	for name, value := range headers {
		switch name {
		case headerID:
			m.ID = decode(value)
		case headerKey:
			m.Key = decode(value)
		default:
			if other, ok := strings.CutPrefix(name, headerOther); ok {
				name, value = decode(other), decode(value)
			}
			if m.Headers == nil {
				m.Headers = make(map[string]string, len(headers))
			}
			m.Headers[name] = value
		}
	}
	if damage != nil {
		return m, fmt.Errorf("the stored headers are corrupt: %w", damage)
	}
	return m, nil
}
