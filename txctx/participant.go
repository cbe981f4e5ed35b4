package txctx

import (
	"context"
	"slices"
	"strings"

	"github.com/jetoutbox/outbox/dialects"
)

// Outcome is how a transaction ended.
type Outcome int

// The outcomes. Unknown goes with ErrCommitUnknown.
const (
	Committed Outcome = iota
	RolledBack
	Unknown
)

// Participant buffers work in a transaction and writes it just before COMMIT.
type Participant interface {
	// Mark is called when a savepoint begins, and returns the buffer's position.
	Mark() int
	// Cut drops what was buffered since mark, as that savepoint was rolled back.
	// A participant enlisted after the savepoint began is cut to 0.
	Cut(mark int)
	// Flush returns the statements to send with COMMIT. It is called after all
	// BeforeCommit hooks, in order of key, and never in an adopted transaction.
	Flush(ctx context.Context) ([]dialects.Statement, error)
	// Done is called once, after the connection is released and before listeners
	// and hooks, with a detached context.
	Done(ctx context.Context, outcome Outcome)
}

type enlisted struct {
	Participant
	key string
}

// Enlist calls use with the transaction's participant for key, which create
// makes the first time. It begins a lazy transaction, and fails in one that is
// finished, aborted or read-only.
//
// Calls are serialised with each other and with Mark, Cut and Flush. So use may
// run statements on tx, but must not enlist, make a savepoint or end tx.
func (tx *Tx) Enlist(ctx context.Context, key string, create func() Participant, use func(Participant) error) error {
	t := tx.t
	if _, err := tx.use(ctx); err != nil {
		return err
	}
	if t.options.ReadOnly {
		return ErrReadOnly
	}
	t.work.Lock()
	defer t.work.Unlock()
	t.mu.Lock()
	err := tx.refuseWork()
	t.mu.Unlock()
	if err != nil {
		return err
	}
	i, found := slices.BinarySearchFunc(t.participants, key, func(p enlisted, key string) int { return strings.Compare(p.key, key) })
	if !found {
		t.participants = slices.Insert(t.participants, i, enlisted{create(), key})
	}
	return use(t.participants[i].Participant)
}

// refuseWork is refusal for what must come before the flush. It needs mu.
func (tx *Tx) refuseWork() error {
	if tx.t.phase == flushing {
		return ErrFinished
	}
	return tx.refusal()
}

func (t *transaction) flush() (last []dialects.Statement, err error) {
	t.work.Lock()
	defer t.work.Unlock()
	if t.lazy.Last != nil {
		last = t.lazy.Last()
	}
	for _, p := range t.participants {
		statements, err := p.Flush(&t.ctx)
		if err != nil {
			return nil, err
		}
		if len(last) == 0 {
			last = statements
		} else {
			last = append(slices.Clip(last), statements...) // the slices are not ours to write to
		}
	}
	return last, nil
}
