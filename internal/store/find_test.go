package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/jetoutbox/outbox/internal/query"
	"github.com/jetoutbox/outbox/listener"
)

// history changes entries at random, in every way that workers and operators can.
// Whatever lasts, lasts an hour, which no number of its steps of time adds up to.
type history struct {
	*suite
	random *rand.Rand
	lease  Lease
	held   []int64
}

func (h *history) name() string { return string(rune('a' + h.random.IntN(3))) }

func (h *history) fill(n int) {
	h.put(drafts(n, func(_ int, d *Draft) { d.Name, d.Queue = "filler", "bulk" }), nil)
}

// some takes about half of the held entries.
func (h *history) some() (ids []int64) {
	h.random.Shuffle(len(h.held), func(i, j int) { h.held[i], h.held[j] = h.held[j], h.held[i] })
	n := (len(h.held) + 1) / 2
	ids, h.held = slices.Clone(h.held[:n]), h.held[n:]
	return ids
}

func (h *history) step() (err error) {
	ctx, tokens := h.t.Context(), []int64{h.lease.Token}
	switch op := h.random.IntN(10); op {
	case 0, 1:
		h.put(drafts(12, func(i int, d *Draft) {
			d.Name, d.OrderKey, d.Delay = h.name(), []string{"", "k", "l"}[i%3], time.Duration(op*h.random.IntN(2))*time.Hour
		}), nil)
		h.fill(1 << blockBits)
	case 2:
		born := h.put(drafts(1, func(_ int, d *Draft) { d.Name = h.name() }), &h.lease)
		h.NoteBorn(born, h.lease.For)
		h.held = append(h.held, born[0].ID.Seq)
	case 3, 4:
		var rows []*Row
		rows, err = h.Claim(ctx, h.lease, h.name(), Cursor{}, 6)
		for _, row := range rows {
			h.held = append(h.held, row.ID.Seq)
		}
	case 5:
		_, err = h.GiveBack(ctx, Held{h.some(), tokens}, nil)
	case 6:
		var retries []Retry
		for i, id := range h.some() {
			r := Retry{ID: id, Token: h.lease.Token, Delay: time.Hour}
			if i%3 > 0 {
				r.Error, r.History, r.Dead = fmt.Sprint("failed ", id%2, "\n", i), []byte("[]"), i%3 == 2
			}
			retries = append(retries, r)
		}
		_, err = h.GiveBack(ctx, Held{}, retries)
	case 7:
		err = h.Revive(ctx, Filter{Name: h.name(), OrderKey: []string{"k", "l"}[h.random.IntN(2)]})
	case 8:
		ids := h.some()
		if _, err = h.GiveBack(ctx, Held{ids, tokens}, nil); err == nil {
			_, err = h.Unpark(ctx, ids)
		}
	case 9:
		h.ahead += 25 * time.Minute
		h.held, err = h.Renew(ctx, nil, Held{h.some(), tokens}, h.lease.For)
	}
	return errors.Join(err, h.WriteNotes(ctx))
}

// check compares pages and tallies with a plain read of every row, and adds the states it met to seen.
func (h *history) check(seen map[listener.State]bool) {
	ctx, operator := h.t.Context(), New(h.db, h.dialect, h.config)
	all, err := h.listAmong(ctx, Filter{OmitPayload: true}, nil, math.MaxInt32)
	require.NoError(h.t, err)
	want, got := map[Tally]int64{}, map[Tally]int64{}
	for _, l := range all {
		want[Tally{Queue: l.Queue, Name: l.Name, State: l.State}]++
		seen[l.State] = true
	}
	tallies, err := operator.Tallies(ctx, Queues{"filler": "bulk"})
	require.NoError(h.t, err)
	for _, t := range tallies {
		got[Tally{Queue: t.Queue, Name: t.Name, State: t.State}] += t.Count
	}
	assert.Equal(h.t, want, got)

	for _, state := range append(states(), "") {
		for _, f := range []Filter{{Name: h.name()}, {Queue: "q"}, {Queue: "q", Known: Queues{"filler": "bulk", "a": "q"}}, {OrderKey: "k"}, {Queue: "q", Error: "failed 1"}} {
			f.State = state
			want := slices.DeleteFunc(slices.Clone(all), func(l Listed) bool {
				return state != "" && l.State != state || !strings.HasPrefix(l.LastError, f.Error) ||
					l.Name != f.Name && l.Queue != f.Queue && (f.OrderKey == "" || l.OrderKey != f.OrderKey)
			})
			if f.ByTime() {
				slices.SortStableFunc(want, func(a, b Listed) int { return cmp.Compare(dueOrLast(f, a), dueOrLast(f, b)) })
			}
			assert.Equal(h.t, idsOf(want), idsOf(h.pages(operator, f, 1+h.random.IntN(len(want)+1))), "%+v", f)
		}
	}
}

