package chaos

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// The checker knows the application and nothing of the outbox.

// kind is what a call is for.
type kind string

const (
	kindPlain  kind = "plain"  // a task that only writes to the journal
	kindAside  kind = "aside"  // the same, in another queue
	kindStep   kind = "step"   // a task that inserts an effect in its transaction, in the first queue
	kindWrite  kind = "write"  // the same, in a third queue
	kindChain  kind = "chain"  // a write that schedules a second, whose id is its own negated
	kindUnique kind = "unique" // a write with a unique key
	kindEvent  kind = "event"  // for a sink that only writes to the journal
	kindAudit  kind = "audit"  // for a sink that inserts effects in its transaction
)

func (k kind) transactional() bool { return k != kindPlain && k != kindAside && k != kindEvent }

// callsPerTransaction spaces ids: a call's is its transaction's times this, plus its place there.
const callsPerTransaction = 100

// call is a task or an event, as the business table records it.
type call struct {
	ID   int64
	Kind kind
	// Key is a unique key for kindUnique, and otherwise an ordering key or empty.
	Key string
}

// sequence names the calls that must keep their order. Tasks share their keys, and each channel has its own.
func (c call) sequence() string {
	switch {
	case c.Key == "" || c.Kind == kindUnique:
		return ""
	case c.Kind == kindEvent || c.Kind == kindAudit:
		return string(c.Kind) + "/" + c.Key
	}
	return "task/" + c.Key
}

// evidence is all that a run leaves.
type evidence struct {
	*history
	// committed is the business table.
	committed map[int64]call
	// effects are the ids in the effects table, in the order of their insertion.
	effects []int64
	// left describes the rows that are still in the outbox's tables.
	left []string
}

// The ways to break a promise.
const (
	lost       = "lost"
	phantom    = "ran without a commit"
	twice      = "took effect twice"
	disorder   = "out of order"
	notUnique  = "unique key used twice"
	misleading = "wrong answer from commit"
	stuck      = "stuck"
)

// violations has the cases of each way.
type violations map[string][]string

func (v violations) add(way, format string, args ...any) {
	v[way] = append(v[way], fmt.Sprintf(format, args...))
}

func (v violations) count() (n int) {
	for _, cases := range v {
		n += len(cases)
	}
	return n
}

func (v violations) String() string {
	var text strings.Builder
	for _, way := range slices.Sorted(maps.Keys(v)) {
		fmt.Fprintf(&text, "%s (%d):\n\t%s\n", heading(way), len(v[way]), strings.Join(v[way][:min(len(v[way]), 8)], "\n\t"))
	}
	return text.String()
}

func heading(way string) string { return "violation: " + way }

func check(e evidence) violations {
	v := violations{}
	e.checkDelivery(v)
	e.checkEffects(v)
	e.checkAnswers(v)
	e.checkOrder(v)
	for _, row := range e.left {
		v.add(stuck, "%s", row)
	}
	return v
}

func (e evidence) checkDelivery(v violations) {
	holders := map[string]int64{}
	for id, c := range e.committed {
		if !e.ran[id] {
			v.add(lost, "%v never ran", c)
		}
		if c.Kind == kindUnique {
			if other, taken := holders[c.Key]; taken {
				v.add(notUnique, "%v and %d were both accepted", c, other)
			}
			holders[c.Key] = id
		}
	}
	for id := range e.ran {
		if _, ok := e.committed[id]; !ok {
			v.add(phantom, "call %d", id)
		}
	}
}

func (e evidence) checkEffects(v violations) {
	counts := map[int64]int{}
	for _, id := range e.effects {
		counts[id]++
	}
	once := func(id int64, c call) {
		if n := counts[id]; n == 0 {
			v.add(lost, "%v has no effect %d", c, id)
		} else if n > 1 {
			v.add(twice, "%v has effect %d %d times", c, id, n)
		}
		delete(counts, id)
	}
	for id, c := range e.committed {
		if c.Kind.transactional() {
			once(id, c)
		}
		if c.Kind == kindChain {
			once(-id, c)
		}
	}
	for id := range counts {
		v.add(phantom, "effect %d", id)
	}
}

