package call

import (
	"encoding/json"
	"reflect"
	"sync"
)

// arrayTypes caches holdsArray by type.
var arrayTypes sync.Map

// holdsArray reports whether decoding t can fill a Go array, which encoding/json
// silently cuts or pads to fit.
func holdsArray(t reflect.Type) bool {
	holds, ok := arrayTypes.Load(t)
	if !ok {
		holds = findArray(t, map[reflect.Type]bool{})
		arrayTypes.Store(t, holds)
	}
	return holds == true
}

func findArray(t reflect.Type, met map[reflect.Type]bool) bool {
	if met[t] || unmarshalsItself(t) {
		return false
	}
	met[t] = true
	switch t.Kind() {
	case reflect.Array:
		return true
	case reflect.Pointer, reflect.Slice, reflect.Map:
		return findArray(t.Elem(), met)
	case reflect.Struct:
		for sf := range t.Fields() {
			if !hidden(sf) && findArray(sf.Type, met) {
				return true
			}
		}
	default:
	}
	return false
}

// sameLengths reports whether each array in raw kept its length in decoded.
func sameLengths(raw []byte, decoded any) bool {
	var stored, kept any
	again, err := json.Marshal(decoded)
	if err != nil || json.Unmarshal(raw, &stored) != nil || json.Unmarshal(again, &kept) != nil {
		return true // decoding succeeded, and there is nothing to hold against it
	}
	return sameShape(stored, kept)
}

func sameShape(stored, kept any) bool {
	switch stored := stored.(type) {
	case []any:
		list, ok := kept.([]any)
		if ok && len(list) != len(stored) {
			return false
		}
		for i := range list {
			if !sameShape(stored[i], list[i]) {
				return false
			}
		}
	case map[string]any:
		object, _ := kept.(map[string]any)
		for name, value := range object {
			if !sameShape(stored[name], value) {
				return false
			}
		}
	}
	return true
}
