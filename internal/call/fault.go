package call

import (
	"fmt"
	"runtime"
)

// maxPath keeps the error for a deeply nested value readable.
const maxPath = 200

// fault says what is wrong at one place inside an argument.
type fault struct {
	path   string
	reason string
	cause  error // not printed: a marshaler's error often quotes the value
}

func faultf(format string, args ...any) *fault {
	return &fault{reason: fmt.Sprintf(format, args...)}
}

func (f *fault) because(cause error) *fault {
	f.cause = cause
	return f
}

// under puts step in front of the path. A nil fault stays nil.
func (f *fault) under(step string) *fault {
	if f == nil {
		return nil
	}
	if f.path = step + f.path; len(f.path) > maxPath {
		f.path = f.path[:maxPath] + "..."
	}
	return f
}

func (f *fault) Error() string {
	if f.path == "" {
		return f.reason
	}
	return "at " + f.path + " " + f.reason
}

func (f *fault) Unwrap() error { return f.cause }

func (p param) refuse(f *fault) error {
	return fmt.Errorf("argument %d (%v) %w", p.index+1, p.typ, f)
}

// elementError is the JSON codec's complaint about one element of its array.
type elementError struct {
	index int
	fault *fault
}

func (e *elementError) Error() string { return fmt.Sprintf("element %d %v", e.index, e.fault) }
func (e *elementError) Unwrap() error { return e.fault }

// catch turns a panic in the user's codec or methods into an error.
func catch(err *error) {
	switch r := recover().(type) {
	case nil:
	case runtime.Error:
		*err = fmt.Errorf("the codec or a method of the value panicked: %w", r)
	default:
		*err = fmt.Errorf("the codec or a method of the value panicked with a %T", r)
	}
}
