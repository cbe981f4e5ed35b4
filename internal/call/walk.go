package call

import (
	"iter"
	"reflect"
	"strconv"
)

// step leads from a value to one of its parts. It is rendered only for an error.
type step struct {
	from  reflect.Type
	index int
}

func (s step) String() string {
	switch s.from.Kind() {
	case reflect.Struct:
		return "." + s.from.Field(s.index).Name
	case reflect.Slice, reflect.Array:
		return "[" + strconv.Itoa(s.index) + "]"
	case reflect.Map:
		return "[key]" // the key itself is part of the value
	default:
		return ""
	}
}

// parts yields what a codec sees directly inside v.
func parts(v reflect.Value) iter.Seq2[step, reflect.Value] {
	return func(yield func(step, reflect.Value) bool) {
		t := v.Type()
		if t.Kind() != reflect.Interface && marshalsItself(t) {
			return
		}
		switch t.Kind() {
		case reflect.Pointer, reflect.Interface:
			if !v.IsNil() {
				yield(step{from: t}, v.Elem())
			}
		case reflect.Slice, reflect.Array:
			for i := range v.Len() {
				if !yield(step{t, i}, v.Index(i)) {
					return
				}
			}
		case reflect.Map:
			for it := v.MapRange(); it.Next(); {
				if !yield(step{from: t}, it.Value()) {
					return
				}
			}
		case reflect.Struct:
			v := addressable(v)
			for i := range t.NumField() {
				if !hidden(t.Field(i)) && !yield(step{t, i}, field(v, i)) {
					return
				}
			}
		default:
		}
	}
}

// reference identifies what a pointer, map or slice refers to.
type reference struct {
	typ     reflect.Type
	address uintptr
	length  int
}

func referenceOf(v reflect.Value) reference {
	r := reference{typ: v.Type(), address: v.Pointer()}
	if v.Kind() == reflect.Slice {
		r.length = v.Len()
	}
	return r
}

// cycleFinder holds the references on the way to the current value.
type cycleFinder struct{ above map[reference]bool }

func (c *cycleFinder) find(v reflect.Value) *fault {
	if flat(v.Type()) {
		return nil
	}
	if k := v.Kind(); k == reflect.Pointer || k == reflect.Map || k == reflect.Slice {
		ref := referenceOf(v)
		if c.above[ref] {
			return faultf("refers back to a value that contains it: break the cycle")
		}
		if c.above == nil {
			c.above = map[reference]bool{}
		}
		c.above[ref] = true
		defer delete(c.above, ref)
	}
	for at, part := range parts(v) {
		if f := c.find(part); f != nil {
			return f.under(at.String())
		}
	}
	return nil
}

// flat reports whether t is a scalar or holds only scalars, so cannot be in a cycle.
func flat(t reflect.Type) bool {
	switch t.Kind() {
	case reflect.Pointer, reflect.Slice, reflect.Array, reflect.Map:
		t = t.Elem()
	default:
	}
	return t.Kind() <= reflect.Complex128 || t.Kind() == reflect.String || isTime(t)
}

// addressable returns v, or a copy of it that has an address.
func addressable(v reflect.Value) reflect.Value {
	if v.CanAddr() {
		return v
	}
	c := reflect.New(v.Type()).Elem()
	c.Set(v)
	return c
}

// field returns field i of an addressable struct, readable even when unexported:
// a time or a number wrapped in one is compared through its methods.
func field(v reflect.Value, i int) reflect.Value {
	f := v.Field(i)
	if f.CanInterface() {
		return f
	}
	return reflect.NewAt(f.Type(), f.Addr().UnsafePointer()).Elem()
}
