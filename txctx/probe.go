package txctx

import (
	"github.com/jetoutbox/outbox/dialects"
	"github.com/jetoutbox/outbox/internal/bracket"
)

// guarded reports whether the connection itself notices when the server ends the transaction.
func (t *transaction) guarded() bool { return t.inner != nil && t.inner.Guarded() }

// probe fails the transaction if the server has ended it. It needs sending.
func (t *transaction) probe(cause error) error {
	var ended error
	switch dialect := t.manager.dialect; {
	case t.guarded():
		return t.inner.Err()
	case t.bracketed:
		t.bracketed = false
		ended = bracket.Manager.Close(t.sendUnchecked, cause, dialect.Retryable)
	case !dialect.Alive(t.ctx.Context, t.sql, cause):
		ended = dialects.Ended(cause)
	}
	if ended == nil {
		return nil
	}
	if err := t.contextErr(); err != nil {
		return err
	}
	return t.fail(ended)
}

// closeBracket finds out, ahead of a rollback, whether a query's procedure has
// committed. It does not wait for a statement under way, which has closed it.
func (t *transaction) closeBracket() {
	if t.sending.TryLock() {
		defer t.sending.Unlock()
		if t.bracketed {
			_ = t.probe(nil) // the rollback reports it
		}
	}
}

func (t *transaction) sendUnchecked(query string) error {
	_, err := t.sql.ExecContext(t.ctx.Context, query)
	return err
}
