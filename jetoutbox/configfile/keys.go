package configfile

import (
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"
)

var wordStart = regexp.MustCompile(`([a-z0-9])([A-Z])|([A-Z])([A-Z][a-z])`)

// keyOf turns SASLMechanism into sasl_mechanism.
func keyOf(field string) string {
	return strings.ToLower(wordStart.ReplaceAllString(field, "${1}${3}_${2}${4}"))
}

// fold makes batch_size, batch-size and BatchSize one key.
func fold(key string) string {
	return strings.ToLower(strings.NewReplacer("_", "", "-", "").Replace(key))
}

// fieldsOf returns the fields of a struct that a file can set.
func fieldsOf(t reflect.Type) []reflect.StructField {
	return slices.DeleteFunc(reflect.VisibleFields(t), func(f reflect.StructField) bool {
		return f.Anonymous || !f.IsExported() || !settable(f.Type)
	})
}

func settable(t reflect.Type) bool {
	switch t.Kind() {
	case reflect.String, reflect.Bool, reflect.Int, reflect.Int32, reflect.Int64, reflect.Float64, reflect.Struct:
		return true
	case reflect.Slice:
		return t.Elem().Kind() == reflect.String
	case reflect.Map:
		return t.Key() == reflect.TypeFor[string]() && settable(t.Elem())
	}
	return false
}

// plainKey is what may be quoted. A missing space, as in {password:secret},
// makes a value part of its key.
var plainKey = regexp.MustCompile(`^[\pL\pN_.-]{1,64}$`)

func shown(key string) string {
	if plainKey.MatchString(key) {
		return key
	}
	return "(key)"
}

func unknownKey(key string, fields []reflect.StructField) error {
	if strings.ContainsAny(key, ":=") {
		return errors.New("write a setting as key: value, with a space after the colon")
	}
	var keys []string
	for _, f := range fields {
		keys = append(keys, keyOf(f.Name))
	}
	slices.Sort(keys)
	return fmt.Errorf("unknown key; the keys here are %s", strings.Join(keys, ", "))
}
