package inbox

import (
	"context"
	"errors"

	"github.com/jetoutbox/outbox/internal/store"
	"github.com/jetoutbox/outbox/txctx"
)

// Receive stores messages, in order and in one transaction of its own, and
// returns how many were not duplicates. Acknowledge them once it returns nil.
// No message can make it fail: one that is too large is kept as a dead letter.
//
// It repeats a commit whose outcome is unknown. Messages that this had stored
// after all then count as duplicates.
func (in *Inbox) Receive(ctx context.Context, messages ...Message) (stored int, err error) {
	if _, inside := in.txm.From(ctx); inside {
		return 0, in.error(errors.New("receiving commits by itself: call it outside the transaction, or use Once"))
	}
	if len(messages) == 0 {
		return 0, nil
	}
	groups, err := in.packAll(ctx, messages)
	if err == nil {
		stored, err = in.record(ctx, groups)
	}
	if unknown := err; errors.Is(unknown, txctx.ErrCommitUnknown) {
		if stored, err = in.record(ctx, groups); err != nil {
			err = errors.Join(unknown, err)
		}
	}
	if err != nil {
		return 0, in.error(err)
	}
	return stored, nil
}

// record can be repeated, as each message has a unique key.
func (in *Inbox) record(ctx context.Context, groups [][]*store.Draft) (int, error) {
	return in.task.Engine().RecordGroups(ctx, in.name, groups, in.task.Retention())
}
