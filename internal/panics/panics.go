// Package panics keeps a panic in the application's code from ending the process.
package panics

import "github.com/jetoutbox/outbox/internal/engine"

// Catch returns fn's error, or its panic as an error with the stack.
func Catch(fn func() error) (err error) {
	defer func() {
		if value := recover(); value != nil {
			err = engine.PanicError(value)
		}
	}()
	return fn()
}