func dueOrLast(f Filter, l Listed) int64 {
	if l.State == listener.Dead && f.State == "" {
		return math.MaxInt64
	}
	return l.RunAt
}

func idsOf(entries []Listed) (ids []ID) {
	for _, l := range entries {
		ids = append(ids, l.ID)
	}
	return ids
}

// pages lists all that f selects, a page at a time.
func (s *suite) pages(from *Store, f Filter, size int) (all []Listed) {
	for {
		page, err := from.List(s.t.Context(), f, size)
		require.NoError(s.t, err)
		if all = append(all, page...); len(page) < size {
			return all
		}
		f.After = f.placeOf(page[size-1])
	}
}

func TestPagesAndTalliesAgreeWithTheRowsAfterAnyHistory(t *testing.T) {
	conform(t, func(t *testing.T, s *suite) {
		h := history{suite: s, random: rand.New(rand.NewPCG(1, 2)), lease: terms()}
		h.lease.For = time.Hour
		seen := map[listener.State]bool{}
		for range 4 {
			for range 30 {
				require.NoError(t, h.step())
			}
			// A gap in the ids takes everything out of the tail.
			h.fill(1)
			s.exec(fmt.Sprintf("INSERT INTO box (id, nonce, created_at, run_at, name, queue, payload) "+
				"SELECT max(id) + %d, 1, 0, 0, 'filler', 'bulk', 'x' FROM box", 2*tailBlocks<<blockBits))
			h.check(seen)
			s.exec("DELETE FROM box WHERE nonce = 1")
		}
		assert.Len(t, seen, len(states()))
	})
}

func TestPagesMergeNamesOfAnySizeAndBreakTiesByID(t *testing.T) {
	conform(t, func(t *testing.T, s *suite) {
		random, start := rand.New(rand.NewPCG(3, 4)), s.HostClock()+time.Hour.Microseconds()
		list := s.put(drafts(1500, func(_ int, d *Draft) {
			name := min(random.IntN(70), random.IntN(70))
			if random.IntN(2) == 0 {
				name = 0
			}
			d.Name, d.NotBefore = fmt.Sprint(name), start+int64(name%3+random.IntN(3))
		}), nil)
		slices.SortStableFunc(list, func(a, b *Draft) int { return cmp.Compare(a.NotBefore, b.NotBefore) })
		var want []ID
		for _, d := range list {
			want = append(want, d.ID)
		}
		for _, f := range []Filter{{State: listener.Delayed}, {State: listener.Due}, {Queue: "q"}} {
			assert.Equal(t, want, idsOf(s.pages(s.Store, f, 140)), "%+v", f)
			s.ahead = 2 * time.Hour
			f.After = Cursor{list[999].NotBefore, list[999].ID.Seq}
			if f.State != listener.Delayed {
				n, err := s.Count(t.Context(), f)
				require.NoError(t, err)
				assert.EqualValues(t, 500, n)
			}
		}
	})
}

func TestRareMatchesAreAllFoundThoughTheSearchTurnsToTheTable(t *testing.T) {
	conform(t, func(t *testing.T, s *suite) {
		start := s.HostClock() + time.Hour.Microseconds()
		list := s.put(drafts(9000, func(i int, d *Draft) { d.OrderKey, d.NotBefore = "k", start-int64(i) }), nil)
		var want []ID
		for _, i := range []int{0, 1, 4000, 4001, 4002, 8999} {
			s.exec(fmt.Sprint("UPDATE box SET last_error = 'rare' WHERE id = ", list[i].ID.Seq))
			want = append(want, list[i].ID)
		}
		assert.Equal(t, want, idsOf(s.pages(s.Store, Filter{OrderKey: "k", Error: "rare"}, 4)))
		slices.Reverse(want)
		assert.Equal(t, want, idsOf(s.pages(s.Store, Filter{Name: "a", Error: "rare"}, 4)))
	})
}

func TestAnEntryThatFailsWhileItIsListedHidesNoOthers(t *testing.T) {
	conform(t, func(t *testing.T, s *suite) {
		var statements int
		var fail func()
		config := s.config
		// The clock is read before each statement, which lets the test act between two.
		config.ClockOffset = func() time.Duration {
			if statements--; statements == 0 {
				fail()
			}
			return 0
		}
		operator := New(s.db, s.dialect, config)
		for before := 1; statements <= 0; before++ {
			name, lease := fmt.Sprint(before), terms()
			list := s.put(drafts(5, func(_ int, d *Draft) { d.Name = name }), &lease)
			statements, fail = before, func() {
				_, err := s.GiveBack(t.Context(), Held{}, []Retry{{ID: list[2].ID.Seq, Token: lease.Token, Delay: time.Hour}})
				require.NoError(t, err)
			}
			listed := idsOf(s.pages(operator, Filter{Name: name}, 3))
			for _, d := range list {
				assert.Contains(t, listed, d.ID, "it failed before statement %d", before)
			}
		}
	})
}

