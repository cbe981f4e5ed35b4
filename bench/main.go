// Bench measures the outbox beside River, gue and Watermill, and writes the
// results into the manual. Run it with make bench; docs/performance.md has the
// method and the flags.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"
)

type options struct {
	dbs, systems     []string
	cases            *regexp.Regexp
	runs             int
	scale            float64
	full, save, list bool
	render           bool
	results, docs    string
	profiler         profiler
	River            riverSetting
}

func main() {
	runtime.MemProfileRate = 0
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	var err error
	if order := os.Getenv(workerEnv); order != "" {
		err = runWorker(ctx, order)
	} else {
		err = run(ctx, os.Args[1:], os.Stdout)
	}
	stop()
	if err != nil && !errors.Is(err, flag.ErrHelp) {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func parse(args []string) (*options, error) {
	o := &options{dbs: []string{postgres, mysql, sqlite}, cases: regexp.MustCompile("")}
	for _, s := range contenders() {
		o.systems = append(o.systems, s.name)
	}
	flags := flag.NewFlagSet("bench", flag.ContinueOnError)
	subset := func(name string, list *[]string) {
		known := *list
		flags.Func(name, "comma-separated `names`, of "+strings.Join(known, ", "), func(value string) error {
			*list = strings.Split(value, ",")
			if slices.ContainsFunc(*list, func(s string) bool { return !slices.Contains(known, s) }) {
				return fmt.Errorf("choose from %s", strings.Join(known, ", "))
			}
			return nil
		})
	}
	subset("db", &o.dbs)
	subset("system", &o.systems)
	flags.Func("case", "`regexp` for the whole name of a case, or of a group: main, further, interfaces", func(value string) (err error) {
		o.cases, err = regexp.Compile("^(?:" + value + ")$")
		return err
	})
	flags.IntVar(&o.runs, "runs", 0, "runs of each row (default 3, and 1 for the longest)")
	flags.Float64Var(&o.scale, "scale", 1, "factor for every size and duration")
	flags.BoolVar(&o.full, "full", false, "give every system and database the full size, and repeat every row")
	flags.BoolVar(&o.save, "save", true, "update the results file, the page and the chart")
	flags.BoolVar(&o.list, "list", false, "list the cases")
	flags.BoolVar(&o.render, "render", false, "measure nothing: print the saved results and write the page and the chart")
	flags.StringVar(&o.results, "results", "results.json", "`file` in which results accumulate")
	flags.StringVar(&o.docs, "docs", filepath.Join("..", "docs"), "`folder` of performance.md and performance.svg")
	flags.StringVar(&o.profiler.cpuFile, "cpuprofile", "", "write a CPU profile of the timed parts to `file`")
	flags.StringVar(&o.profiler.memFile, "memprofile", "", "write an allocation profile of the timed parts to `file`")
	flags.IntVar(&o.River.Workers, "river-workers", 0, "override tuned River's workers")
	flags.DurationVar(&o.River.Cooldown, "river-cooldown", 0, "override tuned River's fetch cooldown")
	if err := flags.Parse(args); err != nil {
		return nil, err
	}
	if flags.NArg() > 0 || !(o.scale > 0) || o.runs < 0 {
		return nil, errors.New("want only flags, with -scale above 0 and -runs not below")
	}
	return o, nil
}

func run(ctx context.Context, args []string, out io.Writer) error {
	o, err := parse(args)
	if err != nil {
		return err
	}
	selected := slices.DeleteFunc(cases(), func(c benchCase) bool {
		return !o.cases.MatchString(c.name) && !o.cases.MatchString(c.group)
	})
	if len(selected) == 0 {
		return errors.New("no case has such a name: see -list")
	}
	if o.list {
		for _, c := range selected {
			fmt.Fprintf(out, "%-11s %-25s %s\n", c.group, c.name, c.about)
		}
		return nil
	}
	r, err := loadResults(o.results)
	if err != nil {
		return err
	}
	if !o.render {
		machine, err := describeMachine(ctx)
		if err != nil {
			return err
		}
		if r.Machine != machine && len(r.Rows) > 0 {
			fmt.Fprintf(out, "Starting afresh: the saved figures are from %s.\n", r.Machine)
			clear(r.Rows)
		}
		r.Machine = machine
	}

	start := time.Now()
	var failures []error
	for _, db := range databases() {
		for _, c := range selected {
			if ctx.Err() != nil || !slices.Contains(o.dbs, db.name) || len(c.contendersOn(db.name)) == 0 {
				continue
			}
			if !o.render {
				failures = append(failures, measure(ctx, o, r, db, c, out))
			}
			r.printCase(out, c, db.name)
			if err := r.save(o); err != nil {
				return err
			}
		}
	}
	fmt.Fprintf(out, "%s; %s; took %s\n", r.Machine, strings.Join(r.servers(), ", "), time.Since(start).Round(time.Second))
	return errors.Join(append(failures, ctx.Err(), o.profiler.write())...)
}

// measure runs the systems in turn, round after round, so that a slow minute
// of the machine's falls on all of them. A system that fails loses its row.
func measure(ctx context.Context, o *options, r *results, db database, c benchCase, out io.Writer) error {
	systems := slices.DeleteFunc(c.contendersOn(db.name), func(s contender) bool { return !slices.Contains(o.systems, s.name) })
	rows := map[string]*row{}
	failures := map[string]error{}
	for round := range c.runsFor(ours, o) {
		for i := range systems {
			s := systems[(i+round)%len(systems)]
			key := rowKey(db.name, c.name, s.name)
			if round >= c.runsFor(s.name, o) || failures[key] != nil {
				continue
			}
			n, start := c.sizeFor(db.name, s.name, o), time.Now()
			t := &trial{benchCase: c, db: db, contender: s, options: o, profiler: &o.profiler, n: n, scale: float64(n) / float64(c.size)}
			server, err := t.run(ctx)
			if ctx.Err() != nil {
				return nil // an interrupted case keeps its old rows
			}
			if err != nil {
				failures[key] = fmt.Errorf("%s: %w", key, err)
				fmt.Fprintln(out, "FAILED", failures[key])
				continue
			}
			if rows[key] == nil {
				rows[key] = &row{Server: server, Entries: n, Figures: map[metric][]float64{}}
			}
			for m, value := range t.figures {
				rows[key].Figures[m] = append(rows[key].Figures[m], value)
			}
			fmt.Fprintf(out, "    · %s: %s (%.1f s with set-up)\n", key, c.compared().format(t.figures[c.compared()]), time.Since(start).Seconds())
		}
	}
	var all []error
	for key, row := range rows {
		r.Rows[key] = row
	}
	for key, err := range failures {
		delete(r.Rows, key)
		all = append(all, err)
	}
	return errors.Join(all...)
}

func (r *results) save(o *options) error {
	if !o.save || len(r.Rows) == 0 {
		return nil
	}
	return errors.Join(
		writeFile(o.results, r.write),
		r.updatePage(filepath.Join(o.docs, "performance.md")),
		writeFile(filepath.Join(o.docs, "performance.svg"), r.chart),
	)
}
