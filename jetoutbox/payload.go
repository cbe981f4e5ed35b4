package jetoutbox

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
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
		if n := replacements(data); n > 0 && n > rawReplacements(reflect.ValueOf(payload), maxPayloadDepth) {
			return nil, errors.New("the payload has a string that is not valid UTF-8, which JSON would change; use []byte")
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

const maxPayloadDepth = 64

// rawReplacements counts those that v's json.RawMessages had already, and so are no change.
func rawReplacements(v reflect.Value, depth int) (n int) {
	switch kind := v.Kind(); {
	case !v.IsValid() || depth == 0:
	case v.Type() == reflect.TypeFor[json.RawMessage]():
		return replacements(v.Bytes())
	case kind == reflect.Pointer || kind == reflect.Interface:
		return rawReplacements(v.Elem(), depth-1)
	case reflect.PointerTo(v.Type()).Implements(reflect.TypeFor[json.Marshaler]()):
	case kind == reflect.Struct:
		for field, value := range v.Fields() {
			if (field.IsExported() || field.Anonymous) && field.Tag.Get("json") != "-" {
				n += rawReplacements(value, depth-1)
			}
		}
	case kind == reflect.Slice || kind == reflect.Array || kind == reflect.Map:
		for _, value := range v.Seq2() {
			n += rawReplacements(value, depth-1)
		}
	}
	return n
}