func TestOneNoteServesManyClaimsAndIsRemovedOnceItHasExpired(t *testing.T) {
	conform(t, func(t *testing.T, s *suite) {
		notes := func() int {
			require.NoError(t, s.WriteNotes(t.Context()))
			rows, err := s.notices(t.Context(), kindBlock)
			require.NoError(t, err)
			return len(rows[kindBlock])
		}
		s.put(drafts(1000, nil), nil)
		lease := terms()
		for range 10 {
			_, err := s.Claim(t.Context(), lease, "a", Cursor{}, 100)
			require.NoError(t, err)
			assert.Equal(t, 1, notes())
		}
		s.ahead = 2 * lease.For
		_, err := s.Renew(t.Context(), nil, Held{[]int64{1}, []int64{lease.Token}}, lease.For)
		require.NoError(t, err)
		cancelled, cancel := context.WithCancel(t.Context())
		cancel()
		require.Error(t, s.WriteNotes(cancelled))
		s.ahead += noteSlack
		assert.Equal(t, 1, notes(), "the renewal's is written at the next try, and the old one is gone")
		blocks, err := New(s.db, s.dialect, s.config).heldBlocks(t.Context(), 1, 1<<30)
		require.NoError(t, err)
		assert.Zero(t, blocks[0])
	})
}

func TestTheEntriesOfAnUnknownTaskStayInTheQueuesTheyWereStoredIn(t *testing.T) {
	const many = 2000
	conform(t, func(t *testing.T, s *suite) {
		s.put(drafts(many+10, func(i int, d *Draft) {
			d.Queue = []string{"old", "new", "new", "new", "old"}[min(max(i-many, 0), 4)]
		}), nil)
		s.exec("INSERT INTO box (id, nonce, created_at, run_at, name, queue, payload) VALUES (1000000, 1, 0, 0, 'b', 'other', 'x')")
		for _, c := range []struct {
			known Queues
			want  map[string]int64
		}{
			{nil, map[string]int64{"old": many + 7, "new": 3, "other": 1}},
			{Queues{"a": "new"}, map[string]int64{"new": many + 10, "other": 1}},
		} {
			tallies, err := s.Tallies(t.Context(), c.known)
			require.NoError(t, err)
			got := map[string]int64{}
			for _, tally := range tallies {
				got[tally.Queue] += tally.Count
			}
			assert.Equal(t, c.want, got)
			for _, queue := range []string{"old", "new"} {
				page, err := s.List(t.Context(), Filter{Queue: queue, Known: c.known}, 2*many)
				require.NoError(t, err)
				assert.Len(t, page, int(c.want[queue]), queue)
			}
		}
	})
}

func TestAGroupOfAnUnknownTaskIsInTheQueueOfTheEntriesAskedFor(t *testing.T) {
	conform(t, func(t *testing.T, s *suite) {
		list := s.put(drafts(2, func(i int, d *Draft) { d.Queue = fmt.Sprint("q", i) }), nil)
		s.exec(fmt.Sprintf("UPDATE box SET state = %d, shelf = %d, last_error = 'x'", DeadState("x"), ShelfDead))
		for _, d := range list {
			for _, f := range []Filter{{State: listener.Dead, IDs: []ID{d.ID}}, {State: listener.Dead, Queue: d.Queue}} {
				groups, err := s.Groups(t.Context(), f, 5)
				require.NoError(t, err)
				require.Len(t, groups, 1)
				assert.Equal(t, d.Queue, groups[0].Queue)
			}
		}
	})
}

func TestATableMayBeNamedLikeAPartOfAQuery(t *testing.T) {
	conform(t, func(t *testing.T, s *suite) {
		s.Store = New(s.db, s.dialect, Config{Table: query.Table{Name: "seen0"}})
		require.NoError(t, s.Prepare(t.Context(), Create))
		s.put(drafts(1, nil), nil)
		assert.Len(t, s.pages(s.Store, Filter{State: listener.Due}, 2), 1)
	})
}

func TestAPageIsFoundAmongThousandsOfNames(t *testing.T) {
	conform(t, func(t *testing.T, s *suite) {
		s.put(drafts(15_000, func(i int, d *Draft) { d.Name = fmt.Sprint(i) }), nil)
		last := s.put(drafts(1, func(_ int, d *Draft) { d.Queue = "rare" }), nil)[0]
		page, err := s.List(t.Context(), Filter{Queue: "rare"}, 2)
		require.NoError(t, err)
		require.Len(t, page, 1)
		assert.Equal(t, last.ID, page[0].ID)
	})
}

func (s *suite) exec(statement string) {
	_, err := s.db.ExecContext(s.t.Context(), statement)
	require.NoError(s.t, err)
}
