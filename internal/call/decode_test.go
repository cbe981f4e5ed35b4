package call_test

import (
	"context"
	"database/sql"
	"encoding/json"
	"reflect"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestDecodeRefusesDataOfAnotherSignature(t *testing.T) {
	t.Parallel()
	s := parse[func(context.Context, *sql.Tx, int8, line) error](t, nil)
	for data, want := range map[string]string{
		``:                               "corrupt",
		`null`:                           "corrupt",
		`[1,{}`:                          "corrupt",
		`[1,{}] x`:                       "corrupt",
		`[1,{}][]`:                       "corrupt",
		`[1 2,{}]`:                       "corrupt",
		`[1,{}{}]`:                       "corrupt",
		`[1,]`:                           "corrupt",
		`[1,"]`:                          "corrupt",
		"[1,{\"SKU\":\"\xff\"}]":         "corrupt",
		`[]`:                             "got 0 values, want 2",
		`[1,{},2]`:                       "got 3 values, want 2",
		`["hunter2",{}]`:                 "argument 3 (int8) is a JSON string that does not fit int8",
		`[300,{}]`:                       "argument 3 (int8) is a JSON number that does not fit int8",
		`[null,{}]`:                      "argument 3 (int8) cannot be null",
		`[1,null]`:                       "argument 4 (call_test.line) cannot be null",
		`[1,{"Count":"hunter2"}]`:        "at .Count is a JSON string",
		`[1,{"SKU":"","Pin":"hunter2"}]`: `has the unknown field "Pin"`,
	} {
		_, err := s.Decode([]byte(data))
		if assert.ErrorContains(t, err, want, data) {
			assert.NotContains(t, err.Error(), secret)
		}

		in, err := s.Decode([]byte(` [ 1 , {"SKU": "a,]\\"} ] `))
		require.NoError(t, err, "a failure must leave nothing behind, and a field may be missing")
		assert.Equal(t, line{SKU: `a,]\`}, in[3].Interface())
	}
}

func TestDecodeGuessesAtNothing(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		zero       any
		data, want string
	}{
		{time.Time{}, `[null]`, "cannot be null"},
		{time.Time{}, `["hunter2"]`, "rejected by its unmarshaler"},
		{[2]int{}, `[[1,2,3]]`, "another length"},
		{box[[][2]int]{}, `[{"V":[[1]]}]`, "another length"},
		{[]byte{}, `["hunter2!"]`, "rejected"},
		{"", "[\"a\nb\"]", "corrupt"},
		{"", `["a""b"]`, "corrupt"},
		{moody(""), `[""]`, "panicked"},
	} {
		s, _, _ := encodeOne(t, nil, c.zero)
		_, err := s.Decode([]byte(c.data))
		if assert.ErrorContains(t, err, c.want, c.data) {
			assert.NotContains(t, err.Error(), secret)
		}
	}
}

// FuzzDecode holds Decode to encoding/json: whatever it accepts, that reads alike.
func FuzzDecode(f *testing.F) {
	s := parse[func(context.Context, string, []byte, *order, any, ...[2]int) error](f, nil)
	for _, seed := range []string{
		`["a","AQ==",{"ID":1,"Lines":[{"SKU":"\\\""}]},{"k":[1]},[[1,2]]]`,
		`[ "\u00e9\n" , null , null , 1e3 , null ]`, `["","",{},"]",[]]`, `[`, `[,,,,]`,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		in, err := s.Decode(data)
		if err != nil {
			require.NotContains(t, err.Error(), "panicked")
			return
		}
		var elements []json.RawMessage
		require.NoError(t, json.Unmarshal(data, &elements))
		require.Len(t, elements, len(in)-1)
		for i, got := range in[1:] {
			want := reflect.New(got.Type())
			require.NoError(t, json.Unmarshal(elements[i], want.Interface()))
			require.Equal(t, want.Elem().Interface(), got.Interface())
		}
	})
}
