package inbox

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/jetoutbox/outbox/internal/extension"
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
	// headerID and headerKey are there when the entry's keys are hashes or made up.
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

// packAll returns each message's entries.
func (in *Inbox) packAll(ctx context.Context, messages []Message) ([][]*store.Draft, error) {
	draft, err := in.task.Drafter(ctx)
	groups := make([][]*store.Draft, len(messages))
	for i := 0; i < len(messages) && err == nil; i++ {
		groups[i], err = in.pack(messages[i], draft)
	}
	if err != nil {
		return nil, err
	}
	return groups, nil
}

// pack returns a message's entries: one, unless it is too large.
func (in *Inbox) pack(m Message, draft extension.Drafter) (drafts []*store.Draft, err error) {
	headers := make(map[string]string, len(m.Headers))
	for name, value := range m.Headers {
		if strings.HasPrefix(name, own) || !utf8.ValidString(name) || !utf8.ValidString(value) {
			name, value = headerOther+encode(name), encode(value)
		}
		headers[name] = value
	}
	id := m.ID
	if id == "" {
		id = own + rand.Text() // so that storing this delivery can be repeated
	}
	uniqueKey, orderKey := in.task.Key("", id), ""
	if uniqueKey != m.ID {
		headers[headerID] = encode(m.ID)
	}
	if m.Key != "" {
		if orderKey = in.task.Key(in.keyPrefix(), m.Key); orderKey[len(in.keyPrefix()):] != m.Key {
			headers[headerKey] = encode(m.Key)
		}
	}
	if len(m.Payload) <= jetoutbox.MaxPayload {
		if d, err := draft(m.Payload, headers); err == nil {
			d.UniqueKey, d.OrderKey = uniqueKey, orderKey
			return []*store.Draft{d}, nil
		}
	}
	if orderKey == "" {
		orderKey, headers[headerKey] = in.keyPrefix()+own+rand.Text(), ""
	}
	if drafts, err = split(orderKey, headers, m.Payload, draft); err == nil {
		drafts[0].UniqueKey = uniqueKey
	}
	return drafts, err
}

func (in *Inbox) unpack(row *store.Row, headers map[string]string, payload []byte) (Message, error) {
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
