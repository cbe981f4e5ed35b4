package call

import (
	"bytes"
	"encoding/json"
	"errors"
	"reflect"
	"sync"
)

const null = "null"

// maxPooled keeps a rare huge call from pinning its buffer.
const maxPooled = 1 << 20

// JSON is the default [Codec]: a JSON array of the arguments, written by
// encoding/json without HTML escaping.
type JSON struct{}

type encoder struct {
	buf bytes.Buffer
	enc *json.Encoder
}

var encoders = sync.Pool{New: func() any {
	e := new(encoder)
	e.enc = json.NewEncoder(&e.buf)
	e.enc.SetEscapeHTML(false)
	return e
}}

// Marshal writes args as a JSON array.
func (JSON) Marshal(args []any) ([]byte, error) {
	e, _ := encoders.Get().(*encoder)
	e.buf.Reset()
	e.buf.WriteByte('[')
	for i, arg := range args {
		if i > 0 {
			e.buf.WriteByte(',')
		}
		if err := e.enc.Encode(byAddress(arg)); err != nil {
			return nil, &elementError{i, marshalFault(err).because(err)}
		}
		e.buf.Truncate(e.buf.Len() - 1) // Encode's newline
	}
	e.buf.WriteByte(']')
	data := bytes.Clone(e.buf.Bytes())
	if e.buf.Cap() <= maxPooled {
		encoders.Put(e)
	}
	return data, nil
}

// byAddress lets encoding/json find marshalers with pointer receivers, such as
// big.Int's, which it skips on a value that has no address.
func byAddress(arg any) any {
	v := reflect.ValueOf(arg)
	if !v.IsValid() || v.Kind() == reflect.Pointer || v.Kind() != reflect.Array && v.Kind() != reflect.Struct && v.Type().PkgPath() == "" {
		return arg
	}
	return addressable(v).Addr().Interface()
}

func marshalFault(err error) *fault {
	if e, ok := errors.AsType[*json.MarshalerError](err); ok {
		return faultf("is rejected by the marshaler of %v, or that wrote invalid JSON", e.Type)
	}
	if e, ok := errors.AsType[*json.UnsupportedTypeError](err); ok {
		return faultf("cannot be stored: JSON has no form for %v", e.Type)
	}
	if e, ok := errors.AsType[*json.UnsupportedValueError](err); ok && e.Value.CanFloat() {
		return faultf("is not a finite number, which JSON requires")
	}
	return faultf("cannot be written as JSON")
}
