// Package bracket finds out whether an opaque statement, such as MySQL's CALL,
// ended its transaction. That a transaction is open afterwards proves nothing, as
// the statement may have begun another. A savepoint, though, ends with its own.
package bracket

import (
	"fmt"

	"github.com/jetoutbox/outbox/dialects"
)

// Layer is who brackets a statement. In an adopted transaction both may, and a
// savepoint replaces any other of its name.
type Layer string

// The layers.
const (
	Manager    Layer = "txctx_bracket"
	Connection Layer = "txctx_inner_bracket"
)

// Open goes before the statement.
func (l Layer) Open(exec func(query string) error) error { return exec("SAVEPOINT " + string(l)) }

// Close goes after the statement, whose error is cause, and returns nil if the
// transaction is still the same. rolledBack recognises the server's own rollbacks.
func (l Layer) Close(exec func(query string) error, cause error, rolledBack func(error) bool) error {
	switch {
	case exec("RELEASE SAVEPOINT "+string(l)) == nil:
		return nil
	case cause == nil || rolledBack(cause):
		return dialects.Ended(cause)
	}
	// It may have committed before it failed.
	return fmt.Errorf("%w: %w", dialects.Ended(nil), cause)
}
