// Package call records the arguments of a function call and restores them.
//
// [Parse] checks a function type once. [Signature.Encode] then refuses any value
// that would not come back equal, and [Signature.Decode] any data that was stored
// for another signature. Errors count arguments as the call is written, so the
// context is argument 1. They never quote a value, because they end up in logs.
package call

import (
	"context"
	"errors"
	"fmt"
	"reflect"
)

// Codec turns the arguments of one call into bytes and back. The context and the
// transaction are left out, and a variadic tail is one slice. It must be safe
// for concurrent use.
type Codec interface {
	Marshal(args []any) ([]byte, error)
	// Unmarshal fills args, which are pointers to zero values.
	Unmarshal(data []byte, args []any) error
}

// Signature is a checked function type. It is safe for concurrent use.
type Signature struct {
	// Tx is the index of the transaction parameter, or -1.
	Tx int

	fn     reflect.Type
	codec  Codec
	params []param
}

// param is a parameter that is recorded.
type param struct {
	index int
	typ   reflect.Type
	proof proof
}

// Parse checks that fn is func(context.Context, args...) error. isTx says which
// parameter types are the transaction; at most one may be. With the [JSON] codec,
// which a nil codec selects, it also refuses types that can never round-trip.
func Parse(fn reflect.Type, isTx func(reflect.Type) bool, codec Codec) (*Signature, error) {
	if err := checkShape(fn); err != nil {
		return nil, fmt.Errorf("%v %w: want func(context.Context, args...) error", fn, err)
	}
	isJSON := false
	switch codec.(type) {
	case nil, JSON, *JSON:
		codec, isJSON = JSON{}, true
	}
	s := &Signature{Tx: -1, fn: fn, codec: codec}
	for i := 1; i < fn.NumIn(); i++ {
		p := param{index: i, typ: fn.In(i), proof: unproven}
		switch {
		case isTx != nil && isTx(p.typ):
			if s.Tx >= 0 {
				return nil, p.refuse(faultf("is a second transaction: keep only argument %d", s.Tx+1))
			}
			s.Tx = i
			continue
		case p.typ.Implements(reflect.TypeFor[context.Context]()):
			return nil, p.refuse(faultf("is a second context, which cannot be stored: pass the values it carries"))
		case isJSON:
			var f *fault
			if p.proof, f = (inspector{}).inspect(p.typ); f != nil {
				return nil, p.refuse(f)
			}
		}
		s.params = append(s.params, p)
	}
	return s, nil
}

func checkShape(fn reflect.Type) error {
	switch {
	case fn == nil || fn.Kind() != reflect.Func:
		return errors.New("is not a function")
	case fn.NumIn() == 0 || fn.In(0) != reflect.TypeFor[context.Context]():
		return errors.New("does not take a context first")
	case fn.NumOut() != 1 || fn.Out(0) != reflect.TypeFor[error]():
		return errors.New("does not return just an error")
	}
	return nil
}

// Decode restores the full parameter list. The slots of the context and the
// transaction are left for the caller to fill. A variadic tail is one slice, as
// [reflect.Value.CallSlice] takes it.
func (s *Signature) Decode(data []byte) ([]reflect.Value, error) {
	in := make([]reflect.Value, s.fn.NumIn())
	targets := make([]any, len(s.params))
	for i, p := range s.params {
		target := reflect.New(p.typ)
		in[p.index], targets[i] = target.Elem(), target.Interface()
	}
	if err := s.unmarshal(data, targets); err != nil {
		// Only the default codec is known to count the same arguments as we do.
		if e, ok := errors.AsType[*elementError](err); ok && s.codec == (JSON{}) {
			err = s.params[e.index].refuse(e.fault)
		}
		return nil, fmt.Errorf("stored arguments do not fit %v: %w", s.fn, err)
	}
	return in, nil
}

func (s *Signature) marshal(args []any) (data []byte, err error) {
	defer catch(&err)
	return s.codec.Marshal(args)
}

func (s *Signature) unmarshal(data []byte, targets []any) (err error) {
	defer catch(&err)
	return s.codec.Unmarshal(data, targets)
}
