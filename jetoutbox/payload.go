package jetoutbox

import (
	"bytes"
	"encoding"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
)

func encodePayload(payload any) ([]byte, error) {
	var raw []byte
	switch p := payload.(type) {
	case []byte:
		raw = p
	case json.RawMessage:
		raw = p
	default:
		data, err := json.Marshal(payload)
		if err != nil {
			return nil, fmt.Errorf("the payload: %w", err)
		}
		if err := checkJSON(payload, data); err != nil {
			return nil, err
		}
		return data, checkPayload("the payload", data)
	}
	if err := checkPayload("the payload", raw); err != nil {
		return nil, err
	}
	return append([]byte{}, raw...), nil // the caller may reuse its slice before the commit
}

// replacements counts the escape that JSON writes in place of bytes that are not UTF-8.
func replacements(data []byte) int {
	escape := []byte(`\ufffd`)
	if !bytes.Contains(data, escape) {
		return 0
	}
	return bytes.Count(bytes.ReplaceAll(data, []byte(`\\`), nil), escape)
}

// checkJSON refuses a payload whose JSON, data, has changed or lost what it held.
func checkJSON(payload any, data []byte) (err error) {
	replaced := replacements(data)
	if replaced == 0 && !bytes.Contains(data, []byte("{}")) {
		return nil
	}
	walkJSON(reflect.ValueOf(payload), maxPayloadDepth, false, func(v reflect.Value) {
		if v.Kind() != reflect.Struct {
			replaced -= replacements(v.Bytes()) // it had these already
		} else if err == nil && !v.IsZero() && !slices.ContainsFunc(reflect.VisibleFields(v.Type()), isOffered) {
			err = fmt.Errorf("the payload has a %v, which would be sent as {}: export its fields, or give it a MarshalJSON method with a value receiver", v.Type())
		}
	})
	if replaced > 0 {
		return errors.New("the payload has a string that is not valid UTF-8, which JSON would change; use []byte")
	}
	return err
}

const maxPayloadDepth = 64

// walkJSON visits the json.RawMessages that encoding v copies, and the structs
// that it writes as objects of their own, field by field.
func walkJSON(v reflect.Value, depth int, embedded bool, visit func(reflect.Value)) {
	switch kind := v.Kind(); {
	case !v.IsValid() || depth == 0:
	case v.Type() == reflect.TypeFor[json.RawMessage]():
		visit(v)
	case kind == reflect.Pointer || kind == reflect.Interface:
		walkJSON(v.Elem(), depth-1, embedded, visit)
	case marshals(v.Type()) || v.CanAddr() && marshals(v.Addr().Type()):
	case kind == reflect.Struct:
		if !embedded {
			visit(v)
		}
		for field, value := range v.Fields() {
			if (field.IsExported() || isEmbeddedStruct(field)) && field.Tag.Get("json") != "-" {
				walkJSON(value, depth-1, isEmbeddedStruct(field), visit)
			}
		}
	case kind == reflect.Slice && v.Type().Elem().Kind() == reflect.Uint8:
	case kind == reflect.Slice || kind == reflect.Array || kind == reflect.Map:
		for _, value := range v.Seq2() {
			walkJSON(value, depth-1, false, visit)
		}
	}
}

func marshals(t reflect.Type) bool {
	return t.Implements(reflect.TypeFor[json.Marshaler]()) || t.Implements(reflect.TypeFor[encoding.TextMarshaler]())
}

// isOffered reports whether JSON writes the field, or leaves it out only because its tag says so.
func isOffered(field reflect.StructField) bool { return field.IsExported() && !isEmbeddedStruct(field) }

func isEmbeddedStruct(field reflect.StructField) bool {
	t := field.Type
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	return field.Anonymous && t.Kind() == reflect.Struct
}
