package main

import (
	"database/sql"
	"fmt"
	"math"
	"time"
)

// The groups of cases.
const (
	mainGroup      = "main"
	furtherGroup   = "further"
	interfaceGroup = "interfaces"
)

type sizes = map[string]int

func cases() (all []benchCase) {
	add := func(group string, list []benchCase) {
		for _, c := range list {
			c.group = group
			all = append(all, c)
		}
	}
	add(mainGroup, mainCases())
	add(furtherGroup, furtherCases())
	add(furtherGroup, orderedCases())
	add(furtherGroup, optionalCases())
	add(furtherGroup, largeCases())
	add(interfaceGroup, interfaceCases())
	return all
}

func mainCases() []benchCase {
	queues := []string{riverTuned, riverDefault, gueTuned, watermillSQL}
	everyone := append([]string{none, noneOpen}, queues...)
	return []benchCase{{
		name: "live", about: "16 producers: BEGIN, a business INSERT, one task, COMMIT; empty handlers work alongside",
		workload: live, peers: everyone, river: riverSetting{2000, 20 * time.Millisecond},
		size: 10_000, reduced: sizes{riverDefault: 1500, gueTuned: 5000, "mysql/watermill": 5000},
		targets: []target{
			peer(postgres, 2.3, riverTuned), peer(postgres, 1.25, watermillSQL),
			peer(mysql, 1.5, watermillSQL), peer(sqlite, 3, riverTuned),
		},
	}, {
		name: "fan-out", about: "live with 10 tasks a transaction; peers use their batch call",
		workload: live, perTx: 10, peers: queues, river: riverSetting{2000, 20 * time.Millisecond},
		size: 60_000, reduced: sizes{riverDefault: 1500, gueTuned: 10_000, "mysql/watermill": 15_000, "sqlite/river": 20_000},
		targets: []target{
			peer(postgres, 3.5, riverTuned), peer(postgres, 1.3, watermillSQL),
			peer(mysql, 3.5, watermillSQL), peer(sqlite, 12, riverTuned),
		},
	}, {
		name: "drain", about: "a stored backlog, empty handlers",
		workload: drain, peers: queues, river: riverSetting{2000, time.Millisecond},
		size: 200_000, reduced: sizes{riverDefault: 1500, gueTuned: 10_000, "mysql/watermill": 20_000},
		targets: []target{peer(postgres, 5, queues...), peer(mysql, 6.5, watermillSQL), peer(sqlite, 30, riverTuned)},
	}, {
		name: "drain-tx", about: "a backlog whose handlers each insert a row in the transaction that completes them (Watermill: one transaction a batch)",
		workload: drain, handlerTx: true, peers: queues, river: riverSetting{2000, time.Millisecond},
		size: 8000, reduced: sizes{riverDefault: 1500, mysql: 4000},
		targets: []target{peer(postgres, 3.5, riverTuned), peer(postgres, 1.8, gueTuned)},
	}, {
		name: "bulk", about: "storing a backlog, 2,000 a transaction",
		workload: bulk, peers: []string{riverTuned, gueTuned, watermillSQL}, river: riverSetting{2000, 20 * time.Millisecond},
		size: 200_000, reduced: sizes{mysql: 100_000, "sqlite/river": 100_000},
		targets: []target{peer(postgres, 2, riverTuned), peer(postgres, 1, watermillSQL)},
	}, {
		name: "latency", about: "from sending COMMIT to the handler's start, one transaction every 7 ms",
		workload: latency, metric: p50, peers: everyone, river: riverSetting{200, time.Millisecond},
		size:    300,
		targets: []target{peer(postgres, 1.15, none), peer(mysql, 1.15, none)},
	}}
}

func furtherCases() []benchCase {
	servers := []string{postgres, mysql}
	return []benchCase{{
		name: "channel-drain", about: "drain of a channel with a batch sink and no keys",
		workload: drain, channel: true, size: 200_000,
		targets: []target{
			{db: postgres, factor: 5, systems: []string{watermillSQL}, ofCase: "drain"},
			{db: mysql, factor: 6.5, systems: []string{watermillSQL}, ofCase: "drain"},
		},
	}, {
		name: "live-ordered", about: "live over 1,000 ordering keys",
		workload: live, keys: 1000, size: 10_000, targets: []target{own(0.7, "live")},
	}, {
		name: "live-unique", about: "live with a unique key on each task",
		workload: live, unique: true, size: 10_000, targets: []target{own(0.7, "live")},
	}, {
		name: "live-1ms", about: "live with 1 ms added to each round trip by a loopback proxy",
		workload: delayedLive, dbs: []string{postgres}, peers: []string{none}, size: 3000,
		targets: []target{peer(postgres, 1, none)},
	}, {
		name: "remote-latency", about: "latency to a worker in another process, woken by PostgreSQL",
		workload: latency, metric: p50, processes: 1, dbs: []string{postgres}, peers: []string{riverTuned},
		river: riverSetting{200, time.Millisecond}, size: 300,
		targets: []target{peer(postgres, 1, riverTuned)},
	}, {
		name: "processes-1", about: "drain by one worker process whose handlers sleep 50 ms",
		workload: drain, sleep: 50 * time.Millisecond, processes: 1, dbs: servers, size: 2560,
	}, {
		name: "processes-4", about: "the same by four processes",
		workload: drain, sleep: 50 * time.Millisecond, processes: 4, dbs: servers, size: 4 * 2560,
		targets: []target{own(3.6, "processes-1")},
	}, {
		name: "idle", about: "10 queues and 10 channels with nothing to do, for 6 seconds",
		workload: idle, metric: statements, duration: 6 * time.Second, size: 1000, once: true,
		targets: []target{{limit: 2, metric: statements}},
	}}
}

