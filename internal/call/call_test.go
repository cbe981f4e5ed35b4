package call_test

import (
	"bytes"
	"context"
	"database/sql"
	"encoding/gob"
	"encoding/json"
	"errors"
	"math/big"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/jetoutbox/outbox/internal/call"
)

// secret marks the values that no error may quote.
const secret = "hunter2"

var ctxType, errType = reflect.TypeFor[context.Context](), reflect.TypeFor[error]()

func isTx(t reflect.Type) bool { return t == reflect.TypeFor[*sql.Tx]() }

func parse[F any](t testing.TB, codec call.Codec) *call.Signature {
	t.Helper()
	s, err := call.Parse(reflect.TypeFor[F](), isTx, codec)
	require.NoError(t, err)
	return s
}

// taking returns func(context.Context, arg) error.
func taking(arg reflect.Type) reflect.Type {
	return reflect.FuncOf([]reflect.Type{ctxType, arg}, []reflect.Type{errType}, false)
}

// encodeOne records a call whose only argument is v.
func encodeOne(t testing.TB, codec call.Codec, v any) (*call.Signature, []byte, error) {
	t.Helper()
	s, err := call.Parse(taking(reflect.TypeOf(v)), isTx, codec)
	require.NoError(t, err)
	data, err := s.Encode([]reflect.Value{{}, reflect.ValueOf(v)})
	return s, data, err
}

// order is about 200 bytes of JSON, shaped like a jet model.
type order struct {
	ID       int64 `sql:"primary_key"`
	Customer string
	Note     *string
	Total    float64
	Placed   time.Time
	Tags     []string `json:",omitempty"`
	Lines    []line
}

type line struct {
	SKU   string
	Count uint8
}

func sampleOrder() order {
	return order{
		ID: 1234567, Customer: "customer-0042@example.com", Note: new("ring twice"), Total: 129.95,
		Placed: time.Date(2026, 3, 1, 12, 30, 0, 0, time.UTC), Lines: []line{{"A-100", 2}, {"B-200", 1}},
	}
}

type node struct {
	Name string
	Next *node
	Kids []node
}

type box[T any] struct{ V T }

// decimal normalises as it marshals, and knows when two are equal.
type decimal struct{ text string }

func (d decimal) MarshalText() ([]byte, error)  { return []byte(strings.TrimRight(d.text, "0")), nil }
func (d *decimal) UnmarshalText(b []byte) error { d.text = string(b); return nil }
func (d decimal) Equal(o decimal) bool {
	return strings.TrimRight(d.text, "0") == strings.TrimRight(o.text, "0")
}

// amount has no Equal, so is compared through the fields it hides.
type amount struct {
	units *big.Int
	at    time.Time
}

func (a amount) MarshalJSON() ([]byte, error) { return json.Marshal([]any{a.units, a.at}) }
func (a *amount) UnmarshalJSON(b []byte) error {
	return json.Unmarshal(b, &[]any{&a.units, &a.at})
}

// optional writes null when it is unset.
type optional struct{ n *int }

func (o optional) MarshalJSON() ([]byte, error)  { return json.Marshal(o.n) }
func (o *optional) UnmarshalJSON(b []byte) error { return json.Unmarshal(b, &o.n) }

// ring is cyclic inside, as container/list is.
type ring struct{ self *ring }

func (*ring) MarshalJSON() ([]byte, error) { return []byte("0"), nil }
func (r *ring) UnmarshalJSON([]byte) error { r.self = r; return nil }

type redacted string

func (redacted) MarshalText() ([]byte, error)    { return []byte("***"), nil }
func (r *redacted) UnmarshalText(b []byte) error { *r = redacted(b); return nil }

var errMoody = errors.New(secret)

// moody fails in the way that its value names.
type moody string

func (m moody) MarshalText() ([]byte, error) {
	switch m {
	case "error":
		return nil, errMoody
	case "panic":
		panic(secret)
	}
	return []byte(m), nil
}

func (m *moody) UnmarshalText(b []byte) error {
	if string(b) == "unreadable" {
		return errMoody
	}
	*m = moody(b[0]) + moody(b[1:]) // panics when empty
	return nil
}

type gobCodec struct{}

func (gobCodec) Marshal(args []any) ([]byte, error) {
	var b bytes.Buffer
	enc := gob.NewEncoder(&b)
	for _, arg := range args {
		if err := enc.Encode(arg); err != nil {
			return nil, err
		}
	}
	return b.Bytes(), nil
}

func (gobCodec) Unmarshal(data []byte, args []any) error {
	dec := gob.NewDecoder(bytes.NewReader(data))
	for _, arg := range args {
		if err := dec.Decode(arg); err != nil {
			return err
		}
	}
	return nil
}
