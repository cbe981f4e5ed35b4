package call_test

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"math"
	"math/big"
	"net"
	"net/netip"
	"net/url"
	"reflect"
	"sync"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/jetoutbox/outbox/internal/call"
)

type guarded struct {
	sync.Mutex
	N       int
	private string
	Skipped func() `json:"-"`
}

func TestValuesComeBackIdentical(t *testing.T) {
	t.Parallel()
	shared := &line{SKU: "twice"}
	for _, v := range []any{
		int64(math.MinInt64), uint64(math.MaxUint64), float32(0.1), math.SmallestNonzeroFloat64, true,
		"", "nul\x00 \"q\" \\ \u2028 é", `ends with \`, []byte(nil), []byte{}, []byte{0, 255}, [2]byte{1, 2},
		[]int(nil), []int{}, map[int]string{-1: "a"}, (*int)(nil), new(0), struct{}{}, map[string]struct{}{"a": {}},
		time.Minute, time.Time{}, sampleOrder(), uuid.New(), map[uuid.UUID]int{uuid.New(): 1},
		netip.MustParseAddr("fe80::1%eth0"), netip.Addr{}, netip.MustParsePrefix("10.0.0.0/8"),
		url.URL{Scheme: "https", Host: "example.com", Path: "/a b"}, json.Number("1e400"),
		sql.NullString{String: "a", Valid: true}, sql.NullTime{}, sql.Null[int]{V: 1, Valid: true},
		big.NewInt(-5), *big.NewInt(5), box[big.Int]{*big.NewInt(5)}, optional{}, optional{new(1)},
		box[any]{}, box[any]{map[string]any{"a": []any{1.5, "b", nil, true}}},
		node{Next: &node{Name: "b"}, Kids: []node{{}}}, []*line{shared, shared}, []any{[]any{}},
		&guarded{N: 1}, struct{ line }{line{"a", 1}}, struct{ *order }{}, moody("fine"),
	} {
		s, data, err := encodeOne(t, nil, v)
		require.NoError(t, err, "%T", v)
		in, err := s.Decode(data)
		require.NoError(t, err, "%T", v)
		assert.Equal(t, v, in[1].Interface())
	}
}

func TestValuesThatComeBackMeaningTheSameAreAccepted(t *testing.T) {
	t.Parallel()
	now := time.Now().In(time.FixedZone("IST", 19800))
	loop := &ring{}
	loop.self = loop
	for _, v := range []any{
		time.Now(), now, map[time.Time]int{now: 1, now.Add(1): 2}, amount{big.NewInt(0), now},
		big.NewRat(4, 2), big.NewFloat(1.5), net.IP{10, 0, 0, 1}, decimal{"1.50"}, loop,
		json.RawMessage(`{ "a": "<b>" }`), box[json.RawMessage]{}, order{Tags: []string{}},
		struct {
			Empty map[string]int `json:",omitempty"`
			Any   any
		}{map[string]int{}, "forces a comparison"},
	} {
		s, data, err := encodeOne(t, nil, v)
		require.NoError(t, err, "%T", v)
		in, err := s.Decode(data)
		require.NoError(t, err, "%T", v)
		again, err := s.Encode(in)
		require.NoError(t, err, "%T", v)
		assert.Equal(t, string(data), string(again))
	}
}

type negativeIsZero int

func (n negativeIsZero) IsZero() bool { return n <= 0 }

func TestValuesThatWouldChangeAreRefused(t *testing.T) {
	t.Parallel()
	loop, selfMap, selfSlice := &node{Name: secret}, map[string]any{}, []any{nil}
	loop.Next, selfMap[secret], selfSlice[0] = loop, selfMap, selfSlice
	type shadowing struct {
		line
		SKU string
	}
	type stamped struct {
		time.Time
		Extra int
	}
	for _, c := range []struct {
		value any
		want  string
	}{
		{secret + "\xff", "is not valid UTF-8"},
		{order{Lines: []line{{}, {SKU: secret + "\xff"}}}, "at .Lines[1].SKU is not valid UTF-8"},
		{map[string]int{secret + "\xff": 1}, "has a key that would not"},
		{map[string]int{"\xfe": 1, "\xff": 1}, "has a key that would not"},
		{map[string]string{secret: "\xff"}, "at [key] is not valid UTF-8"},
		{box[[]float64]{[]float64{0, math.NaN()}}, "at .V[1] is not a finite number"},
		{map[string]float32{secret: float32(math.Inf(1))}, "at [key] is not a finite"},
		{box[any]{1}, "at .V holds type int, which would come back as float64"},
		{[]any{make(chan int)}, "at [0] cannot be stored"},
		{&guarded{private: secret}, "at .private is set, but would be lost"},
		{&guarded{Skipped: func() {}}, "at .Skipped is set"},
		{shadowing{line: line{SKU: secret}}, "at .line.SKU would not come back equal"},
		{struct{ *line }{&line{}}, "is rejected"},
		{stamped{Extra: 1}, "loses part of it"},
		{box[redacted]{secret}, "at .V would not come back equal: the marshaler"},
		{map[string]big.Int{"a": *big.NewInt(1)}, "is rejected by its unmarshaler"},
		{big.NewFloat(0.1), "loses part of it"},
		{new([]int(nil)), "would come back nil"},
		{url.URL{User: url.UserPassword("u", secret)}, "at .User.username is set"},
		{time.Unix(0, 0).In(time.FixedZone("", 61)), "another offset"},
		{order{Placed: time.Date(10000, 1, 1, 0, 0, 0, 0, time.UTC)}, "at .Placed is rejected by the marshaler"},
		{json.RawMessage(secret), "invalid JSON"},
		{json.RawMessage("\"\xff\""), "UTF-8"},
		{[]moody{"error"}, "at [0] is rejected by the marshaler"},
		{[]moody{"unreadable"}, "at [0] is rejected by its unmarshaler"},
		{[]moody{"panic"}, "panicked"},
		{loop, "at .Next refers back"},
		{selfMap, "at [key] refers back"},
		{selfSlice, "at [0] refers back"},
		{struct {
			N negativeIsZero `json:",omitzero"`
		}{-1}, "at .N would not come back equal"},
	} {
		_, data, err := encodeOne(t, nil, c.value)
		if assert.ErrorContains(t, err, c.want, "%T", c.value) {
			assert.ErrorContains(t, err, fmt.Sprintf("argument 2 (%T)", c.value))
			assert.NotContains(t, err.Error(), secret)
		}
		assert.Nil(t, data)
	}
}

func TestHiddenCauseCanStillBeMatched(t *testing.T) {
	t.Parallel()
	_, _, err := encodeOne(t, nil, moody("error"))
	assert.ErrorIs(t, err, errMoody)
	_, err = call.JSON{}.Marshal([]any{1, math.NaN()})
	assert.EqualError(t, err, "element 1 is not a finite number, which JSON requires")
}

func TestErrorStaysShortForADeepValue(t *testing.T) {
	t.Parallel()
	list := &node{Name: "\xff"}
	for range 2000 {
		list = &node{Next: list}
	}
	_, _, err := encodeOne(t, nil, list)
	require.ErrorContains(t, err, "not valid UTF-8")
	assert.Less(t, len(err.Error()), 400)
}

func TestCustomCodecIsHeldToTheSamePromise(t *testing.T) {
	t.Parallel()
	s := parse[func(context.Context, complex128, string, float64) error](t, gobCodec{})
	data, err := s.Args([]any{1i, "\xff", math.NaN()})
	require.NoError(t, err, "gob stores what JSON cannot")
	in, err := s.Decode(data)
	require.NoError(t, err)
	assert.Equal(t, "\xff", in[2].Interface())
	_, err = s.Decode(data[:3])
	require.ErrorContains(t, err, "do not fit")

	loop := &node{}
	loop.Next = loop
	for want, v := range map[string]any{
		"at .V would come back nil":     box[*int]{new(0)},
		"cannot be stored and restored": box[any]{line{}},
		"refers back":                   loop,
	} {
		_, _, err := encodeOne(t, gobCodec{}, v)
		assert.ErrorContains(t, err, fmt.Sprintf("argument 2 (%v) ", reflect.TypeOf(v)))
		assert.ErrorContains(t, err, want)
	}
}
