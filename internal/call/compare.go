package call

import (
	"bytes"
	"encoding"
	"encoding/json"
	"math"
	"reflect"
	"slices"
	"time"
	"unicode/utf8"
)

// trackFrom is the depth from which a comparison watches for cycles, which a
// type with its own marshaler may hold. Ordinary values never pay for that.
const trackFrom = 32

// compare returns where got differs in meaning from want, or nil. Empty and nil
// slices and maps mean the same.
func compare(want, got reflect.Value) *fault {
	return new(comparer).diff(want, got)
}

type comparer struct {
	depth int
	seen  map[[2]reference]bool
}

func changed() *fault { return faultf("would not come back equal") }

func unless(equal bool) *fault {
	if equal {
		return nil
	}
	return changed()
}

func (c *comparer) diff(want, got reflect.Value) *fault {
	c.depth++
	f := c.diffKind(want, got)
	c.depth--
	t := want.Type()
	if f == nil || isTime(t) || !encodesItself(t) {
		return f
	}
	// The inside of such a type is its own business: 1.50 may come back as 1.5.
	if sameMeaning(addressable(want), addressable(got)) {
		return nil
	}
	if !marshalsItself(t) {
		return f // JSON went field by field, as it does for url.URL
	}
	return faultf("would not come back equal: the marshaler of %v loses part of it", t)
}

func (c *comparer) diffKind(want, got reflect.Value) *fault {
	switch want.Kind() {
	case reflect.String:
		if want.String() != got.String() && !utf8.ValidString(want.String()) {
			return faultf("is not valid UTF-8: use []byte for binary data")
		}
		return unless(want.String() == got.String())
	case reflect.Float32, reflect.Float64:
		return unless(want.Float() == got.Float() || math.IsNaN(want.Float()) && math.IsNaN(got.Float()))
	case reflect.Func:
		return unless(want.IsNil() && got.IsNil())
	case reflect.Interface, reflect.Pointer:
		return c.diffIndirect(want, got)
	case reflect.Slice, reflect.Array:
		return c.diffElements(want, got)
	case reflect.Map:
		return c.diffMap(want, got)
	case reflect.Struct:
		return c.diffStruct(want, got)
	default:
		return unless(want.Equal(got))
	}
}

// settled reports whether two references need no further look.
func (c *comparer) settled(want, got reflect.Value) bool {
	pair := [2]reference{referenceOf(want), referenceOf(got)}
	if pair[0] == pair[1] || c.seen[pair] {
		return true
	}
	if c.depth >= trackFrom {
		if c.seen == nil {
			c.seen = map[[2]reference]bool{}
		}
		c.seen[pair] = true
	}
	return false
}

func (c *comparer) diffIndirect(want, got reflect.Value) *fault {
	switch {
	case want.IsNil() && got.IsNil():
		return nil
	case got.IsNil():
		return faultf("would come back nil")
	case want.IsNil():
		return changed()
	case want.Elem().Type() != got.Elem().Type():
		return faultf("holds type %v, which would come back as %v: use a concrete type", want.Elem().Type(), got.Elem().Type())
	case want.Kind() == reflect.Pointer && c.settled(want, got):
		return nil
	}
	return c.diff(want.Elem(), got.Elem())
}

func (c *comparer) diffElements(want, got reflect.Value) *fault {
	switch {
	case want.Len() != got.Len():
		return changed()
	case want.Kind() == reflect.Array:
	case want.Type().Elem().Kind() == reflect.Uint8:
		return unless(bytes.Equal(want.Bytes(), got.Bytes()))
	case c.settled(want, got):
		return nil
	}
	for i := range want.Len() {
		if f := c.diff(want.Index(i), got.Index(i)); f != nil {
			return f.under(step{want.Type(), i}.String())
		}
	}
	return nil
}

func (c *comparer) diffMap(want, got reflect.Value) *fault {
	const lostKey = "has a key that would not come back equal"
	if want.Len() != got.Len() {
		return faultf(lostKey)
	}
	if c.settled(want, got) {
		return nil
	}
	var strays []reflect.Value // keys such as times, which can mean the same without being ==
	for it := want.MapRange(); it.Next(); {
		key := it.Key()
		elem := got.MapIndex(key)
		if !elem.IsValid() {
			if strays == nil {
				strays = slices.DeleteFunc(got.MapKeys(), func(k reflect.Value) bool { return want.MapIndex(k).IsValid() })
			}
			i := slices.IndexFunc(strays, func(k reflect.Value) bool { return compare(key, k) == nil })
			if i >= 0 {
				elem = got.MapIndex(strays[i])
				strays = slices.Delete(strays, i, i+1)
			}
		}
		if !elem.IsValid() {
			return faultf(lostKey)
		}
		if f := c.diff(it.Value(), elem); f != nil {
			return f.under("[key]")
		}
	}
	return nil
}

func (c *comparer) diffStruct(want, got reflect.Value) *fault {
	t, timeType := want.Type(), reflect.TypeFor[time.Time]()
	if t == timeType {
		return diffTime(want, got)
	}
	if t.Size() == timeType.Size() && t.ConvertibleTo(timeType) {
		return diffTime(want.Convert(timeType), got.Convert(timeType))
	}
	want, got = addressable(want), addressable(got)
	for i := range t.NumField() {
		f := c.diff(field(want, i), field(got, i))
		if f == nil {
			continue
		}
		if hidden(t.Field(i)) {
			f = faultf(`is set, but would be lost: the field is unexported or tagged json:"-"`)
		}
		return f.under(step{t, i}.String())
	}
	return nil
}

func diffTime(want, got reflect.Value) *fault {
	a, _ := reflect.TypeAssert[time.Time](want)
	b, _ := reflect.TypeAssert[time.Time](got)
	_, offsetA := a.Zone()
	_, offsetB := b.Zone()
	if a.Equal(b) && offsetA == offsetB {
		return nil
	}
	return faultf("would come back as another instant or with another offset: try UTC")
}

func encodesItself(t reflect.Type) bool {
	return marshalsItself(t) || has[encoding.BinaryMarshaler](t) || has[interface{ GobEncode() ([]byte, error) }](t)
}

// sameMeaning asks the type of two addressable values whether they are equal.
func sameMeaning(want, got reflect.Value) (same bool) {
	if raw, ok := reflect.TypeAssert[json.RawMessage](want); ok {
		return bytes.Equal(compactJSON(raw), compactJSON(got.Bytes()))
	}
	defer func() { same = recover() == nil && same }()
	// Constant names let the linker keep dropping other unused methods.
	p := want.Addr()
	for _, method := range []reflect.Value{p.MethodByName("Equal"), p.MethodByName("Cmp"), p.MethodByName("Compare")} {
		if !method.IsValid() || method.Type().NumIn() != 1 || method.Type().NumOut() != 1 {
			continue
		}
		other := got
		if method.Type().In(0) != other.Type() {
			other = got.Addr()
		}
		if method.Type().In(0) == other.Type() {
			answer := method.Call([]reflect.Value{other})[0].Interface()
			return answer == true || answer == 0
		}
	}
	return false
}

// compactJSON returns raw without its spaces, or unchanged if it is not JSON.
func compactJSON(raw []byte) []byte {
	if raw == nil {
		return []byte(null)
	}
	var b bytes.Buffer
	if json.Compact(&b, raw) != nil {
		return raw
	}
	return b.Bytes()
}