// checkAnswers holds what producers were told against the business table.
func (e evidence) checkAnswers(v violations) {
	for id, tx := range e.transactions {
		_, stored := e.committed[id*callsPerTransaction]
		if tx.outcome == recordCommit && !stored || tx.outcome == recordRollback && stored {
			v.add(misleading, "transaction %d was reported as a %s", id, tx.outcome)
		}
	}
}

// step is one run of an ordered call.
type step struct {
	id, process int64
	// late: it is in the process's first invocation for the key since it was frozen.
	late bool
}

func (e evidence) checkOrder(v violations) {
	type visitor struct {
		sequence string
		process  int64
	}
	type visit struct{ thaws, invocation int }
	steps, firstSinceThaw := map[string][]step{}, map[visitor]visit{}
	for i, in := range e.invocations {
		for _, id := range in.calls {
			sequence := e.committed[id].sequence()
			if sequence == "" {
				continue
			}
			who, now := visitor{sequence, in.process}, visit{in.thaws, i}
			if firstSinceThaw[who].thaws < in.thaws {
				firstSinceThaw[who] = now
			}
			steps[sequence] = append(steps[sequence], step{id, in.process, in.thaws > 0 && firstSinceThaw[who] == now})
		}
	}

	places := map[int64]int{}
	for sequence, steps := range steps {
		var order []int64
		for _, s := range steps {
			if _, seen := places[s.id]; !seen {
				places[s.id], order = len(order), append(order, s.id)
			}
		}
		e.checkCommitOrder(v, sequence, order)
		checkReplays(v, sequence, steps, order, places)
	}

	last := map[string]int64{}
	for _, id := range e.effects {
		if sequence := e.committed[id].sequence(); sequence != "" {
			if before, ok := last[sequence]; ok && places[id] < places[before] {
				v.add(disorder, "%s: effect %d came after effect %d", sequence, id, before)
			}
			last[sequence] = id
		}
	}
}

// checkCommitOrder checks the order of first runs. Transactions whose commits
// overlapped may come in either order, but not mixed.
func (e evidence) checkCommitOrder(v violations, sequence string, order []int64) {
	begun := map[int64]bool{}
	var newest int64 // of the transactions so far, the last to ask for its commit
	for i, id := range order {
		tx := id / callsPerTransaction
		continues := i > 0 && order[i-1]/callsPerTransaction == tx
		switch {
		case continues && id < order[i-1]:
			v.add(disorder, "%s: %d first ran after %d, which was scheduled after it", sequence, id, order[i-1])
		case !continues && begun[tx]:
			v.add(disorder, "%s: %d ran among the calls of transaction %d", sequence, order[i-1], tx)
		case e.transactions[tx].answered < e.transactions[newest].asked:
			v.add(disorder, "%s: %d first ran after transaction %d, which committed later", sequence, id, newest)
		}
		begun[tx] = true
		if e.transactions[tx].asked > e.transactions[newest].asked {
			newest = tx
		}
	}
}

// checkReplays lets a key go back, but from there it must take every call again, to the end.
func checkReplays(v violations, sequence string, steps []step, order []int64, places map[int64]int) {
	next := 0
	for _, s := range steps {
		place := places[s.id]
		switch {
		case s.late && place != next:
			// Another process may have moved on, or gone back, while this one was frozen.
			next = max(next, place+1)
			continue
		case place > next:
			v.add(disorder, "%s: process %d ran %d when a replay had reached only %d", sequence, s.process, s.id, order[next-1])
		}
		next = place + 1
	}
	if next < len(order) {
		v.add(disorder, "%s: %d ran again after its successors, and they did not", sequence, order[next-1])
	}
}

// series is a measure over time.
type series []int64

// ends returns the peak of the first third and the median of the last. Faults
// make spikes, which pass; a leak lifts the median.
func (s series) ends() (early, late int64) {
	third := (len(s) + 2) / 3
	if third == 0 {
		return 0, 0
	}
	return slices.Max(s[:third]), slices.Sorted(slices.Values(s[len(s)-third:]))[third/2]
}

// flat is false of steady growth from zero, which ends at 2.5 times the early peak.
func (s series) flat(slack int64) bool {
	early, late := s.ends()
	return len(s) >= 3 && late <= early*3/2+slack
}
