package call

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"reflect"
	"strings"
	"sync"
	"unicode/utf8"
)

const jsonSpace = " \t\r\n"

var errNotArray = errors.New("the data is corrupt: not one JSON array in UTF-8")

// Unmarshal fills args from a JSON array of the same length. It refuses an
// unknown field, and null for an argument that cannot be null. A missing field
// stays zero, so a struct can grow between releases.
func (JSON) Unmarshal(data []byte, args []any) error {
	var few [8][]byte
	elements, ok := split(data, few[:0])
	if !ok || !utf8.Valid(data) {
		return errNotArray
	}
	if len(elements) != len(args) {
		return fmt.Errorf("got %d values, want %d", len(elements), len(args))
	}
	for i, raw := range elements {
		if f := decodeElement(raw, args[i]); f != nil {
			return &elementError{i, f}
		}
	}
	return nil
}

// split appends the elements of a JSON array, which are validated as they are
// decoded. encoding/json would take two more slow passes to find them.
func split(data []byte, elements [][]byte) ([][]byte, bool) {
	data = bytes.Trim(data, jsonSpace)
	if len(data) < 2 || data[0] != '[' || data[len(data)-1] != ']' {
		return nil, false
	}
	data = bytes.Trim(data[1:len(data)-1], jsonSpace)
	if len(data) == 0 {
		return elements, true
	}
	start, depth := 0, 0
	for i := 0; i < len(data); i++ {
		switch data[i] {
		case '"':
			i = closingQuote(data, i)
		case '[', '{':
			depth++
		case ']', '}':
			depth--
		case ',':
			if depth == 0 {
				elements = append(elements, bytes.Trim(data[start:i], jsonSpace))
				start = i + 1
			}
		}
	}
	return append(elements, bytes.Trim(data[start:], jsonSpace)), depth == 0
}

// closingQuote returns where the string that opens at i ends, or len(data).
func closingQuote(data []byte, i int) int {
	for {
		n := bytes.IndexByte(data[i+1:], '"')
		if n < 0 {
			return len(data)
		}
		i += n + 1
		backslashes := 0
		for data[i-1-backslashes] == '\\' {
			backslashes++
		}
		if backslashes%2 == 0 {
			return i
		}
	}
}

func decodeElement(raw []byte, target any) *fault {
	if decodeLiteral(raw, target) || decodeQuickly(raw, target) {
		return nil
	}
	if err := decodeStrictly(raw, target); err != nil {
		return unmarshalFault(err).because(err)
	}
	t := reflect.TypeOf(target).Elem()
	if string(raw) == null && !nilable(t) {
		// encoding/json ignores null. Only a type that writes it can mean it.
		if again, err := json.Marshal(target); err != nil || string(again) != null {
			return faultf("cannot be null")
		}
	}
	if holdsArray(t) && !sameLengths(raw, target) {
		return faultf("has an array of another length")
	}
	return nil
}

// decodeLiteral decodes text or bytes that need no unescaping, as large
// arguments mostly do, many times faster than encoding/json.
func decodeLiteral(raw []byte, target any) bool {
	switch target := target.(type) {
	case *string:
		text, ok := literal(raw)
		if ok {
			*target = string(text)
		}
		return ok
	case *[]byte:
		text, ok := literal(raw)
		if !ok {
			return false
		}
		var err error
		*target, err = base64.StdEncoding.AppendDecode([]byte{}, text)
		return err == nil
	}
	return false
}

func literal(raw []byte) ([]byte, bool) {
	if len(raw) < 2 || raw[0] != '"' || raw[len(raw)-1] != '"' {
		return nil, false
	}
	text := raw[1 : len(raw)-1]
	for _, c := range text {
		if c < ' ' {
			return nil, false
		}
	}
	return text, bytes.IndexByte(text, '"') < 0 && bytes.IndexByte(text, '\\') < 0
}

// decoder reads one value after another as if they were a stream, because only a
// json.Decoder can refuse unknown fields and a new one is costly.
type decoder struct {
	src bytes.Reader
	dec *json.Decoder
}

var decoders = sync.Pool{New: func() any {
	d := new(decoder)
	d.dec = json.NewDecoder(&d.src)
	d.dec.DisallowUnknownFields()
	return d
}}

var errTrailing = errors.New("data follows the value")

func decodeStrictly(raw []byte, target any) error {
	d, _ := decoders.Get().(*decoder)
	d.src.Reset(raw)
	start := d.dec.InputOffset()
	// After a failure the decoder may hold unread input, so it is not reused.
	if err := d.dec.Decode(target); err != nil {
		return err
	}
	if d.dec.InputOffset()-start != int64(len(raw)) {
		return errTrailing
	}
	if len(raw) <= maxPooled {
		d.src.Reset(nil)
		decoders.Put(d)
	}
	return nil
}

func unmarshalFault(err error) *fault {
	if e, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		kind, _, _ := strings.Cut(e.Value, " ") // a number follows its kind
		f := faultf("is a JSON %s that does not fit %v", kind, e.Type)
		if e.Field != "" {
			f = f.under("." + e.Field)
		}
		return f
	}
	if name, ok := strings.CutPrefix(err.Error(), "json: unknown field "); ok {
		return faultf("has the unknown field %.100s", name)
	}
	_, syntax := errors.AsType[*json.SyntaxError](err)
	if syntax || errors.Is(err, errTrailing) || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return faultf("is corrupt: not valid JSON")
	}
	return faultf("is rejected by its unmarshaler with a %T", err)
}
