package call_test

import (
	"context"
	"database/sql"
	"fmt"
	"reflect"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/jetoutbox/outbox/internal/call"
)

func TestParseRefusesWrongShapes(t *testing.T) {
	t.Parallel()
	for want, fn := range map[string]any{
		"<nil> is not a function":                      nil,
		"int is not a function":                        1,
		"func() error does not take a context first":   (func() error)(nil),
		"func(int) error does not take a context":      (func(int) error)(nil),
		"Context) does not return just an error":       (func(context.Context))(nil),
		"(int, error) does not return just an error":   (func(context.Context) (int, error))(nil),
		"argument 4 (*sql.Tx) is a second transaction": (func(context.Context, *sql.Tx, int, *sql.Tx) error)(nil),
		"argument 2 (context.Context) is a second":     (func(context.Context, context.Context) error)(nil),
	} {
		_, err := call.Parse(reflect.TypeOf(fn), isTx, call.JSON{})
		assert.ErrorContains(t, err, want)
	}
}

type writeOnly int

func (writeOnly) MarshalText() ([]byte, error) { return nil, nil }

type badTree struct {
	Kids []*badTree
	Done chan int
}

func TestParseRefusesTypesThatCannotRoundTrip(t *testing.T) {
	t.Parallel()
	type opaque struct{ n int }
	type skipped struct {
		N int `json:"-"`
	}
	for _, c := range []struct {
		zero any
		want string
	}{
		{func() {}, "no form for a func"},
		{1i, "no form for a complex128"},
		{badTree{}, "at .Done cannot be stored"},
		{opaque{n: 1}, "no exported field"},
		{skipped{}, "no exported field"},
		{box[[]map[string]*opaque]{}, "at .V[][key] cannot be stored"},
		{map[float64]int{}, "map key"},
		{map[line]int{}, "map key"},
		{map[any]int{}, "map key"},
		{map[writeOnly]int{}, "map key"},
		{[]fmt.Stringer{}, "is an interface"},
		{box[context.Context]{}, "at .V cannot be restored"},
		{struct{ box[error] }{}, "at .box.V cannot be restored"},
		{[1]writeOnly{}, "has a marshaler but no Unmarshal"},
	} {
		_, err := call.Parse(taking(reflect.TypeOf(c.zero)), isTx, nil)
		assert.ErrorContains(t, err, fmt.Sprintf("argument 2 (%T)", c.zero))
		assert.ErrorContains(t, err, c.want)
	}
}

func TestTransactionIsLeftOutWhereverItStands(t *testing.T) {
	t.Parallel()
	for tx, s := range map[int]*call.Signature{
		-1: parse[func(context.Context, int, string) error](t, nil),
		1:  parse[func(context.Context, *sql.Tx, int, string) error](t, nil),
		2:  parse[func(context.Context, int, *sql.Tx, string) error](t, nil),
		3:  parse[func(context.Context, int, string, *sql.Tx) error](t, nil),
	} {
		assert.Equal(t, tx, s.Tx)
		data, err := s.Args([]any{7, "<a>"})
		require.NoError(t, err)
		assert.Equal(t, `[7,"<a>"]`, string(data))

		in, err := s.Decode(data)
		require.NoError(t, err)
		var got []any
		for i, v := range in {
			if assert.Equal(t, i != 0 && i != tx, v.IsValid()) && v.IsValid() {
				got = append(got, v.Interface())
			}
		}
		assert.Equal(t, []any{7, "<a>"}, got)
	}
}

func TestVariadicCallIsReplayedFromACopy(t *testing.T) {
	t.Parallel()
	type fn = func(context.Context, string, ...int) error
	s := parse[fn](t, nil)
	var data []byte
	record, _ := reflect.TypeAssert[fn](reflect.MakeFunc(reflect.TypeFor[fn](), func(in []reflect.Value) []reflect.Value {
		var err error
		data, err = s.Encode(in)
		return []reflect.Value{reflect.ValueOf(&err).Elem()}
	}))

	require.NoError(t, record(t.Context(), "none"))
	loose, err := s.Args([]any{"none"})
	require.NoError(t, err)
	assert.Equal(t, data, loose)

	ids := []int{1, 2}
	require.NoError(t, record(t.Context(), "two", ids...))
	ids[0] = 9
	in, err := s.Decode(data)
	require.NoError(t, err)
	in[0] = reflect.ValueOf(t.Context())
	var got []int
	reflect.ValueOf(func(_ context.Context, _ string, ids ...int) error { got = ids; return nil }).CallSlice(in)
	assert.Equal(t, []int{1, 2}, got)

	_, err = s.Encode(in[:1])
	assert.ErrorContains(t, err, "got 1 arguments")
}

func TestArgsAcceptsWhatTheCompilerWould(t *testing.T) {
	t.Parallel()
	type name string
	s := parse[func(context.Context, int64, float32, name, *line, ...uint8) error](t, nil)
	data, err := s.Args([]any{1e3, 0.1, "n", nil, 1, 'a'})
	require.NoError(t, err)
	assert.Equal(t, `[1000,0.1,"n",null,"AWE="]`, string(data))

	for want, values := range map[string][]any{
		"got 1 values, want at least 4":                     {1},
		"argument 2 (int64) cannot be nil":                  {nil, 0, "", nil},
		"(int64) cannot hold the given float64":             {1.5, 0, "", nil},
		"(int64) cannot hold the given uint64":              {uint64(1 << 63), 0, "", nil},
		"(int64) cannot hold the given time.Duration":       {time.Second, 0, "", nil},
		"argument 3 (float32) cannot hold the given int":    {0, 1<<24 + 1, "", nil},
		"(float32) cannot hold the given float64":           {0, 1e300, "", nil},
		"argument 4 (call_test.name) cannot hold the given": {0, 0, 65, nil},
		"argument 6 ([]uint8) at [1] cannot hold":           {0, 0, "", nil, 1, -1},
	} {
		_, err := s.Args(values)
		assert.ErrorContains(t, err, want)
	}
	_, err = parse[func(context.Context) error](t, nil).Args([]any{1})
	assert.ErrorContains(t, err, "got 1 values, want 0")
}
