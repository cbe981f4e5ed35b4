package main

import (
	"context"
	"encoding/xml"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/pprof/profile"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/jetoutbox/outbox/internal/testdb"
)

func TestMain(m *testing.M) {
	if os.Getenv(workerEnv) != "" {
		main()
		return
	}
	os.Exit(m.Run())
}

// workspace keeps a test's figures away from the manual.
type workspace string

func newWorkspace(t *testing.T) workspace {
	w := workspace(t.TempDir())
	require.NoError(t, os.WriteFile(w.path("performance.md"), []byte("above\n"+beginMarker+"old\n"+endMarker+"below\n"), 0o644))
	return w
}

func (w workspace) path(name string) string { return filepath.Join(string(w), name) }

func (w workspace) read(t *testing.T, name string) string {
	data, err := os.ReadFile(w.path(name))
	require.NoError(t, err)
	return string(data)
}

func (w workspace) bench(t *testing.T, args ...string) *results {
	var out strings.Builder
	args = append([]string{"-scale", "0.0005", "-runs", "1", "-results", w.path("results.json"), "-docs", string(w)}, args...)
	err := run(t.Context(), args, &out)
	require.NoError(t, err, out.String())
	r, err := loadResults(w.path("results.json"))
	require.NoError(t, err)
	return r
}

func TestEveryCaseRunsOnEverySystem(t *testing.T) {
	for _, db := range databases() {
		t.Run(db.name, func(t *testing.T) {
			t.Parallel()
			testdb.SkipUnlessSelected(t, db.name)
			for _, server := range []string{db.name, "redis", "rabbitmq"} {
				if _, err := serverDSN(server); err != nil && server != sqlite {
					testdb.Missing(t, err.Error())
				}
			}
			w := newWorkspace(t)
			r := w.bench(t, "-db", db.name)
			page := w.read(t, "performance.md")
			for _, c := range cases() {
				for _, s := range c.contendersOn(db.name) {
					key := rowKey(db.name, c.name, s.name)
					require.Contains(t, r.Rows, key)
					assert.Len(t, r.Rows[key].Figures[c.compared()], 1, key)
					assert.Contains(t, page, "\n| "+c.name+" |")
				}
			}
			assert.NotContains(t, page, "not measured")
			assert.NotContains(t, page, "NaN")
			assert.Regexp(t, `(?s)^above\n.*\nbelow\n$`, page)
			chart := w.read(t, "performance.svg")
			assert.NoError(t, xml.Unmarshal([]byte(chart), new(struct{})))
			assert.Contains(t, chart, `class="ours"`)
		})
	}
}

func TestRerunReplacesOnlyItsRowsAndWritesProfiles(t *testing.T) {
	w := newWorkspace(t)
	first := w.bench(t, "-db", sqlite, "-case", "bulk|drain", "-system", ours)
	second := w.bench(t, "-db", sqlite, "-case", "bulk", "-system", ours, "-runs", "2",
		"-cpuprofile", w.path("cpu"), "-memprofile", w.path("mem"))
	assert.Len(t, second.Rows, 2)
	assert.Equal(t, first.Rows["sqlite drain ours"], second.Rows["sqlite drain ours"])
	assert.Len(t, second.Rows["sqlite bulk ours"].Figures[rate], 2)
	assert.Equal(t, second, w.bench(t, "-db", sqlite, "-case", "live", "-system", ours, "-save=false"))
	for _, name := range []string{"cpu", "mem"} {
		_, err := profile.ParseData([]byte(w.read(t, name)))
		assert.NoError(t, err)
	}
}

// dropping is a system that never stores the entry numbered 3.
type dropping struct{ system }

func (d dropping) commit(ctx context.Context, b batch) error {
	if b.first == 3 {
		return nil
	}
	return d.system.commit(ctx, b)
}

func TestLostEntryFailsTheRun(t *testing.T) {
	lossy := contender{open: func(ctx context.Context, t *trial) (system, error) {
		s, err := openOurs(ctx, t)
		return dropping{s}, err
	}}
	tr := &trial{benchCase: benchCase{workload: live}, db: databases()[2], contender: lossy, profiler: &profiler{}, n: 10}
	_, err := tr.run(t.Context())
	assert.ErrorContains(t, err, "1 of 10 entries never arrived")
}

func TestEntryOutOfOrderFailsTheRun(t *testing.T) {
	tr := &trial{tally: newTally(4)}
	tr.tally.latest = make([]atomic.Int64, 2)
	for _, seq := range []int{1, 2, 3, 0} {
		tr.tally.add(seq, time.Now())
	}
	_, err := tr.verify(time.Now(), 4)
	assert.ErrorContains(t, err, "1 entries arrived out of order")
}

func TestTargetsAreJudgedByMedians(t *testing.T) {
	figures := func(m metric, values ...float64) *row { return &row{Figures: map[metric][]float64{m: values}} }
	r := &results{Rows: map[string]*row{
		"postgres x ours": figures(rate, 1, 300, 310), "postgres x river": figures(rate, 100), "postgres x gue": figures(rate, 150),
		"postgres y ours": figures(p50, 1.2), "postgres y none": figures(p50, 1),
	}}
	assert.Equal(t, []string{
		"3.00× River, target 3×: met", "2.00× gue, target 3×: **missed**", "Watermill is not measured",
	}, r.verdicts(benchCase{name: "x", targets: []target{
		peer(postgres, 3, riverTuned), peer(postgres, 3, riverTuned, gueTuned), peer(postgres, 1, watermillSQL), peer(mysql, 1, gueTuned),
	}}, postgres))
	assert.Equal(t, []string{
		"1.20× No outbox, target at most 1.15×: **missed**", "at most 2 ms p50: met", "at most 150 MB resident: **missed**",
	}, r.verdicts(benchCase{name: "y", metric: p50, targets: []target{
		peer(postgres, 1.15, none), {limit: 2, metric: p50}, {limit: 150, metric: resident},
	}}, postgres))
}

func TestBadFlagsAreRefused(t *testing.T) {
	for _, args := range [][]string{{"-db", "oracle"}, {"-system", "x"}, {"-case", "("}, {"-case", "nothing"}, {"-scale", "0"}, {"live"}} {
		assert.Error(t, run(t.Context(), args, &strings.Builder{}), args)
	}
}
