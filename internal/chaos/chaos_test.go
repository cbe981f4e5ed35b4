package chaos

import (
	"flag"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/jetoutbox/outbox/internal/fixture"
	"github.com/jetoutbox/outbox/internal/testdb"
	"github.com/jetoutbox/outbox/internal/testproc"
)

var (
	long      = flag.Bool("chaos.long", false, "judge growth, and try the checker on broken builds")
	databases = flag.String("chaos.db", "sqlite,postgres,mysql,mariadb", "the databases, with commas between")
	entries   = flag.Int("chaos.entries", 4000, "the least number of entries to commit on each database")
	faults    = flag.Int("chaos.faults", 12, "the number of faults on each database")
	seed      = flag.Uint64("chaos.seed", 1, "the seed of the faults and the workload")
	only      = flag.String("chaos.only", "", "the one kind of fault to inject, one at a time; default: all, overlapping")
)

const (
	// maxBacklog is how far producers may get ahead of the workers.
	maxBacklog = 20_000
	// faultGap is the time between faults when nothing slows the producers.
	faultGap = 300 * time.Millisecond
)

func TestMain(m *testing.M) { testproc.Main(m, testproc.Roles{"app": runApp}) }

func TestPromisesHoldUnderFaults(t *testing.T) {
	require.Positive(t, *entries, "-chaos.entries")
	require.Positive(t, *faults, "-chaos.faults")
	for target := range strings.SplitSeq(*databases, ",") {
		t.Run(target, func(t *testing.T) {
			testdb.SkipUnlessSelected(t, target)
			t.Parallel()
			trial(t, target)
		})
	}
}

func trial(t *testing.T, target string) {
	weights := faultWeights(target)
	kinds := slices.Sorted(maps.Keys(weights))
	if *only != "" {
		require.Contains(t, kinds, *only, "-chaos.only")
		kinds = []string{*only}
	}
	plan := schedule(*seed, *faults, kinds, weights)
	pace := faultGap * time.Duration(*faults*producers*writersPerProcess*outerCalls) / time.Duration(*entries)
	c := newCluster(t, target, *seed, max(pace, time.Millisecond))
	o, h, began := newObserver(t, c.database), newHistory(), time.Now()

	stopWatching := o.watch()
	for _, n := range c.nodes {
		c.start(n)
	}
	injected := c.torment(h, plan)
	stopWatching()
	c.set(switchDone, true)
	for _, n := range c.nodes {
		n.process.Await("produced")
	}
	o.awaitEnd()
	for _, n := range c.nodes {
		assert.Zero(t, n.process.Terminate(), "the exit code of process %d", n.role.Process)
	}

	require.NoError(t, h.follow(c.journal.file))
	e := o.gather(h)
	found := check(e)
	summary := fmt.Sprintf("%s: seed %d, %d entries, %d faults %s, %d violations, %d repeated runs, %d dead letters retried, "+
		"%d rollbacks, %d unknown commits, %d duplicates refused, %.0f s",
		target, *seed, len(e.committed), len(plan), strings.TrimPrefix(fmt.Sprint(injected), "map"), found.count(), h.repeats, len(o.dead),
		h.outcomes[recordRollback], h.outcomes[recordUnknown], h.duplicates, time.Since(began).Seconds())
	if *long {
		summary += "; " + o.judgeGrowth(h)
	}
	fmt.Println(summary)
	if len(found) > 0 {
		t.Error(found)
	}
	for _, letter := range o.dead {
		t.Log("retried a dead letter:", letter)
		assert.Contains(t, letter, "the process ended", "only repeated kills may make a dead letter")
	}
	assert.Positive(t, h.outcomes[recordRollback], "the run had no rollback to check")
	assert.Positive(t, h.duplicates, "the run had no repeated unique key to check")
}

// torment spreads the faults evenly over the entries, and returns once all have
// been committed and healed. It counts the faults by kind.
func (c *cluster) torment(h *history, plan []fault) map[string]int {
	injected, active, total := map[string]int{}, map[string]func() bool{}, len(plan)
	progress, progressAt, holding := 0, time.Now(), false
	for len(plan)+len(active) > 0 || h.confirmed < *entries {
		time.Sleep(20 * time.Millisecond)
		require.NoError(c.t, h.follow(c.journal.file))
		maps.DeleteFunc(active, func(_ string, heal func() bool) bool { return heal() })
		due := *entries * (total - len(plan) + 1) / (total + 1)
		if len(plan) > 0 && h.confirmed >= due && active[plan[0].victim()] == nil && (*only == "" || len(active) == 0) {
			active[plan[0].victim()] = c.inject(plan[0])
			injected[plan[0].kind]++
			plan, progressAt = plan[1:], time.Now()
		}
		if hold := h.confirmed-len(h.ran) > maxBacklog; hold != holding {
			holding = hold
			c.set(switchHold, hold)
		}
		for _, n := range c.nodes {
			c.requireAlive(n)
		}
		if now := min(h.confirmed, due); now > progress {
			progress, progressAt = now, time.Now()
		}
		if time.Since(progressAt) > 2*fixture.Patience {
			c.t.Errorf("the run is stuck: %d entries confirmed, %d run, faults under way: %v", h.confirmed, len(h.ran), slices.Collect(maps.Keys(active)))
			break
		}
	}
	return injected
}
