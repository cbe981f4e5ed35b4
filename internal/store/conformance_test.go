package store

import (
	"bytes"
	"fmt"
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/jetoutbox/outbox/internal/query"
	"github.com/jetoutbox/outbox/internal/testdb"
	"github.com/jetoutbox/outbox/listener"
)

// suite is a store on one database, with a clock that the test moves.
type suite struct {
	*Store
	t     *testing.T
	name  string
	ahead time.Duration
}

// conform runs a test of the storage contract on every dialect.
func conform(t *testing.T, fn func(*testing.T, *suite)) {
	t.Parallel()
	testdb.Each(t, func(t *testing.T, d *testdb.Database) { fn(t, newSuite(t, d)) })
}

func newSuite(t *testing.T, d *testdb.Database) *suite {
	s := &suite{t: t, name: d.Name}
	s.Store = New(d.Open(t), d.Dialect, Config{Table: query.Table{Name: "box"}, ClockOffset: func() time.Duration { return s.ahead }})
	require.NoError(t, s.Prepare(t.Context(), Create))
	return s
}

func drafts(n int, change func(int, *Draft)) []*Draft {
	list := make([]*Draft, n)
	for i := range list {
		list[i] = &Draft{Queue: "q", Row: Row{Name: "a", Payload: []byte(fmt.Sprint(i))}}
		if change != nil {
			change(i, list[i])
		}
	}
	return list
}

func (s *suite) put(list []*Draft, lease *Lease) []*Draft {
	require.NoError(s.t, s.write(s.t.Context(), nil, s.Insert(list, lease)...))
	return list
}

func terms() Lease {
	return Lease{Token: NewToken(), For: time.Minute, ExpiredBefore: math.MaxInt64}
}

func (s *suite) claimAll(name string) (rows []*Row, held Held) {
	lease := terms()
	rows, err := s.Claim(s.t.Context(), lease, name, Cursor{}, s.MaxRows())
	require.NoError(s.t, err)
	for _, row := range rows {
		held.Add(row.ID.Seq, lease.Token)
	}
	return rows, held
}

func (s *suite) count(state listener.State) int {
	n, err := s.Count(s.t.Context(), Filter{State: state})
	require.NoError(s.t, err)
	return int(n)
}

func TestInsertReportsEachRowsOwnID(t *testing.T) {
	conform(t, func(t *testing.T, s *suite) {
		lease := terms()
		list := append(s.put(drafts(2100, func(i int, d *Draft) { d.Name = fmt.Sprint("n", i%3) }), &lease), s.put(drafts(1, nil), nil)...)
		stored, err := s.List(t.Context(), Filter{}, 3000)
		require.NoError(t, err)
		require.Len(t, stored, len(list))
		for i, row := range stored {
			require.Equal(t, []any{list[i].ID, list[i].Name}, []any{row.ID, row.Name})
		}
		assert.Equal(t, 2100, s.count(listener.Running))
	})
}

func TestIDsAreRightWhenTheServerCountsInSteps(t *testing.T) {
	t.Parallel()
	d := testdb.New(t, testdb.MySQL, "interpolateParams=true")
	d.DSN += "&auto_increment_increment=7"
	s, lease := newSuite(t, d), terms()
	list := append(s.put(drafts(3, nil), &lease), s.put(drafts(3, nil), nil)...)
	stored, err := s.List(t.Context(), Filter{}, 10)
	require.NoError(t, err)
	for i, row := range stored {
		assert.Equal(t, list[i].ID, row.ID)
	}

	for _, n := range []int{2, recallRows} {
		s.idStep.Store(1) // the step changes under a running process
		missed, err := s.Complete(t.Context(), Held{[]int64{s.put(drafts(n, nil), &lease)[0].ID.Seq}, []int64{lease.Token}}, true)
		require.NoError(t, err)
		assert.Len(t, missed, 1, "no guessed id passes the fence")
		assert.EqualValues(t, 7, s.idStep.Load())
	}
}

