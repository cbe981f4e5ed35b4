package main

import (
	"fmt"
	"html"
	"io"
	"slices"
	"strings"
)

// The chart has its own background, so it is readable on a page of either kind
// even where the page's theme and the system's differ.
const chartStyle = `<style>
text { font: 12px system-ui, sans-serif; fill: #1f2328 }
.card { fill: #fff; stroke: #d0d7de } .head { font-size: 15px; font-weight: 600 } .case { font-weight: 600 }
.note { fill: #59636e } .ours { fill: #0969da } .peer { fill: #8c959f } .ceiling { fill: none; stroke: #8c959f }
@media (prefers-color-scheme: dark) {
text { fill: #e6edf3 } .card { fill: #0d1117; stroke: #3d444d } .note { fill: #9198a1 } .ours { fill: #4493f8 } .peer { fill: #6e7681 }
}
</style>`

const (
	margin     = 20
	panelWidth = 310
	labelWidth = 100
	barWidth   = 135
	lineHeight = 17
)

// chart draws the main rates: a column for each database, and a group of bars for each case.
func (r *results) chart(w io.Writer) error {
	var body strings.Builder
	text := func(x, y int, class, s string) {
		fmt.Fprintf(&body, "<text x=\"%d\" y=\"%d\" class=\"%s\">%s</text>\n", x, y, class, html.EscapeString(s))
	}
	text(margin, 30, "head", "Tasks a second: longer is better")
	for i, db := range databases() {
		text(margin+i*panelWidth, 62, "head", db.title)
	}
	top := 86
	for _, c := range mainCases() {
		bottom := top
		for i, db := range databases() {
			systems := slices.DeleteFunc(c.contendersOn(db.name), func(s contender) bool {
				return c.compared() != rate || s.name == noneOpen || r.Rows[rowKey(db.name, c.name, s.name)] == nil
			})
			if len(systems) == 0 {
				continue
			}
			rates := make([]float64, len(systems))
			for j, s := range systems {
				rates[j] = r.Rows[rowKey(db.name, c.name, s.name)].median(rate)
			}
			x, y := margin+i*panelWidth, top
			text(x, y, "case", c.name)
			for j, s := range systems {
				y += lineHeight
				class, ok := map[string]string{ours: "ours", none: "ceiling"}[s.name]
				if !ok {
					class = "peer"
				}
				width := max(int(barWidth*rates[j]/slices.Max(rates)), 1)
				text(x, y, "", s.title)
				fmt.Fprintf(&body, "<rect x=\"%d\" y=\"%d\" width=\"%d\" height=\"12\" rx=\"2\" class=\"%s\"/>\n", x+labelWidth, y-10, width, class)
				text(x+labelWidth+width+5, y, "", strings.TrimSuffix(rate.format(rates[j]), string(rate)))
			}
			bottom = max(bottom, y+lineHeight+12)
		}
		top = bottom
	}
	for _, note := range []string{
		"Each group has its own scale. The tables give each run's size and spread.", r.Machine, strings.Join(r.servers(), ", "),
	} {
		text(margin, top, "note", note)
		top += lineHeight
	}
	width := 2*margin + len(databases())*panelWidth
	_, err := fmt.Fprintf(w, `<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" viewBox="0 0 %[1]d %[2]d" role="img">
<title>Tasks a second of each system, by database and workload</title>
%s
<rect x="0.5" y="0.5" width="%d" height="%d" rx="8" class="card"/>
%s</svg>
`, width, top, chartStyle, width-1, top-1, &body)
	return err
}
