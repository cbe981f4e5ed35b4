package chaos

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTheCheckerTellsDoctoredEvidenceFromSound(t *testing.T) {
	const (
		inTurn      = "ask 1,commit 1 3 0,ask 2,commit 2 2 0,"
		overlapping = "ask 1,ask 2,commit 1 3 0,commit 2 2 0,"
		sound       = inTurn + "run 7 100 101 102 200 201,"
	)
	calls := []call{{100, kindPlain, "k"}, {101, kindAside, "k"}, {102, kindPlain, "k"}, {200, kindWrite, "k"}, {201, kindChain, "k"}}
	for name, c := range map[string]struct {
		journal string
		effects []int64
		more    []call
		left    []string
		want    string
	}{
		"a clean run":                   {journal: sound},
		"a replayed tail":               {journal: inTurn + "run 7 100 101 102,run 8 101,run 9 101 102 200 201"},
		"one late call after a freeze":  {journal: inTurn + "run 8 100 101 102,thaw 7,run 7 100 101,run 8 200 201"},
		"overlapping commits, reversed": {journal: overlapping + "run 7 200 201 100 101 102"},
		"an unanswered commit, late":    {journal: "ask 1,unknown 1,ask 2,commit 2 2 0,run 7 200 201 100 101 102"},
		"a key of another channel":      {journal: "run 7 103," + sound, more: []call{{103, kindEvent, "k"}}},

		"a call that never ran":          {journal: inTurn + "run 7 100 101 200 201", want: lost},
		"a missing effect":               {journal: sound, effects: []int64{201, -201}, want: lost},
		"a missing follow-up":            {journal: sound, effects: []int64{200, 201}, want: lost},
		"a rolled-back call that ran":    {journal: sound + "run 7 300", want: phantom},
		"an effect of no call":           {journal: sound, effects: []int64{200, 201, -201, 300}, want: phantom},
		"a repeated effect":              {journal: sound, effects: []int64{200, 200, 201, -201}, want: twice},
		"effects swapped":                {journal: sound, effects: []int64{201, 200, -201}, want: disorder},
		"calls swapped":                  {journal: inTurn + "run 7 101 100 102 200 201", want: disorder},
		"transactions swapped":           {journal: inTurn + "run 7 200 201 100 101 102", want: disorder},
		"transactions mixed":             {journal: overlapping + "run 7 100 200 201 101 102", want: disorder},
		"a replay with a gap":            {journal: inTurn + "run 7 100 101 102,run 8 100 102 200 201", want: disorder},
		"a replay that stops short":      {journal: sound + "run 8 101", want: disorder},
		"a late call without a freeze":   {journal: inTurn + "run 8 100 101 102,run 7 100,run 8 200 201", want: disorder},
		"two late calls after a freeze":  {journal: inTurn + "run 8 100 101 102,thaw 7,run 7 100,run 7 101,run 8 200 201", want: disorder},
		"a confirmed commit that is not": {journal: sound + "ask 3,commit 3 1 0", want: misleading},
		"a rollback that committed":      {journal: sound + "rollback 2", want: misleading},
		"a row left":                     {journal: sound, left: []string{"entry 1"}, want: stuck},
		"a unique key accepted twice": {
			journal: sound + "run 7 103 202", effects: []int64{200, 201, -201, 103, 202},
			more: []call{{103, kindUnique, "u"}, {202, kindUnique, "u"}}, want: notUnique,
		},
	} {
		t.Run(name, func(t *testing.T) {
			e := evidence{history: newHistory(), committed: map[int64]call{}, effects: c.effects, left: c.left}
			require.NoError(t, e.follow(strings.NewReader(strings.ReplaceAll(strings.TrimSuffix(c.journal, ","), ",", ";\n")+";")))
			for _, call := range slices.Concat(calls, c.more) {
				e.committed[call.ID] = call
			}
			if e.effects == nil {
				e.effects = []int64{200, 201, -201}
			}
			found := check(e)
			assert.Equal(t, c.want, strings.Join(slices.Sorted(maps.Keys(found)), ", "), found.String())
		})
	}
}

func TestARecordThatWasCutShortIsIgnored(t *testing.T) {
	const text = "\nrun 7 100;\nrun 7 10\nrun 8 102;\nrun 8 103;"
	h := newHistory()
	require.NoError(t, h.follow(strings.NewReader(text[:len(text)-2])))
	assert.Equal(t, map[int64]bool{100: true, 102: true}, h.ran)
	require.NoError(t, h.follow(strings.NewReader(text)))
	assert.Equal(t, map[int64]bool{100: true, 102: true, 103: true}, h.ran)
	assert.Zero(t, h.repeats)
}

func TestSpikesAreFlatAndGrowthIsNot(t *testing.T) {
	assert.True(t, series{5, 9, 6, 40, 7, 6, 8, 90, 7}.flat(0))
	assert.False(t, series{1, 2, 3, 4, 5, 6, 7, 8, 9}.flat(1))
	assert.False(t, series{}.flat(100), "no samples prove nothing")
}