func TestClaimTakesOnlyWhatIsDueFreeAndNamed(t *testing.T) {
	conform(t, func(t *testing.T, s *suite) {
		large := bytes.Repeat([]byte{0, 0xff, '\''}, MaxInlinePayload)
		list := s.put(drafts(6, func(i int, d *Draft) {
			switch i {
			case 0:
				d.Name = "A"
			case 1:
				d.Delay = time.Hour
			case 2:
				d.Payload = large
			case 3:
				d.Payload = []byte{}
			}
		}), nil)
		first, err := s.Claim(t.Context(), terms(), "a", Cursor{}, 2)
		require.NoError(t, err)
		require.Len(t, first, 2)
		assert.Nil(t, first[0].Payload)
		assert.EqualValues(t, len(large), first[0].Size)
		assert.Equal(t, []byte{}, first[1].Payload)
		loaded, err := s.Load(t.Context(), []int64{list[2].ID.Seq, 999})
		require.NoError(t, err)
		assert.Equal(t, map[int64][]byte{list[2].ID.Seq: large}, loaded)

		rest, err := s.Claim(t.Context(), terms(), "a", Cursor{first[1].RunAt, list[4].ID.Seq}, 10)
		require.NoError(t, err)
		require.Len(t, rest, 1)
		assert.Equal(t, list[5].ID, rest[0].ID)

		survey, err := s.Probe(t.Context(), []string{"a", "A", "b"}, 0, true)
		require.NoError(t, err)
		assert.Len(t, survey.Next, 2)
		assert.InDelta(t, time.Now().UnixMicro(), survey.Now, 60e6)
	})
}

func TestLostLeaseIsFencedAndCounted(t *testing.T) {
	conform(t, func(t *testing.T, s *suite) {
		ctx := t.Context()
		s.put(drafts(2, nil), nil)
		_, old := s.claimAll("a")
		s.ahead = 2 * time.Minute
		renewed, err := s.Renew(ctx, nil, Held{old.IDs[:1], old.Tokens}, time.Minute)
		require.NoError(t, err)
		assert.Equal(t, old.IDs[:1], renewed, "the token fences, not the time")

		protected := terms()
		protected.ExpiredBefore = 1
		none, err := s.Claim(ctx, protected, "a", Cursor{}, 10)
		require.NoError(t, err)
		assert.Empty(t, none)
		rows, current := s.claimAll("a")
		require.Len(t, rows, 1)
		assert.Equal(t, []int64{1, 0}, []int64{rows[0].Losses, rows[0].Attempts})

		lost := Held{current.IDs, old.Tokens}
		renewed, err = s.Renew(ctx, nil, lost, time.Hour)
		require.NoError(t, err)
		freed, err := s.GiveBack(ctx, lost, []Retry{{ID: lost.IDs[0], Token: lost.Tokens[0], Dead: true}})
		require.NoError(t, err)
		assert.Empty(t, append(renewed, freed...))
		marked, err := s.MarkStart(ctx, lost.IDs[0], lost.Tokens[0])
		require.NoError(t, err)
		assert.False(t, marked)
		_, err = s.Complete(ctx, old, false)
		assert.ErrorContains(t, err, "lease lost")
		missed, err := s.Complete(ctx, old, true)
		assert.True(t, err != nil || len(missed) == 1)
		assert.Equal(t, 2, s.count(listener.Running), "all or none")

		owned, err := s.Owned(ctx, nil, old)
		require.NoError(t, err)
		missed, err = s.Complete(ctx, Held{owned, old.Tokens}, true)
		require.NoError(t, err)
		assert.Empty(t, missed)
		assert.Equal(t, 1, s.count(""))
	})
}

