// Package endtoend tests channels together with the real sinks, from the
// application's transaction to the broker. It has no code of its own.
package endtoend
