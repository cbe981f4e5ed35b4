package dbkit

import (
	"bytes"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/jetoutbox/outbox/internal/peek"
	"github.com/jetoutbox/outbox/jetoutbox"
)

// Task is a *jetoutbox.Task of any function type.
type Task interface {
	Name() string
	peek.Holder[*peek.Task]
}

// Scheduled returns the task's committed calls, oldest first: waiting, dead or
// finished. Cancelled and discarded ones are gone. A task of another outbox
// fails the test, here and in every assertion.
func (k *Kit) Scheduled(task Task) []jetoutbox.Entry {
	k.t.Helper()
	if !peek.Into(k.Outbox).Owns(peek.Into(task)) {
		k.t.Fatalf("outboxtest: task %s belongs to another outbox, whose calls this kit cannot see: register it on kit.Outbox", task.Name())
	}
	names := peek.Into(task).Names
	return slices.DeleteFunc(k.history(), func(e jetoutbox.Entry) bool { return !slices.Contains(names, e.Name) })
}

func (k *Kit) history() []jetoutbox.Entry {
	k.t.Helper()
	all := append(k.Entries(jetoutbox.Filter{State: jetoutbox.Archived}), k.Entries(jetoutbox.Filter{})...)
	slices.SortStableFunc(all, func(a, b jetoutbox.Entry) int { return a.CreatedAt.Compare(b.CreatedAt) })
	return all
}

// AssertScheduled fails the test unless [Kit.Scheduled] has a call with args, and
// returns the first. Leave out the context and the transaction; constants convert
// as in a call. With no args, any call will do. [Expect] is the typed form.
func (k *Kit) AssertScheduled(task Task, args ...any) jetoutbox.Entry {
	k.t.Helper()
	return k.expect(task, k.encode(task, args))
}

// AssertNotScheduled fails the test if there is a call with args or, with no args, any call.
func (k *Kit) AssertNotScheduled(task Task, args ...any) {
	k.t.Helper()
	want := k.encode(task, args)
	if found := k.find(task, want); len(found) > 0 {
		k.t.Fatalf("outboxtest: %s was scheduled, and should not have been:%s", label(task.Name(), want), describe(found))
	}
}

// Expect is [Kit.AssertScheduled] with the task's own type, so that the compiler
// checks the arguments. The function ignores its context and transaction, and
// returns nil or fails the test.
func Expect[F any](k *Kit, task *jetoutbox.Task[F]) F {
	return reflect.MakeFunc(reflect.TypeFor[F](), func(in []reflect.Value) []reflect.Value {
		k.t.Helper()
		want, err := peek.Into(task).Signature.Encode(in)
		k.must(err)
		k.expect(task, append([]byte{}, want...))
		return []reflect.Value{reflect.Zero(reflect.TypeFor[error]())}
	}).Interface().(F)
}

// Calls passes the arguments of each of [Kit.Scheduled] to fn, to check them in
// your own way. A transaction parameter is nil. An error fails the test.
func Calls[F any](k *Kit, task *jetoutbox.Task[F], fn F) {
	k.t.Helper()
	signature, f := peek.Into(task).Signature, reflect.ValueOf(fn)
	invoke := f.Call
	if f.Type().IsVariadic() {
		invoke = f.CallSlice
	}
	for _, e := range k.Scheduled(task) {
		in, err := signature.Decode(e.Payload)
		k.must(err)
		in[0] = reflect.ValueOf(k.t.Context())
		if signature.Tx >= 0 {
			in[signature.Tx] = reflect.Zero(f.Type().In(signature.Tx))
		}
		err, _ = invoke(in)[0].Interface().(error)
		k.must(err)
	}
}

// encode returns the payload of a call with args, or nil for any call.
func (k *Kit) encode(task Task, args []any) []byte {
	k.t.Helper()
	if len(args) == 0 {
		return nil
	}
	want, err := peek.Into(task).Signature.Args(args)
	if err != nil {
		k.t.Fatalf("outboxtest: the arguments do not fit task %s: %v", task.Name(), err)
	}
	return want
}

func (k *Kit) expect(task Task, want []byte) jetoutbox.Entry {
	k.t.Helper()
	found := k.find(task, want)
	if len(found) == 0 {
		// The calls of other tasks help only if this one has none.
		instead := k.Scheduled(task)
		if len(instead) == 0 {
			instead = k.history()
		}
		k.t.Fatalf("outboxtest: %s was not scheduled; committed instead:%s", label(task.Name(), want), describe(instead))
	}
	return found[0]
}

func (k *Kit) find(task Task, want []byte) []jetoutbox.Entry {
	k.t.Helper()
	// Some codecs write equal values in different ways.
	values := func(payload []byte) (list []any) {
		in, err := peek.Into(task).Signature.Decode(payload)
		k.must(err)
		for _, v := range in {
			if v.IsValid() {
				list = append(list, v.Interface())
			}
		}
		return list
	}
	return slices.DeleteFunc(k.Scheduled(task), func(e jetoutbox.Entry) bool {
		return want != nil && !bytes.Equal(e.Payload, want) && !reflect.DeepEqual(values(e.Payload), values(want))
	})
}

// label writes a call for a person to read.
func label(name string, payload []byte) string {
	text := string(payload)
	if !utf8.ValidString(text) || strings.ContainsFunc(text, unicode.IsControl) {
		text = strconv.Quote(text)
	}
	return strings.TrimSpace(fmt.Sprintf("%s %.2000s", name, text))
}

func describe(entries []jetoutbox.Entry) string {
	const most = 20
	if len(entries) == 0 {
		return " nothing"
	}
	var b strings.Builder
	for _, e := range entries[:min(len(entries), most)] {
		fmt.Fprintf(&b, "\n\t%s (%s)", label(e.Name, e.Payload), e.State)
	}
	if len(entries) > most {
		fmt.Fprintf(&b, "\n\tand %d more", len(entries)-most)
	}
	return b.String()
}
