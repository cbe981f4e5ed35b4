package call

import (
	"encoding"
	"encoding/json"
	"net/url"
	"reflect"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/google/uuid"
)

// A proof reports whether a value is sure to come back equal from JSON, provided
// that it encodes at all. False only means that it must be tried. A nil proof
// holds for every value.
type proof func(reflect.Value) bool

func (p proof) holds(v reflect.Value) bool { return p == nil || p(v) }

func unproven(reflect.Value) bool { return false }

// inspector applies encoding/json's rules to types. It holds those it has met.
type inspector map[reflect.Type]proof

// inspect returns the proof for t, or why JSON can never restore it.
func (in inspector) inspect(t reflect.Type) (proof, *fault) {
	if p, met := in[t]; met {
		return p, nil
	}
	in[t] = unproven // what a recursive use sees, so no proof follows a cycle
	p, f := in.inspectNew(t)
	in[t] = p
	return p, f
}

func (in inspector) inspectNew(t reflect.Type) (proof, *fault) {
	switch t {
	case reflect.TypeFor[time.Time]():
		return timeSurvives, nil
	case reflect.TypeFor[uuid.UUID]():
		return nil, nil
	case reflect.TypeFor[json.Number](), reflect.TypeFor[url.Userinfo]():
		// Userinfo is opaque, but most URLs have none.
		return unproven, nil
	}
	if marshalsItself(t) {
		if !unmarshalsItself(t) {
			return nil, faultf("cannot be restored: %v has a marshaler but no UnmarshalJSON or UnmarshalText", t)
		}
		return unproven, nil
	}
	p, f := in.inspectKind(t)
	if unmarshalsItself(t) {
		p = unproven
	}
	return p, f
}

func (in inspector) inspectKind(t reflect.Type) (proof, *fault) {
	switch t.Kind() {
	case reflect.Func, reflect.Chan, reflect.Complex64, reflect.Complex128, reflect.UnsafePointer:
		return nil, faultf("cannot be stored: JSON has no form for a %v", t.Kind())
	case reflect.Interface:
		if t.NumMethod() > 0 {
			return nil, faultf("cannot be restored: %v is an interface, so use a concrete type", t)
		}
		return reflect.Value.IsNil, nil
	case reflect.String:
		return func(v reflect.Value) bool { return utf8.ValidString(v.String()) }, nil
	case reflect.Pointer:
		elem, f := in.inspect(t.Elem())
		return func(v reflect.Value) bool { return v.IsNil() || !isNil(v.Elem()) && elem.holds(v.Elem()) }, f
	case reflect.Slice, reflect.Array:
		elem, f := in.inspect(t.Elem())
		return everyElement(elem), f.under("[]")
	case reflect.Map:
		return in.inspectMap(t)
	case reflect.Struct:
		return in.inspectStruct(t)
	default:
		return nil, nil
	}
}

// timeSurvives allows for RFC 3339 having no seconds in an offset, and for
// omitzero dropping the offset of the zero instant.
func timeSurvives(v reflect.Value) bool {
	t, _ := reflect.TypeAssert[time.Time](v)
	_, offset := t.Zone()
	return offset == 0 || offset%60 == 0 && !t.IsZero()
}

func everyElement(elem proof) proof {
	if elem == nil {
		return nil
	}
	return func(v reflect.Value) bool {
		for i := range v.Len() {
			if !elem(v.Index(i)) {
				return false
			}
		}
		return true
	}
}

func (in inspector) inspectMap(t reflect.Type) (proof, *fault) {
	key, ok := in.inspectKey(t.Key())
	if !ok {
		return nil, faultf("cannot be stored: a map key must be a string, an integer or have MarshalText and UnmarshalText, unlike %v", t.Key())
	}
	elem, f := in.inspect(t.Elem())
	return func(v reflect.Value) bool {
		if v.Len() == 0 {
			return true
		}
		k, e := reflect.New(t.Key()).Elem(), reflect.New(t.Elem()).Elem()
		for it := v.MapRange(); it.Next(); {
			k.SetIterKey(it)
			e.SetIterValue(it)
			if !key.holds(k) || !elem.holds(e) {
				return false
			}
		}
		return true
	}, f.under("[key]")
}

