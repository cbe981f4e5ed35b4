package jetoutbox

import (
	"encoding/json"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"
)

func FuzzStoredMetadataIsReadOrCalledCorrupt(f *testing.F) {
	for _, seed := range []string{"", "null", "{", "[]", `{"type":1}`, `{"headers":{"a":null}}`, "{\"type\":\"\xff\"}", `{"type":"t","values":{"a":"b"},"new":1}`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		m, err := decodeMetadata(data)
		if err != nil {
			require.True(t, IsPermanent(err), "retrying cannot mend it")
			require.Zero(t, m)
			return
		}
		require.True(t, len(data) == 0 || json.Valid(data))
		if 6*len(data) < MaxMetadata { // escapes can make it six times as long
			_, err = m.encode()
			require.NoError(t, err)
		}
	})
}

func FuzzMetadataComesBackEqualOrIsRefused(f *testing.F) {
	f.Add("placed", "7", "tenant", "a")
	f.Add("", "", "", "")
	f.Add("\x00", "<\u2028>", `"\`, "\U0001F600")
	f.Add("t", "7", "name", "\xff")
	f.Fuzz(func(t *testing.T, kind, aggregate, name, value string) {
		m := metadata{Type: kind, AggregateID: aggregate, Headers: map[string]string{name: value}, Values: map[string]string{value: name}}
		data, err := m.encode()
		if all := kind + " " + aggregate + " " + name + " " + value; err != nil {
			require.True(t, !utf8.ValidString(all) || 12*len(all)+100 > MaxMetadata, err)
			return
		}
		require.LessOrEqual(t, len(data), MaxMetadata)
		require.NotContains(t, string(data), "\x00", "PostgreSQL refuses it")
		back, err := decodeMetadata(data)
		require.NoError(t, err)
		require.Equal(t, m, back)
	})
}
