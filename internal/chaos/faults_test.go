package chaos

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/jetoutbox/outbox/internal/testdb"
)

// The faults.
const (
	faultKill              = "kill"
	faultFreeze            = "freeze"
	faultCut               = "cut"
	faultStall             = "stall"
	faultCutBeforeCommit   = "cut-before-commit"
	faultCutAfterCommit    = "cut-after-commit"
	faultStallBeforeCommit = "stall-before-commit"
	faultStallAfterCommit  = "stall-after-commit"
	faultDatabase          = "database"
	faultRedis             = "redis"
	faultSink              = "sink"
)

// faultWeights is how often each fault that applies to a target comes, relative to the others.
func faultWeights(target string) map[string]int {
	weights := map[string]int{faultKill: 8, faultFreeze: 5, faultSink: 2}
	if target != testdb.Postgres { // it carries its own wake-ups
		weights[faultRedis] = 2
	}
	if target != testdb.SQLite {
		weights[faultCut], weights[faultStall], weights[faultDatabase] = 4, 4, 1
		weights[faultCutBeforeCommit], weights[faultCutAfterCommit] = 4, 6
		weights[faultStallBeforeCommit], weights[faultStallAfterCommit] = 3, 3
	}
	return weights
}

type fault struct {
	kind string
	// node is the victim, of a fault that has one.
	node int
	// length is past the lease, for a fault that lasts.
	length time.Duration
}

// schedule returns n faults. Each kind comes once before any comes twice.
func schedule(seed uint64, n int, kinds []string, weights map[string]int) []fault {
	random := rand.New(rand.NewPCG(seed, 0))
	deck := slices.Clone(kinds)
	var faults []fault
	for {
		random.Shuffle(len(deck), func(i, j int) { deck[i], deck[j] = deck[j], deck[i] })
		for _, kind := range deck {
			if len(faults) == n {
				return faults
			}
			f := fault{kind, random.IntN(nodeCount), lease*5/4 + time.Duration(random.Int64N(int64(lease)))}
			if kind == faultKill {
				f.node, f.length = random.IntN(survivor), f.length/8
			}
			faults = append(faults, f)
		}
		deck = deck[:0]
		for _, kind := range kinds {
			deck = append(deck, slices.Repeat([]string{kind}, weights[kind])...)
		}
	}
}

// victim names what a fault occupies. Faults with different victims overlap.
func (f fault) victim() string {
	switch f.kind {
	case faultKill, faultFreeze:
		return fmt.Sprint("process ", f.node)
	case faultCut, faultStall:
		return fmt.Sprint("network ", f.node)
	case faultCutBeforeCommit, faultCutAfterCommit, faultStallBeforeCommit, faultStallAfterCommit:
		return fmt.Sprint("commit ", f.node)
	}
	return f.kind
}

// inject begins a fault. heal ends it if its time has come, and reports whether it did.
func (c *cluster) inject(f fault) (heal func() bool) {
	n, until := c.nodes[f.node], time.Now().Add(f.length)
	later := func(undo func()) func() bool {
		return func() bool {
			due := time.Now().After(until)
			if due {
				undo()
			}
			return due
		}
	}
	switch f.kind {
	case faultKill:
		c.requireAlive(n)
		n.process.Kill()
		n.process = nil
		return later(func() { c.start(n) })
	case faultFreeze:
		n.process.Stop()
		return later(func() {
			c.journal.add(recordThaw, n.role.Process)
			n.process.Continue()
		})
	case faultCut:
		n.proxy.Refuse()
		n.proxy.CutAll()
		return later(n.proxy.Resume)
	case faultStall:
		n.proxy.Stall()
		return later(n.proxy.Resume)
	case faultCutBeforeCommit:
		return closed(n.proxy.CutBefore(c.commitText()))
	case faultCutAfterCommit:
		return closed(n.proxy.CutAfter(c.commitText()))
	case faultStallBeforeCommit:
		return closed(n.proxy.StallBefore(c.commitText(), f.length))
	case faultStallAfterCommit:
		return closed(n.proxy.StallAfter(c.commitText(), f.length))
	case faultDatabase:
		require.NoError(c.t, c.server.Restart(c.t.Context()))
		return func() bool { return true }
	case faultRedis:
		c.redis.Refuse()
		c.redis.CutAll()
		return later(c.redis.Resume)
	default:
		c.set(switchSinkDown, true)
		return later(func() { c.set(switchSinkDown, false) })
	}
}

// commitText is what a client sends only when it commits.
func (c *cluster) commitText() string {
	if c.database.Name == testdb.Postgres {
		return marker // COMMIT is prepared, and travels with the outbox's INSERT
	}
	return "\x03COMMIT" // a query that begins so, unlike one that names READ COMMITTED
}

func closed(c <-chan struct{}) func() bool {
	return func() bool {
		select {
		case <-c:
			return true
		default:
			return false
		}
	}
}