func (in inspector) inspectKey(t reflect.Type) (_ proof, usable bool) {
	writes := t.Implements(reflect.TypeFor[encoding.TextMarshaler]())
	reads := has[encoding.TextUnmarshaler](t)
	switch zero := reflect.Zero(t); {
	case writes && t.Kind() != reflect.String:
		return unproven, reads
	case t.Kind() == reflect.String || zero.CanInt() || zero.CanUint():
		if reads {
			return unproven, true
		}
		p, _ := in.inspectKind(t)
		return p, true
	default:
		return nil, false
	}
}

func (in inspector) inspectStruct(t reflect.Type) (proof, *fault) {
	l := layout{names: map[string]bool{}, inlined: map[reflect.Type]bool{}}
	p, f := in.inspectFields(t, &l)
	switch {
	case f != nil:
		return nil, f
	case len(l.names) == 0 && t.Size() > 0:
		return nil, faultf("cannot be stored: %v has no exported field that JSON writes, and no marshaler", t)
	case l.irregular:
		return unproven, nil
	}
	return p, nil
}

// layout is the JSON object that a struct and those it embeds share.
type layout struct {
	names     map[string]bool
	inlined   map[reflect.Type]bool
	irregular bool // a field may be shadowed, dropped or rewritten
}

func (in inspector) inspectFields(t reflect.Type, l *layout) (proof, *fault) {
	if l.inlined[t] {
		l.irregular = true
		return nil, nil
	}
	l.inlined[t] = true
	proofs := make([]proof, t.NumField())
	for i := range proofs {
		var f *fault
		if proofs[i], f = in.inspectField(t.Field(i), l); f != nil {
			return nil, f.under("." + t.Field(i).Name)
		}
	}
	return func(v reflect.Value) bool {
		for i, p := range proofs {
			if p != nil && !p(v.Field(i)) {
				return false
			}
		}
		return true
	}, nil
}

func (in inspector) inspectField(sf reflect.StructField, l *layout) (proof, *fault) {
	if hidden(sf) {
		return reflect.Value.IsZero, nil
	}
	name, options, _ := strings.Cut(sf.Tag.Get("json"), ",")
	if inner := embeddedStruct(sf); inner != nil && name == "" {
		p, f := in.inspectFields(inner, l)
		if inner != sf.Type {
			p = reflect.Value.IsNil
		}
		return p, f
	}
	if name == "" {
		name = sf.Name
	}
	// encoding/json ignores some odd names, which can make two fields collide.
	odd := strings.ContainsFunc(name, func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("_-.$@", r)
	})
	ownZero := strings.Contains(options, "omitzero") && !isTime(sf.Type) &&
		(has[zeroer](sf.Type) || sf.Type.Implements(reflect.TypeFor[zeroer]()))
	if l.names[name] || odd || ownZero || !sf.IsExported() {
		l.irregular = true
	}
	l.names[name] = true
	return in.inspect(sf.Type)
}

type zeroer interface{ IsZero() bool }

func isTime(t reflect.Type) bool { return t == reflect.TypeFor[time.Time]() }

// hidden reports whether encoding/json leaves the field out.
func hidden(sf reflect.StructField) bool {
	return sf.Tag.Get("json") == "-" || !sf.IsExported() && embeddedStruct(sf) == nil
}

// embeddedStruct returns the struct that sf embeds, directly or by pointer, or nil.
func embeddedStruct(sf reflect.StructField) reflect.Type {
	t := sf.Type
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if !sf.Anonymous || t.Kind() != reflect.Struct {
		return nil
	}
	return t
}

// has reports whether an addressable t has the methods of I.
func has[I any](t reflect.Type) bool {
	return reflect.PointerTo(t).Implements(reflect.TypeFor[I]())
}

func marshalsItself(t reflect.Type) bool {
	return has[json.Marshaler](t) || has[encoding.TextMarshaler](t)
}

func unmarshalsItself(t reflect.Type) bool {
	return has[json.Unmarshaler](t) || has[encoding.TextUnmarshaler](t)
}

func nilable(t reflect.Type) bool {
	k := t.Kind()
	return k == reflect.Pointer || k == reflect.Slice || k == reflect.Map || k == reflect.Interface
}

func isNil(v reflect.Value) bool { return nilable(v.Type()) && v.IsNil() }
