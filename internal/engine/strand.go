package engine

import "time"

// strand is the entries that we hold of one ordering key. They are always the
// key's first, with no gap, so holding them is holding the key.
type strand struct {
	key   int64
	queue *queue
	// waiting are behind the entry that is ready or running.
	waiting []*item
	// busy: an entry of the key is ready or running.
	busy bool
	// tail is the id of the last entry taken on.
	tail int64
	// held counts entries not yet forgotten.
	held int
	// uncompleted are those among them that have succeeded, in order. None has a
	// deadline before safeUntil.
	uncompleted []*item
	safeUntil   time.Time
	// closed: an entry will not finish here, so none after it may start.
	closed bool
	// broken: an entry was lost, so none after it may be completed.
	broken bool
}

func (s *strand) add(it *item) {
	it.strand, s.tail = s, it.ID.Seq
	s.held++
	s.waiting = append(s.waiting, it)
}

func (s *strand) succeeded(it *item) {
	if len(s.uncompleted) == 0 || it.deadline.Before(s.safeUntil) {
		s.safeUntil = it.deadline
	}
	s.uncompleted = append(s.uncompleted, it)
}

// heldUntil reports whether the key is ours until t. Later entries may have
// fresh leases while those of uncompleted ones have run out, and whoever takes
// the first of them has the key.
func (s *strand) heldUntil(t time.Time) bool {
	if len(s.uncompleted) > 0 && !s.safeUntil.After(t) {
		s.safeUntil = s.uncompleted[0].deadline // they may have been renewed
		for _, it := range s.uncompleted {
			if it.deadline.Before(s.safeUntil) {
				s.safeUntil = it.deadline
			}
		}
	}
	return !s.broken && (len(s.uncompleted) == 0 || s.safeUntil.After(t))
}

// offer readies the key's next entry, unless one is under way.
func (s *strand) offer() {
	if !s.busy && len(s.waiting) > 0 {
		s.busy = true
		s.queue.enqueue(pop(&s.waiting))
	}
}

// closeStrand lets the key go, once its entry under way has settled.
func (r *runner) closeStrand(s *strand) {
	waiting := s.waiting
	s.closed, s.waiting = true, nil
	for _, it := range waiting {
		r.release(it)
	}
}

// lookAt has the claim loop see to the front of a key.
func (r *runner) lookAt(key int64) {
	r.keys[key] = struct{}{}
	r.claimNow.raise()
}

func pop(list *[]*item) *item {
	it := (*list)[0]
	(*list)[0] = nil
	*list = (*list)[1:]
	return it
}
