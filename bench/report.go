package main

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"

	"golang.org/x/text/language"
	"golang.org/x/text/message"
)

const (
	beginMarker = "<!-- results: written by make bench -->\n"
	endMarker   = "<!-- end of results -->\n"
)

func number(v float64) string {
	digits := 0
	switch {
	case v == float64(int64(v)):
	case v < 10:
		digits = 2
	case v < 100:
		digits = 1
	}
	return message.NewPrinter(language.English).Sprintf(fmt.Sprintf("%%.%df", digits), v)
}

func (m metric) format(v float64) string {
	if m == rate {
		return number(float64(int64(v+0.5))) + string(m)
	}
	return number(v) + " " + string(m)
}

// describe gives a row's figure, and then its spread, its size and its other figures.
func (c benchCase) describe(r *row) (figure string, notes []string) {
	m := c.compared()
	if runs := len(r.Figures[m]); runs == 1 {
		notes = append(notes, "one run")
	} else if r.median(m) > 0 {
		notes = append(notes, fmt.Sprintf("±%.0f%% in %d runs", 100*r.spread(m), runs))
	}
	size := func(entries int) string {
		if c.duration > 0 {
			return number(c.duration.Seconds()*float64(entries)/float64(c.size)) + " s"
		}
		return number(float64(entries))
	}
	switch {
	case r.Entries != c.size:
		notes = append(notes, size(r.Entries)+" instead of "+size(c.size))
	case c.duration > 0:
		notes = append(notes, size(c.size))
	default:
		notes = append(notes, size(c.size)+" entries")
	}
	for _, other := range slices.Sorted(maps.Keys(r.Figures)) {
		if other != m && (other != lost || slices.Max(r.Figures[lost]) > 0) {
			notes = append(notes, other.format(r.median(other)))
		}
	}
	return m.format(r.median(m)), notes
}

// verdicts compares our row with each of the case's targets on db.
func (r *results) verdicts(c benchCase, db string) (list []string) {
	mine := r.Rows[rowKey(db, c.name, ours)]
	for _, t := range c.targets {
		if mine != nil && cmp.Or(t.db, db) == db && t.ofCase != c.name {
			list = append(list, r.verdict(c, db, t, mine))
		}
	}
	return list
}

func (r *results) verdict(c benchCase, db string, t target, mine *row) string {
	outcome := map[bool]string{true: "met", false: "**missed**"}
	if t.limit > 0 {
		return fmt.Sprintf("at most %s: %s", t.metric.format(t.limit), outcome[t.metric.better(mine.median(t.metric), t.limit)])
	}
	m, systems := c.compared(), t.systems
	if systems == nil {
		systems = []string{ours}
	}
	var best float64
	var against string
	for _, system := range systems {
		name := contenderNamed(system).title
		switch {
		case system == ours:
			name = "our " + t.ofCase
		case t.ofCase != "":
			name += " in " + t.ofCase
		}
		other := r.Rows[rowKey(db, cmp.Or(t.ofCase, c.name), system)]
		if other == nil && slices.Contains(contenderNamed(system).dbs, db) {
			return name + " is not measured"
		}
		if other != nil && (against == "" || m.better(other.median(m), best)) {
			best, against = other.median(m), name
		}
	}
	ratio := mine.median(m) / best
	text := fmt.Sprintf("%.2f× %s", ratio, against)
	if t.factor == 0 {
		return text
	}
	bound := map[bool]string{true: "", false: "at most "}[m == rate]
	return fmt.Sprintf("%s, target %s%g×: %s", text, bound, t.factor, outcome[m.better(ratio, t.factor)])
}

// cell describes a system's row, with our figure as a multiple of a peer's.
func (r *results) cell(c benchCase, db, system string) (figure string, notes []string) {
	found, mine := r.Rows[rowKey(db, c.name, system)], r.Rows[rowKey(db, c.name, ours)]
	if found == nil {
		return "", nil
	}
	figure, notes = c.describe(found)
	if mine != nil && system != ours {
		notes = slices.Insert(notes, 0, fmt.Sprintf("ours is %.2f×", mine.median(c.compared())/found.median(c.compared())))
	}
	return figure, notes
}

// printCase writes a case's results for a terminal.
func (r *results) printCase(w io.Writer, c benchCase, db string) {
	fmt.Fprintf(w, "%s %s\n", db, c.name)
	for _, s := range c.contendersOn(db) {
		if figure, notes := r.cell(c, db, s.name); figure != "" {
			fmt.Fprintf(w, "  %-20s %14s  %s\n", s.title, figure, strings.Join(notes, "; "))
		}
	}
	for _, verdict := range r.verdicts(c, db) {
		fmt.Fprintln(w, "  =>", strings.ReplaceAll(verdict, "**missed**", "MISSED"))
	}
}

// markdown has a table for each group and database, and a list of the cases.
func (r *results) markdown(w io.Writer) {
	fmt.Fprintf(w, "\nMeasured by `make bench` on %s, with %s.\n\n", r.Machine, strings.Join(r.servers(), ", "))
	fmt.Fprint(w, "![Tasks a second of each system, by database and workload](performance.svg)\n")
	for _, group := range [][2]string{{mainGroup, "Beside the peers"}, {furtherGroup, "Further cases"}, {interfaceGroup, "Interfaces"}} {
		list := slices.DeleteFunc(cases(), func(c benchCase) bool { return c.group != group[0] })
		fmt.Fprintf(w, "\n### %s\n\n", group[1])
		for _, c := range list {
			fmt.Fprintf(w, "- `%s`: %s.\n", c.name, c.about)
		}
		for _, db := range databases() {
			r.table(w, db, list)
		}
	}
	fmt.Fprintln(w)
}

func (r *results) table(w io.Writer, db database, list []benchCase) {
	has := func(c benchCase, s contender) bool { return r.Rows[rowKey(db.name, c.name, s.name)] != nil }
	columns := slices.DeleteFunc(contenders(), func(s contender) bool {
		return !slices.ContainsFunc(list, func(c benchCase) bool { return has(c, s) })
	})
	if len(columns) == 0 {
		return
	}
	fmt.Fprintf(w, "\n| %s | Comparison |", db.title)
	for _, s := range columns {
		fmt.Fprintf(w, " %s |", s.title)
	}
	fmt.Fprintf(w, "\n|---|---|%s\n", strings.Repeat("--:|", len(columns)))
	for _, c := range list {
		if !slices.ContainsFunc(columns, func(s contender) bool { return has(c, s) }) {
			continue
		}
		fmt.Fprintf(w, "| %s | %s |", c.name, strings.Join(r.verdicts(c, db.name), "<br>"))
		for _, s := range columns {
			if figure, notes := r.cell(c, db.name, s.name); figure != "" {
				fmt.Fprintf(w, " %s<br><sub>%s</sub>", figure, strings.Join(notes, "; "))
			}
			fmt.Fprint(w, " |")
		}
		fmt.Fprintln(w)
	}
}

// updatePage replaces what is between the page's markers.
func (r *results) updatePage(file string) error {
	page, err := os.ReadFile(file)
	if err != nil {
		return err
	}
	before, rest, _ := strings.Cut(string(page), beginMarker)
	_, after, ok := strings.Cut(rest, endMarker)
	if !ok {
		return fmt.Errorf("%s needs the lines %q and %q", file, beginMarker, endMarker)
	}
	return writeFile(file, func(w io.Writer) error {
		fmt.Fprint(w, before, beginMarker)
		r.markdown(w)
		fmt.Fprint(w, endMarker, after)
		return nil
	})
}