func TestClaimsNeverShareARow(t *testing.T) {
	conform(t, func(t *testing.T, s *suite) {
		s.put(drafts(400, nil), nil)
		got := make(chan []*Row, 8)
		for range cap(got) {
			go func() {
				rows, err := s.Claim(t.Context(), terms(), "a", Cursor{}, 50)
				assert.NoError(t, err)
				got <- rows
			}()
		}
		seen := map[ID]int{}
		for range cap(got) {
			for _, row := range <-got {
				seen[row.ID]++
				require.Equal(t, 1, seen[row.ID])
			}
		}
		assert.Equal(t, len(seen), s.count(listener.Running))
		assert.NotEmpty(t, seen)
	})
}

func TestParkedEntriesAreFoundByKeyAndNotByClaims(t *testing.T) {
	conform(t, func(t *testing.T, s *suite) {
		ctx := t.Context()
		list := s.put(drafts(6, func(i int, d *Draft) { d.OrderKey = []string{"k", "K"}[i%2] }), nil)
		k, upper := list[0].OrderHash(), list[1].OrderHash()
		_, held := s.claimAll("a")
		_, err := s.GiveBack(ctx, held, nil)
		require.NoError(t, err)
		rows, _ := s.claimAll("a")
		assert.Empty(t, rows)
		keys, more, err := s.ParkedKeys(ctx, 0)
		require.NoError(t, err)
		assert.Equal(t, []any{[]int64{min(k, upper), max(k, upper)}, false}, []any{keys, more})

		for _, limit := range []int{1, 5} {
			places, err := s.Fronts(ctx, []Front{{Key: k, Limit: limit}, {Key: upper, After: list[1].ID.Seq, Limit: limit}, {Key: 5, Limit: limit}, {Key: 6, Limit: 1}})
			require.NoError(t, err)
			require.Len(t, places, 2)
			assert.Len(t, places[k], min(limit, 3))
			assert.Len(t, places[upper], min(limit, 2))
			assert.Equal(t, []any{list[3].ID.Seq, true, true, true}, []any{places[upper][0].ID, places[upper][0].Free, places[upper][0].Due, places[upper][0].Parked})
		}

		require.NoError(t, s.Reopen(ctx, []int64{k}))
		rows, _ = s.claimAll("a")
		require.Len(t, rows, 1)
		assert.Equal(t, list[0].ID, rows[0].ID)
		rows, err = s.ClaimIDs(ctx, terms(), []int64{list[0].ID.Seq, list[2].ID.Seq})
		require.NoError(t, err)
		require.Len(t, rows, 1)
		assert.Equal(t, list[2].ID, rows[0].ID)
	})
}

// These values are in users' tables.
func TestHashesNeverChange(t *testing.T) {
	assert.EqualValues(t, 0x8254c329a92850f6>>1, (&Row{Name: "task", OrderKey: "k"}).OrderHash()) // SHA-256 of "k"
	assert.Equal(t, hash("@c\x00k"), (&Row{Name: "@c", OrderKey: "k"}).OrderHash())
	assert.Equal(t, hash("task\x00k"), (&Row{Name: "task", UniqueKey: "k"}).UniqueHash())
}

func TestFrontsOfShortAndLongKeysTogether(t *testing.T) {
	conform(t, func(t *testing.T, s *suite) {
		want, fronts := map[int64][]int64{}, []Front(nil)
		for k := range 12 {
			list := s.put(drafts(1+k%3*k%7*9, func(_ int, d *Draft) { d.OrderKey = fmt.Sprint(k) }), nil)
			f := Front{Key: list[0].OrderHash(), After: list[0].ID.Seq - int64(k%2), Limit: 3}
			for _, d := range list {
				if d.ID.Seq > f.After && len(want[f.Key]) < f.Limit {
					want[f.Key] = append(want[f.Key], d.ID.Seq)
				}
			}
			fronts = append(fronts, f)
		}
		places, err := s.Fronts(t.Context(), fronts)
		require.NoError(t, err)
		got := map[int64][]int64{}
		for key, list := range places {
			for _, p := range list {
				got[key] = append(got[key], p.ID)
			}
		}
		assert.Equal(t, want, got)
	})
}
