package txctx

import (
	"database/sql"
	"errors"
	"fmt"
)

// Option configures a transaction. Inside another transaction, an option that a
// savepoint cannot honour is an error.
type Option func(*options)

type options struct {
	sql.TxOptions
	independent, retry bool
	attempts           int
}

// Isolation sets the isolation level. SQLite is always serializable.
func Isolation(level sql.IsolationLevel) Option { return func(o *options) { o.Isolation = level } }

// ReadOnly refuses writes. On SQLite, such a transaction does not wait for the writer.
func ReadOnly() Option { return func(o *options) { o.ReadOnly = true } }

// Independent begins a new transaction, on another connection, where there
// would have been a savepoint. SQLite has one writer, so there it is refused
// inside a transaction.
func Independent() Option { return func(o *options) { o.independent = true } }

// Retry runs the function up to attempts times in all, while it fails with a
// deadlock or a serialisation failure. The function must be safe to repeat.
func Retry(attempts int) Option { return func(o *options) { o.retry, o.attempts = true, attempts } }

func collect(opts []Option) (options, error) {
	if len(opts) == 0 {
		return options{}, nil
	}
	var o options
	for _, opt := range opts {
		if opt != nil {
			opt(&o)
		}
	}
	if o.retry && o.attempts < 1 {
		return o, fmt.Errorf("txctx: Retry needs at least 1 attempt, got %d", o.attempts)
	}
	return o, nil
}

func (o options) fitSavepoint(outer sql.TxOptions) error {
	const advice = ": set it on the outermost transaction, or add Independent"
	switch {
	case o.Isolation != sql.LevelDefault && o.Isolation != outer.Isolation:
		return errors.New("txctx: a savepoint cannot change the Isolation level" + advice)
	case o.ReadOnly && !outer.ReadOnly:
		return errors.New("txctx: a savepoint cannot be ReadOnly in a transaction that writes" + advice)
	case o.attempts > 1:
		return errors.New("txctx: a savepoint cannot Retry, as a conflict fails the whole transaction" + advice)
	}
	return nil
}
