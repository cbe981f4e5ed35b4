package call

import (
	"bytes"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/stretchr/testify/require"
)

type simpleInner struct {
	U uint32
	S []string
}

type simpleOuter struct {
	N  int64 `json:"n,omitempty"`
	I  int32
	U  uint64
	F  float64
	B  bool
	S  string
	T  time.Time
	P  *simpleInner
	L  []simpleInner
	PS *string
}

func FuzzQuickDecoderAgreesWithEncodingJSON(f *testing.F) {
	whole := `{"n":-12,"I":7,"U":5,"F":1.5e3,"B":true,"S":"a\n\u00e9\ud83d\ude42","T":"2031-02-03T04:05:06.000000007+01:00","P":{"U":1,"S":["x",""]},"L":[{"U":2,"S":[]}],"PS":null}`
	require.True(f, decodeQuickly([]byte(whole), new(simpleOuter)))
	for _, seed := range []string{
		whole, `{"n":9223372036854775808}`, `{"n":28446744073709551616}`, `{"U":-1}`, `{"I":2147483648}`, `{"n":1.0}`, `{"n":1e2}`, `{"n":01}`, `{"n":"1"}`,
		`{"N":1}`, `{"x":1}`, `{"S":"\ud83d"}`, `{"S":1}`, `{"F":1e999}`, `{"T":"2031-02-30T00:00:00Z"}`, `{"L":null,"P":null,"S":null}`, `{"L":[1]}`, `{"n":1,}`, `{}x`, `[]`,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, raw []byte) {
		var fast, slow simpleOuter
		if raw = bytes.Trim(raw, jsonSpace); utf8.Valid(raw) && decodeQuickly(raw, &fast) {
			require.NoError(t, decodeStrictly(raw, &slow))
			require.Equal(t, slow, fast)
		}
	})
}
