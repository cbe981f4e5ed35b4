package call

import (
	"reflect"
	"regexp"
	"strings"
	"sync"

	quick "github.com/segmentio/encoding/json"
)

// simpleTypes caches isSimple by type.
var simpleTypes sync.Map

// decodeQuickly decodes the commonest arguments several times faster than
// encoding/json, which stays the judge of everything else and of every failure.
func decodeQuickly(raw []byte, target any) bool {
	v := reflect.ValueOf(target).Elem()
	simple, ok := simpleTypes.Load(v.Type())
	if !ok {
		simple = isSimple(v.Type(), 0)
		simpleTypes.Store(v.Type(), simple)
	}
	if simple == false || string(raw) == null || mayOverflow(raw) {
		return false
	}
	if rest, err := quick.Parse(raw, target, quick.DisallowUnknownFields|quick.DontMatchCaseInsensitiveStructFields); err != nil || len(rest) > 0 {
		v.SetZero()
		return false
	}
	return true
}

// mayOverflow finds a number of 19 digits or more, which the quick decoder can wrap around.
func mayOverflow(raw []byte) bool {
	digits := 0
	for i := 0; i < len(raw) && digits < 19; i++ {
		switch c := raw[i]; {
		case c == '"':
			i = closingQuote(raw, i)
		case '0' <= c && c <= '9':
			digits++
		default:
			digits = 0
		}
	}
	return digits == 19
}

var simpleTag = regexp.MustCompile(`^\w*(,omitempty)?$`)

// isSimple reports whether t is plain data, on which the two decoders agree.
func isSimple(t reflect.Type, depth int) bool {
	switch {
	case isTime(t):
		return true
	case depth > 6 || unmarshalsItself(t) || t.PkgPath() == "encoding/json" || t.PkgPath() == "time":
		return false
	}
	switch t.Kind() {
	case reflect.Bool, reflect.String, reflect.Float64, reflect.Int, reflect.Int32, reflect.Int64, reflect.Uint, reflect.Uint32, reflect.Uint64:
		return true
	case reflect.Pointer, reflect.Slice:
		return t.Elem().Kind() != reflect.Pointer && isSimple(t.Elem(), depth+1)
	case reflect.Struct:
		names := map[string]bool{}
		for sf := range t.Fields() {
			tag := sf.Tag.Get("json")
			name, _, _ := strings.Cut(tag, ",")
			if name == "" {
				name = sf.Name
			}
			if sf.Anonymous || !sf.IsExported() || names[name] || !simpleTag.MatchString(tag) || !isSimple(sf.Type, depth+1) {
				return false
			}
			names[name] = true
		}
		return true
	default:
		return false
	}
}
