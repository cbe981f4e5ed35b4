package configfile

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"
)

// place is a value in the file, and the path to it. As a field of a struct, it
// is kept to be decoded later.
type place struct {
	node *yaml.Node
	path string
	// line is the key's.
	line int
}

// pair is an entry of a mapping.
type pair struct {
	key string
	place
}

// decoder fills structs from the file and collects every fault.
type decoder struct {
	*source
	// check judges the whole target after each value, so that a fault has the
	// line of the value that caused it. It may be nil.
	check func() error
	errs  []error
}

func (d *decoder) fail(at place, err error) {
	fault := &Error{File: d.name, Line: at.line, Key: at.path, Err: err}
	// Defaults are decoded once for each channel.
	if !slices.ContainsFunc(d.errs, func(e error) bool { return e.Error() == fault.Error() }) {
		d.errs = append(d.errs, fault)
	}
}

func (d *decoder) err() error { return errors.Join(d.errs...) }

// maxMerges ends a mapping that merges itself.
const maxMerges = 100

// pairs returns a mapping's entries, with those that it merges through << and does not override.
func (d *decoder) pairs(at place, same func(string) string) (pairs []pair) {
	taken := map[string]bool{}
	for queue, merges := []*yaml.Node{at.node}, 0; len(queue) > 0; queue, merges = queue[1:], merges+1 {
		n := resolve(queue[0])
		switch {
		case merges > maxMerges:
			d.fail(at, errors.New("it merges itself, or too much, through <<"))
			return nil
		case isNull(n):
			continue
		case n.Kind != yaml.MappingNode:
			d.fail(at, errors.New("want keys with values, each as key: value on an indented line"))
			continue
		}
		lines := map[string]int{}
		for entry := range slices.Chunk(n.Content, 2) {
			key, value := resolve(entry[0]), resolve(entry[1])
			p := pair{key.Value, place{value, strings.TrimPrefix(at.path+"."+shown(key.Value), "."), entry[0].Line}}
			switch id := same(p.key); {
			case key.ShortTag() == "!!merge" && value.Kind == yaml.SequenceNode:
				queue = append(queue, value.Content...)
			case key.ShortTag() == "!!merge":
				queue = append(queue, value)
			case key.Kind != yaml.ScalarNode || strings.Contains(p.key, "${"):
				d.fail(p.place, errors.New("a key must be plain text: variables are for values"))
			case lines[id] != 0:
				d.fail(p.place, fmt.Errorf("it is already set on line %d", lines[id]))
			default:
				if lines[id] = p.line; !taken[id] {
					taken[id], pairs = true, append(pairs, p)
				}
			}
		}
	}
	return pairs
}

func exact(key string) string { return key }

// fill sets the fields of the struct v.
func (d *decoder) fill(v reflect.Value, pairs []pair) {
	fields := fieldsOf(v.Type())
	for _, p := range pairs {
		i := slices.IndexFunc(fields, func(f reflect.StructField) bool { return fold(f.Name) == fold(p.key) })
		if i < 0 {
			d.fail(p.place, unknownKey(p.key, fields))
			continue
		}
		d.decode(v.FieldByIndex(fields[i].Index), p.place, fields[i].Name)
	}
}

func (d *decoder) decode(v reflect.Value, at place, field string) {
	switch {
	case v.Type() == reflect.TypeFor[place]():
		v.Set(reflect.ValueOf(at))
	case v.Kind() == reflect.Struct:
		d.fill(v, d.pairs(at, fold))
	case v.Kind() == reflect.Map:
		d.decodeMap(v, at)
	case !isNull(at.node):
		before := reflect.ValueOf(v.Interface())
		err := d.set(v, at.node, field)
		if err == nil && d.check != nil {
			err = d.check()
		}
		if err != nil {
			d.fail(at, reword(err, field))
			v.Set(before)
		}
	}
}

// reword drops the Go field's name from the start of the outbox's own messages.
func reword(err error, field string) error {
	if rest, ok := strings.CutPrefix(err.Error(), field+" "); ok {
		return errors.New("the value " + rest)
	}
	return err
}

func (d *decoder) decodeMap(v reflect.Value, at place) {
	for _, p := range d.pairs(at, exact) {
		if v.IsNil() {
			v.Set(reflect.MakeMap(v.Type()))
		}
		key, value := reflect.ValueOf(p.key), reflect.New(v.Type().Elem()).Elem()
		d.decode(value, p.place, "")
		if v.SetMapIndex(key, value); d.check == nil {
			continue
		}
		if err := d.check(); err != nil {
			d.fail(p.place, err)
			v.SetMapIndex(key, reflect.Value{})
		}
	}
}

// zeroIsNone are the outbox's settings for which 0 means what it says. For the
// others it would silently mean the default.
var zeroIsNone = [...]string{"Archive", "BatchWait"}

func (d *decoder) set(v reflect.Value, n *yaml.Node, field string) error {
	if v.Kind() == reflect.Slice {
		return d.setList(v, n)
	}
	text, err := d.text(n)
	if err != nil || text == "" && v.Kind() != reflect.String {
		return err
	}
	if err := setScalar(v, text); err != nil {
		return err
	}
	if d.check != nil && (v.CanInt() || v.CanFloat()) && v.IsZero() && !slices.Contains(zeroIsNone[:], field) {
		return errors.New("it cannot be 0: leave the key out for the default")
	}
	return nil
}

// setList takes a sequence, or one value with commas, as a variable would hold it.
func (d *decoder) setList(v reflect.Value, n *yaml.Node) error {
	items := []*yaml.Node{n}
	if n.Kind == yaml.SequenceNode {
		items = n.Content
	}
	list := reflect.MakeSlice(v.Type(), 0, len(items))
	for _, item := range items {
		text, err := d.text(resolve(item))
		if err != nil || text == "" && item == n {
			return err
		}
		parts := []string{text}
		if item == n {
			parts = strings.Split(text, ",")
		}
		for _, part := range parts {
			if part = strings.TrimSpace(part); part != "" {
				list = reflect.Append(list, reflect.ValueOf(part).Convert(v.Type().Elem()))
			}
		}
	}
	v.Set(list)
	return nil
}

// text returns a scalar as it was written, with its variables replaced.
func (d *decoder) text(n *yaml.Node) (string, error) {
	switch {
	case n.Kind != yaml.ScalarNode:
		return "", errors.New("want a single value; put one that begins with [ or { in quotes")
	case n.Style&yaml.TaggedStyle != 0 && !strings.HasPrefix(n.Tag, "!!"), n.Anchor != "" && n.Value == "":
		return "", errors.New("put a value that begins with ! or & in quotes")
	}
	return d.expand(strings.TrimRight(n.Value, "\n"))
}