func orderedCases() (list []benchCase) {
	for _, kind := range []string{"tasks", "channel"} {
		for _, k := range []struct {
			name, about string
			keys        int
		}{{"1", "1 key", 1}, {"100", "100 keys", 100}, {"distinct", "every key distinct", math.MaxInt}} {
			list = append(list, benchCase{
				name: "ordered-" + kind + "-" + k.name, about: fmt.Sprintf("ordered drain (%s), %s", kind, k.about),
				workload: drain, keys: k.keys, channel: kind == "channel", dbs: []string{postgres, mysql},
				size: 200_000, reduced: sizes{postgres: 100_000, mysql: 40_000},
				targets: []target{{factor: 2, systems: []string{watermillSQL}, ofCase: "drain"}},
			})
		}
	}
	return list
}

func largeCases() []benchCase {
	const most = 300_000 // entries a second that a case which runs for a time has room for
	bounds := []target{own(0.85, "drain"), {limit: 150, metric: resident}}
	beside := func(name string, kind bystander) benchCase {
		return benchCase{
			name: "beside-" + name, about: "drain beside five times as many " + name + " rows: 1,000,000 at full size",
			workload: drainBeside(kind), watchMemory: true, once: true,
			size: 200_000, targets: bounds,
		}
	}
	operate := func(name, about string, shape adminShape) benchCase {
		return benchCase{
			name: name, about: about, workload: shape.admin, metric: statsCall, once: true, size: 1_000_000,
			targets: []target{{limit: 1000, metric: statsCall}, {limit: 1000, metric: groupsCall}, {limit: 100, metric: slowestPage}},
		}
	}
	return []benchCase{{
		name: "fan-out-sustained", about: "fan-out for 3 minutes",
		workload: live, perTx: 10, duration: 3 * time.Minute, once: true, dbs: []string{postgres, mysql},
		size: 180 * most,
	}, {
		name: "fan-out-snapshot", about: "the same while another connection holds an old snapshot",
		workload: liveBesideSnapshot, perTx: 10, duration: 3 * time.Minute, once: true, dbs: []string{postgres, mysql},
		size: 180 * most, targets: []target{own(0.9, "fan-out-sustained")},
	}, {
		name: "drain-2m", about: "drain of a very large backlog",
		workload: drain, watchMemory: true, once: true, size: 2_000_000, targets: bounds,
	}, beside("delayed", delayedRows), beside("dead", deadRows), beside("unknown", unknownRows),
		operate("admin", "Stats, and pages of 100 from List, on a table of 20 names: 30% delayed, then 20% dead, 15% behind blocked keys and the rest due. "+
			"50 entries each are running, retrying, dead of a rare error and in a rare queue", adminShape{names: 20, delayed: 30, dead: 20, parked: 15, rounds: 1}),
		operate("admin-mixed", "the same in 50 layers, so that each kind lies all over the table", adminShape{names: 20, delayed: 30, dead: 20, parked: 15, rounds: 50}),
		operate("admin-backlog", "the same with one name: 4% delayed, 1% dead and the rest due", adminShape{names: 1, delayed: 4, dead: 1, rounds: 1}),
		operate("admin-outage", "the same with 85% retrying, all of them behind the other 15%", adminShape{names: 1, delayed: 4, dead: 1, retrying: 85, rounds: 1}),
		operate("admin-dead", "the same with one name, and 90% dead", adminShape{names: 1, dead: 90, rounds: 1}),
		operate("admin-campaign", "the same with 200 names, and 85% delayed to one instant, behind the other 15%", adminShape{names: 200, dead: 1, parked: 1, campaign: 85, rounds: 1}),
	}
}

// interfaceCases have no targets. They are shown against the case that they vary, to reveal cliffs.
func interfaceCases() []benchCase {
	like := func(name, about string, c benchCase) benchCase {
		c.name, c.about, c.targets = name, "live "+about, []target{own(0, "mode-context")}
		if c.workload == nil {
			c.workload = live
		}
		if c.size == 0 {
			c.size, c.reduced = 5000, sizes{mysql: 2500}
		}
		return c
	}
	return []benchCase{
		like("mode-context", "in the context-bound mode, with payloads of 200 B and one task a transaction", benchCase{}),
		like("mode-explicit", "in the explicit mode", benchCase{mode: explicit}),
		like("mode-adopted", "in adopted transactions", benchCase{mode: adopted}),
		like("plain-dsn", "on a pool from sql.Open", benchCase{pool: func(t *trial) (*sql.DB, error) { return t.plainPool("") }}),
		like("telemetry", "with every span and metric recorded by OpenTelemetry's SDK", benchCase{workload: traced(live), configure: withTelemetry}),
		like("payload-20b", "with payloads of 20 B", benchCase{payload: 20}),
		like("payload-256kb", "with payloads of 256 KB", benchCase{payload: 256 << 10, size: 100}),
		{
			name: "tx-100000", about: "bulk with 100,000 tasks in one transaction",
			workload: bulk, perTx: 100_000, size: 100_000, once: true, targets: []target{own(0, "bulk")},
		}, {
			name: "drain-call", about: "drain by a call of Drain",
			workload: drain, callDrain: true, size: 200_000, reduced: sizes{mysql: 40_000},
			targets: []target{own(0, "drain")},
		},
	}
}
