package jetoutbox

import (
	"encoding/json"
	"errors"
	"fmt"
	"unicode/utf8"
)

// metadata is the stored form of all that is neither a column nor the payload.
type metadata struct {
	Type        string            `json:"type,omitempty"`
	AggregateID string            `json:"aggregate,omitempty"`
	Headers     map[string]string `json:"headers,omitempty"`
	Values      map[string]string `json:"values,omitempty"`
}

func (m metadata) encode() ([]byte, error) {
	if m.Type == "" && m.AggregateID == "" && len(m.Headers)+len(m.Values) == 0 {
		return nil, nil
	}
	// JSON would replace the bad bytes without a word.
	if !utf8.ValidString(m.Type) || !utf8.ValidString(m.AggregateID) {
		return nil, errors.New("the Type or AggregateID is not valid UTF-8")
	}
	for what, pairs := range [...]map[string]string{m.Headers, m.Values} {
		for name, value := range pairs {
			if !utf8.ValidString(name) || !utf8.ValidString(value) {
				return nil, fmt.Errorf("the %s %.60q is not valid UTF-8", [...]string{"header", "propagated value"}[what], name)
			}
		}
	}
	data, err := json.Marshal(m)
	if len(data) > MaxMetadata {
		return nil, fmt.Errorf("the type, aggregate id, headers and propagated values have %d bytes, and may have %d", len(data), MaxMetadata)
	}
	return data, err
}

func decodeMetadata(data []byte) (m metadata, err error) {
	if len(data) == 0 {
		return m, nil
	}
	if err := json.Unmarshal(data, &m); err != nil {
		return metadata{}, Permanent(fmt.Errorf("the stored metadata is corrupt: %w", err))
	}
	return m, nil
}
