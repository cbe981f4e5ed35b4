package call

import (
	"errors"
	"fmt"
	"reflect"
)

// maxBlameDepth bounds the search for the part of a value that the codec rejects,
// as each level encodes everything below it again.
const maxBlameDepth = 32

// Encode records a call. in is the full parameter list, as [reflect.MakeFunc]
// passes it. It refuses a value that Decode would not return equal.
func (s *Signature) Encode(in []reflect.Value) ([]byte, error) {
	if len(in) != s.fn.NumIn() {
		return nil, fmt.Errorf("got %d arguments for %v", len(in), s.fn)
	}
	args := make([]any, len(s.params))
	var doubtful []param
	for i, p := range s.params {
		v := in[p.index]
		args[i] = v.Interface()
		if p.proof.holds(v) {
			continue
		}
		// Before the codec sees it: some overflow the stack on a cycle.
		if f := new(cycleFinder).find(v); f != nil {
			return nil, p.refuse(f)
		}
		doubtful = append(doubtful, p)
	}
	data, err := s.marshal(args)
	if err != nil {
		return nil, s.blame(in, err)
	}
	if len(doubtful) == 0 {
		return data, nil
	}
	back, err := s.Decode(data)
	if err != nil {
		return nil, s.blame(in, err)
	}
	for _, p := range doubtful {
		if f := compare(in[p.index], back[p.index]); f != nil {
			return nil, p.refuse(f)
		}
	}
	return data, nil
}

// blame finds the argument behind a failure of the codec.
func (s *Signature) blame(in []reflect.Value, err error) error {
	for _, p := range s.params {
		if f := s.rejected(in[p.index], maxBlameDepth); f != nil {
			return p.refuse(f)
		}
	}
	return fmt.Errorf("the codec failed on the arguments of %v: %w", s.fn, err)
}

// rejected returns the innermost part of v that the codec fails on by itself.
func (s *Signature) rejected(v reflect.Value, depth int) *fault {
	data, err := s.marshal([]any{v.Interface()})
	if err == nil {
		err = s.unmarshal(data, []any{reflect.New(v.Type()).Interface()})
	}
	if err == nil {
		return nil
	}
	// Another codec may fail on a part that it accepts inside the whole.
	if depth > 0 && s.codec == (JSON{}) {
		for at, part := range parts(v) {
			if f := s.rejected(part, depth-1); f != nil {
				return f.under(at.String())
			}
		}
	}
	if e, ok := errors.AsType[*elementError](err); ok {
		return e.fault
	}
	return faultf("cannot be stored and restored: %v", err).because(err)
}
