package jetoutbox

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/jetoutbox/outbox/internal/call"
	"github.com/jetoutbox/outbox/internal/peek"
)

// Task is a function that can be scheduled. F is func(context.Context, args...) error.
// At most one arg, anywhere, is the transaction: a *txctx.Tx, a *sql.Tx, or an
// executor interface such as qrm.DB.
type Task[F any] struct {
	// Schedule records a call in the transaction among its arguments or, if F has
	// none, in the context's. The handler gets a new transaction in its place.
	Schedule F

	def     *definition
	options callOptions
	taskWindow
}

type taskWindow = peek.Window[*peek.Task]

// definition is what all of a task's copies share.
type definition struct {
	outbox    *Outbox
	name      string
	signature *call.Signature
	txType    reflect.Type
	variadic  bool
	handler   reflect.Value
	shown     peek.Task

	queue         string
	aliases       []string
	maxAttempts   int
	backoff       func(int) time.Duration
	timeout       time.Duration
	retention     time.Duration
	noTransaction bool
}

// Register declares a task and sets its handler.
func Register[F any](o *Outbox, name string, fn F, opts ...TaskOption) (*Task[F], error) {
	return declare[F](o, name, opts, func(def *definition) error { return def.handle(fn) })
}

// MustRegister is [Register], and panics on an error.
func MustRegister[F any](o *Outbox, name string, fn F, opts ...TaskOption) *Task[F] {
	task, err := Register(o, name, fn, opts...)
	if err != nil {
		panic(err)
	}
	return task
}

// Declare returns a task that can be scheduled before, or without, this process
// having a handler for it. The name is stored with each call, so keep it stable.
func Declare[F any](o *Outbox, name string, opts ...TaskOption) (*Task[F], error) {
	return declare[F](o, name, opts, func(*definition) error { return nil })
}

func declare[F any](o *Outbox, name string, opts []TaskOption, then func(*definition) error) (*Task[F], error) {
	if err := checkName("task", name); err != nil {
		return nil, fmt.Errorf("jetoutbox: %w", err)
	}
	def, err := o.define(name, reflect.TypeFor[F](), opts)
	if err == nil {
		err = o.add(def, then)
	}
	if err != nil {
		return nil, taskError(name, err)
	}
	return newTask[F](def, callOptions{}), nil
}

func taskError(name string, err error) error { return fmt.Errorf("jetoutbox: task %s: %w", name, err) }

func (o *Outbox) define(name string, fn reflect.Type, opts []TaskOption) (*definition, error) {
	c := o.config
	signature, err := call.Parse(fn, isTxType, c.Codec)
	if err != nil {
		return nil, err
	}
	def := &definition{
		outbox: o, name: name, signature: signature, variadic: fn.IsVariadic(), queue: DefaultQueue,
		maxAttempts: c.MaxAttempts, backoff: c.Backoff, timeout: c.Timeout, retention: c.UniqueRetention,
	}
	for _, opt := range opts {
		if opt.apply == nil {
			return nil, errors.New("a TaskOption is empty")
		}
		if err := opt.apply(def); err != nil {
			return nil, err
		}
	}
	if signature.Tx >= 0 {
		if def.txType = fn.In(signature.Tx); def.noTransaction {
			return nil, fmt.Errorf("NoTransaction leaves nothing to pass for the %v parameter", def.txType)
		}
	}
	def.shown = peek.Task{Signature: signature, Names: def.names()}
	return def, nil
}

func (def *definition) names() []string { return append([]string{def.name}, def.aliases...) }

func (o *Outbox) add(def *definition, then func(*definition) error) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	names := def.names()
	for i, name := range names {
		if o.tasks[name] != nil || slices.Contains(names[:i], name) {
			return fmt.Errorf("the name %s is used twice", name)
		}
	}
	if err := then(def); err != nil {
		return err
	}
	for _, name := range names {
		o.tasks[name] = def
	}
	return nil
}

func (o *Outbox) owns(task *peek.Task) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	def := o.tasks[task.Names[0]]
	return def != nil && &def.shown == task
}

// Name returns the name that calls are stored under.
func (t *Task[F]) Name() string { return t.def.name }

// Handle sets the handler of a declared task. It is an error once Run has begun.
func (t *Task[F]) Handle(fn F) error {
	o := t.def.outbox
	o.mu.Lock()
	defer o.mu.Unlock()
	if err := t.def.handle(fn); err != nil {
		return taskError(t.def.name, err)
	}
	return nil
}

func (def *definition) handle(fn any) error {
	handler := reflect.ValueOf(fn)
	switch {
	case handler.IsNil():
		return errors.New("the handler is nil")
	case def.handler.IsValid():
		return errors.New("it has a handler already")
	case def.outbox.running:
		return errRunning
	}
	def.handler = handler
	return nil
}

// With returns the task with options for its calls, added to those it has.
// Schedule reports an invalid one.
func (t *Task[F]) With(opts ...CallOption) *Task[F] {
	options := t.options
	for _, opt := range opts {
		if opt.apply == nil {
			options.err = errors.New("a CallOption is empty")
		} else if err := opt.apply(&options); err != nil {
			options.err = err
		}
	}
	return newTask[F](t.def, options)
}

func newTask[F any](def *definition, options callOptions) *Task[F] {
	t := &Task[F]{def: def, options: options, taskWindow: peek.At(&def.shown)}
	t.Schedule = reflect.MakeFunc(reflect.TypeFor[F](), func(in []reflect.Value) []reflect.Value {
		var err error
		if failure := def.schedule(in, &t.options); failure != nil {
			err = taskError(def.name, failure)
		}
		return []reflect.Value{reflect.ValueOf(&err).Elem()}
	}).Interface().(F)
	return t
}
