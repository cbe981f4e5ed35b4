package call

import (
	"fmt"
	"math"
	"math/big"
	"reflect"
	"strconv"
)

// Args encodes loose values as Encode would encode a call with them, for test
// assertions. The context and the transaction are left out and variadics are
// spread. Like the compiler, it accepts nil and constants that fit the parameter.
func (s *Signature) Args(values []any) ([]byte, error) {
	fixed, atLeast := s.params, ""
	if s.fn.IsVariadic() && s.Tx != s.fn.NumIn()-1 {
		fixed, atLeast = s.params[:len(s.params)-1], "at least "
	}
	if len(values) < len(fixed) || len(values) > len(fixed) && atLeast == "" {
		return nil, fmt.Errorf("got %d values, want %s%d for %v, without context and transaction", len(values), atLeast, len(fixed), s.fn)
	}
	in := make([]reflect.Value, s.fn.NumIn())
	for i, p := range s.params {
		v := reflect.New(p.typ).Elem()
		var f *fault
		if i < len(fixed) {
			f = assign(v, values[i])
		} else {
			f = spread(v, values[i:])
		}
		if f != nil {
			return nil, p.refuse(f)
		}
		in[p.index] = v
	}
	return s.Encode(in)
}

func spread(tail reflect.Value, values []any) *fault {
	tail.Grow(len(values))
	tail.SetLen(len(values))
	for i, value := range values {
		if f := assign(tail.Index(i), value); f != nil {
			return f.under(step{tail.Type(), i}.String())
		}
	}
	return nil
}

func assign(dst reflect.Value, value any) *fault {
	v, t := reflect.ValueOf(value), dst.Type()
	switch {
	case value == nil:
		if !nilable(t) {
			return faultf("cannot be nil")
		}
	case v.Type().AssignableTo(t):
		dst.Set(v)
	case v.Type().PkgPath() == "" && fits(v, t):
		dst.Set(v.Convert(t))
	default:
		return faultf("cannot hold the given %T", value)
	}
	return nil
}

// fits reports whether the constant v keeps its value as a t.
func fits(v reflect.Value, t reflect.Type) bool {
	if v.Kind() == reflect.String || v.Kind() == reflect.Bool {
		return v.Kind() == t.Kind()
	}
	want := exact(v)
	if want == nil || exact(reflect.Zero(t)) == nil {
		return false
	}
	got := v.Convert(t)
	if v.CanFloat() && t.Kind() == reflect.Float32 {
		// 0.1 is exact in neither width, yet reads the same in both.
		if strconv.FormatFloat(got.Float(), 'g', -1, 32) == strconv.FormatFloat(v.Float(), 'g', -1, 64) {
			return true
		}
	}
	return want.Cmp(exact(got)) == 0
}

// exact returns the number in v, or nil if it holds none.
func exact(v reflect.Value) *big.Float {
	switch {
	case v.CanInt():
		return new(big.Float).SetInt64(v.Int())
	case v.CanUint():
		return new(big.Float).SetUint64(v.Uint())
	case v.CanFloat() && !math.IsNaN(v.Float()):
		return big.NewFloat(v.Float())
	}
	return nil
}
