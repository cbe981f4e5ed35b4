// Package propagate has ready-made propagators for Config.Propagators. They
// carry context values from the call of Schedule to the handler.
//
// [Key] is a typed value such as a tenant or a request id; [Value] does the same
// for one that your code already keeps in the context. [LogAttrs] carries the
// attributes of [WithLogAttrs], which a [LogHandler] adds to every record.
//
// As with arguments, a value arrives equal or Schedule refuses the call.
// Values are stored as they are, so propagate no secrets.
package propagate

import (
	"context"
	"errors"
	"fmt"
	"reflect"

	"github.com/jetoutbox/outbox/internal/call"
	"github.com/jetoutbox/outbox/jetoutbox"
)

// Value returns a propagator for a context value that get reads and set writes.
// It is stored as JSON under name, so keep that stable. If get reports false,
// nothing is stored and set is not called.
//
// Like regexp.MustCompile, it is meant for fixed arguments: it panics on an
// empty name, a nil function or a type that cannot be stored.
func Value[T any](name string, get func(context.Context) (T, bool), set func(context.Context, T) context.Context) jetoutbox.Propagator {
	// A value is recorded as the one argument of a call, for the same checks.
	signature, err := call.Parse(reflect.TypeFor[func(context.Context, T) error](), nil, nil)
	if name == "" || get == nil || set == nil {
		err = errors.New("it needs a name and both functions")
	}
	v := &value[T]{name, get, set, signature}
	if err != nil {
		panic(v.error(err))
	}
	return v
}

type value[T any] struct {
	name      string
	get       func(context.Context) (T, bool)
	set       func(context.Context, T) context.Context
	signature *call.Signature
}

func (v *value[T]) error(err error) error { return fmt.Errorf("propagate: value %q: %w", v.name, err) }

func (v *value[T]) Capture(ctx context.Context, values map[string]string) error {
	current, ok := v.get(ctx)
	if !ok {
		return nil
	}
	if _, taken := values[v.name]; taken {
		return v.error(errors.New("another propagator uses the name"))
	}
	list, err := v.signature.Encode([]reflect.Value{{}, reflect.ValueOf(&current).Elem()})
	if err != nil {
		return v.error(err)
	}
	values[v.name] = string(list[1 : len(list)-1])
	return nil
}

func (v *value[T]) Restore(ctx context.Context, values map[string]string) (context.Context, error) {
	text, ok := values[v.name]
	if !ok {
		return ctx, nil
	}
	in, err := v.signature.Decode([]byte("[" + text + "]"))
	if err != nil {
		return nil, v.error(err)
	}
	restored, _ := reflect.TypeAssert[T](in[1]) // false only for a nil interface
	return v.set(ctx, restored), nil
}

// Key is a typed context value, and its propagator.
type Key[T any] struct{ value jetoutbox.Propagator }

// NewKey returns a key that is stored under name. It panics as [Value] does.
func NewKey[T any](name string) *Key[T] {
	k := &Key[T]{}
	k.value = Value(name, k.From, k.With)
	return k
}

// With returns a context that carries value.
func (k *Key[T]) With(ctx context.Context, value T) context.Context {
	return context.WithValue(ctx, k, &value)
}

// From returns the value in ctx.
func (k *Key[T]) From(ctx context.Context) (value T, ok bool) {
	p, ok := ctx.Value(k).(*T)
	if ok {
		value = *p
	}
	return value, ok
}

// Capture stores the value in ctx, if there is one.
func (k *Key[T]) Capture(ctx context.Context, values map[string]string) error {
	return k.value.Capture(ctx, values)
}

// Restore gives the handler the stored value or none: never that of whoever called Run or Drain.
func (k *Key[T]) Restore(ctx context.Context, values map[string]string) (context.Context, error) {
	return k.value.Restore(context.WithValue(ctx, k, nil), values)
}
