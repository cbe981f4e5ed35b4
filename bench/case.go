package main

import (
	"cmp"
	"context"
	"database/sql"
	"slices"
	"time"

	"github.com/jetoutbox/outbox/jetoutbox"
)

// benchCase is one row of the results. To add one, list it in cases.go.
type benchCase struct {
	name, about string
	group       string
	workload    workload
	// metric is the figure that is compared. Default: rate.
	metric metric
	// dbs defaults to all, and peers to none: ours always runs.
	dbs, peers []string
	// size is the number of entries, at most if duration is set.
	size int
	// reduced has the smaller sizes of a default run, by "database/system",
	// "system" or "database". The first that is there applies.
	reduced map[string]int
	// once marks a case that is too long to repeat in a default run.
	once    bool
	targets []target

	perTx     int           // entries in a transaction
	payload   int           // bytes; default 200
	duration  time.Duration // of a case that runs for a time
	handlerTx bool          // handlers insert a row
	sleep     time.Duration // handlers take this long
	processes int           // workers are in this many other processes
	river     riverSetting

	// The rest is for ours alone.
	ours        func(context.Context, *trial) (system, error) // default: tasks or a channel
	mode        mode
	keys        int // ordering keys
	unique      bool
	channel     bool
	callDrain   bool // Drain instead of Run
	watchMemory bool
	pool        func(*trial) (*sql.DB, error)
	configure   func(*trial, *jetoutbox.Config) error
}

// target is a bound on our figure: a factor of another figure, or else a fixed limit.
type target struct {
	// db defaults to all.
	db     string
	factor float64
	// The other figure is the best of systems (default: ours) in ofCase (default: this one).
	systems []string
	ofCase  string
	// limit bounds metric.
	limit  float64
	metric metric
}

// peer is a target against other systems in the same case.
func peer(db string, factor float64, systems ...string) target {
	return target{db: db, factor: factor, systems: systems}
}

// own is a target against our figure in another case.
func own(factor float64, ofCase string) target { return target{factor: factor, ofCase: ofCase} }

func (c benchCase) compared() metric { return cmp.Or(c.metric, rate) }

// contendersOn lists the systems that run the case on db.
func (c benchCase) contendersOn(db string) []contender {
	return slices.DeleteFunc(contenders(), func(s contender) bool {
		return c.dbs != nil && !slices.Contains(c.dbs, db) ||
			!slices.Contains(s.dbs, db) || s.name != ours && !slices.Contains(c.peers, s.name)
	})
}

func (c benchCase) sizeFor(db, system string, o *options) int {
	size := c.size
	if !o.full {
		size = cmp.Or(c.reduced[db+"/"+system], c.reduced[system], c.reduced[db], size)
	}
	return max(int(float64(size)*o.scale), 20)
}

func (c benchCase) runsFor(system string, o *options) int {
	switch {
	case o.runs > 0:
		return o.runs
	case !o.full && (c.once || system == riverDefault):
		return 1
	}
	return 3
}

// metric is a kind of figure. Its value is the unit that is printed after it.
type metric string

const (
	rate        metric = "/s"
	p50         metric = "ms p50"
	p50FromCall metric = "ms p50 from the call of commit"
	p95         metric = "ms p95"
	resident    metric = "MB resident"
	statements  metric = "statements/s"
	lost        metric = "never delivered"
	repeated    metric = "repeated"

	firstPage    metric = "ms first page"
	deepPage     metric = "ms late page"
	deadPage     metric = "ms page of dead"
	groupPage    metric = "ms page of a rare error"
	duePage      metric = "ms page of due"
	delayedPage  metric = "ms page of delayed"
	bigPage      metric = "ms page of a large queue"
	runningPage  metric = "ms page of running"
	retryingPage metric = "ms page of retrying"
	bigNamePage  metric = "ms page of a large name"
	namePage     metric = "ms page of a rare name"
	queuePage    metric = "ms page of a rare queue"
	slowestPage  metric = "ms slowest page"
	coldPage     metric = "ms slowest page in the first round"
	statsCall    metric = "ms Stats"
	blindStats   metric = "ms Stats if no task was ever worked"
	blindPage    metric = "ms page of a rare queue if no task was ever worked"
	groupsCall   metric = "ms DeadLetters"
)

func (m metric) better(a, b float64) bool {
	if m == rate {
		return a >= b
	}
	return a <= b
}
