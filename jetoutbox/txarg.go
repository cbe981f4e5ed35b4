package jetoutbox

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"reflect"

	"github.com/jetoutbox/outbox/txctx"
)

var errOtherDatabase = errors.New("the transaction belongs to another manager's database")

// isTxType reports whether a parameter is the one to strip and inject.
func isTxType(t reflect.Type) bool {
	if t.Kind() != reflect.Interface {
		return t == reflect.TypeFor[*txctx.Tx]() || t == reflect.TypeFor[*sql.Tx]()
	}
	for _, name := range []string{"ExecContext", "QueryContext", "QueryRowContext", "Exec", "Query"} {
		if _, ok := t.MethodByName(name); ok {
			return reflect.TypeFor[*txctx.Tx]().Implements(t)
		}
	}
	return false
}

// txArgument is what a handler's transaction parameter receives.
func txArgument(t reflect.Type, tx *txctx.Tx) (reflect.Value, error) {
	if t != reflect.TypeFor[*sql.Tx]() {
		return reflect.ValueOf(tx), nil
	}
	raw, err := tx.SQL()
	return reflect.ValueOf(raw), err
}

func (o *Outbox) txFromContext(ctx context.Context) (*txctx.Tx, error) {
	tx, ok := o.txm.From(ctx)
	if !ok {
		return nil, fmt.Errorf("%w in the context: pass the one that Manager.Run gives its function, or txctx.With(ctx, tx); a transaction of another manager's database does not count", txctx.ErrNoTransaction)
	}
	return tx, nil
}

func (o *Outbox) txFromArgument(ctx context.Context, arg any) (*txctx.Tx, error) {
	switch tx := arg.(type) {
	case *txctx.Tx:
		return tx, o.checkTx(tx)
	case *sql.Tx:
		if tx != nil {
			return o.adopt(ctx, tx)
		}
	}
	return nil, fmt.Errorf("%w: the transaction argument is nil or a pool (%T); pass the one that Manager.RunTx gives its function", txctx.ErrNoTransaction, arg)
}

func (o *Outbox) checkTx(tx *txctx.Tx) error {
	switch {
	case tx == nil:
		return fmt.Errorf("%w: the transaction argument is nil", txctx.ErrNoTransaction)
	case tx.Manager().Pool() != o.txm.Pool():
		return errOtherDatabase
	}
	return nil
}

// adopt finds the Tx for a *sql.Tx. One that the context has already adopted is
// preferred, as its owner will report the commit.
func (o *Outbox) adopt(ctx context.Context, raw *sql.Tx) (*txctx.Tx, error) {
	if tx, ok := o.txm.From(ctx); ok && tx.Adopted() {
		if own, err := tx.SQL(); err == nil && own == raw {
			return tx, nil
		}
	}
	// database/sql does not tell a transaction's pool, and the entry would be
	// lost in another database's outbox.
	pool := reflect.ValueOf(raw).Elem().FieldByName("db")
	if pool.IsValid() && pool.Pointer() != reflect.ValueOf(o.txm.Pool()).Pointer() {
		return nil, fmt.Errorf("%w, or to another pool; if the database is the same, pass a context from txctx.With(ctx, manager.Adopt(ctx, tx))", errOtherDatabase)
	}
	return o.txm.Adopt(ctx, raw), nil
}
