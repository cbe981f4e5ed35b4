package call_test

import (
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"reflect"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// generator makes random types and values, some of which JSON damages.
type generator struct{ *rand.Rand }

func pick[T any](g generator, from ...T) T { return from[g.IntN(len(from))] }

func (g generator) typ(depth int) reflect.Type {
	if depth == 0 {
		return pick(g, reflect.TypeFor[string](), reflect.TypeFor[int64](), reflect.TypeFor[float64](),
			reflect.TypeFor[bool](), reflect.TypeFor[uint8](), reflect.TypeFor[any]())
	}
	switch g.IntN(6) {
	case 0:
		return reflect.PointerTo(g.typ(depth - 1))
	case 1:
		return reflect.SliceOf(g.typ(depth - 1))
	case 2:
		return reflect.ArrayOf(2, g.typ(depth-1))
	case 3:
		return reflect.MapOf(pick(g, reflect.TypeFor[string](), reflect.TypeFor[int64]()), g.typ(depth-1))
	}
	fields := []reflect.StructField{{Name: "ID", Type: g.typ(0)}}
	for i := range g.IntN(3) + 1 {
		tag := pick(g, "", "", "", "-", "ID", "id", "same", ",omitzero", ",string")
		fields = append(fields, reflect.StructField{
			Name: fmt.Sprint("F", i), Type: g.typ(g.IntN(depth)), Tag: reflect.StructTag(fmt.Sprintf("json:%q", tag)),
		})
	}
	return reflect.StructOf(fields)
}

func (g generator) value(t reflect.Type) reflect.Value {
	v := reflect.New(t).Elem()
	if g.IntN(5) == 0 {
		return v
	}
	switch t.Kind() {
	case reflect.String:
		v.SetString(pick(g, "a", "null", `"],`, `\`, "\x00<é\u2028", "\xff"))
	case reflect.Int64:
		v.SetInt(g.Int64() - math.MaxInt64/2)
	case reflect.Uint8:
		v.SetUint(g.Uint64N(256))
	case reflect.Float64:
		v.SetFloat(pick(g, g.NormFloat64(), math.MaxFloat64, 1e-300, math.Inf(1)))
	case reflect.Bool:
		v.SetBool(true)
	case reflect.Interface:
		v.Set(g.value(g.typ(0)))
	case reflect.Pointer:
		v.Set(g.value(t.Elem()).Addr())
	case reflect.Slice:
		v.Set(reflect.Append(v, g.value(t.Elem()), g.value(t.Elem())))
	case reflect.Array:
		v.Index(g.IntN(2)).Set(g.value(t.Elem()))
	case reflect.Map:
		v.Set(reflect.MakeMap(t))
		v.SetMapIndex(g.value(t.Key()), g.value(t.Elem()))
	default:
		for _, f := range v.Fields() {
			f.Set(g.value(f.Type()))
		}
	}
	return v
}

func TestAValueIsAcceptedExactlyWhenJSONRestoresIt(t *testing.T) {
	t.Parallel()
	g := generator{rand.New(rand.NewPCG(1, 2))}
	accepted := 0
	const trials = 5000
	for range trials {
		typ := g.typ(g.IntN(3) + 1)
		v, back := g.value(typ).Interface(), reflect.New(typ)
		plain, err := json.Marshal(v)
		survives := err == nil && json.Unmarshal(plain, back.Interface()) == nil && reflect.DeepEqual(v, back.Elem().Interface())

		s, data, err := encodeOne(t, nil, v)
		require.Equal(t, survives, err == nil, "%#v: %v", v, err)
		if survives {
			accepted++
			in, err := s.Decode(data)
			require.NoError(t, err)
			require.Equal(t, v, in[1].Interface())
		}
	}
	assert.InDelta(t, trials/2, accepted, trials/3, "both outcomes must be common")
}
