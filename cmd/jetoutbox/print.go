package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"

	"golang.org/x/term"
)

// printable spells out whatever a terminal would obey or hide: control
// characters, direction overrides and bytes that are not UTF-8.
func printable(text string) string {
	var b strings.Builder
	for text != "" {
		r, size := utf8.DecodeRuneInString(text)
		if unicode.IsPrint(r) && r != utf8.RuneError {
			b.WriteRune(r)
		} else {
			b.WriteString(strings.Trim(strconv.Quote(text[:size]), `"`))
		}
		text = text[size:]
	}
	return b.String()
}

// indented is printable for text of several lines. The indent keeps later ones
// from passing for the command's own.
func indented(text, indent string) string {
	lines := strings.Split(strings.ReplaceAll(strings.TrimRight(text, "\n"), "\t", "    "), "\n")
	for i, line := range lines {
		lines[i] = printable(line)
	}
	return strings.Join(lines, "\n"+indent)
}

// printableJSON escapes what JSON allows in a string but a terminal would obey.
// Each write must be whole JSON.
type printableJSON struct{ w io.Writer }

func (p printableJSON) Write(data []byte) (int, error) {
	var b bytes.Buffer
	for _, r := range string(data) {
		if r < '\x7f' || unicode.IsPrint(r) {
			b.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&b, `\u%04x`, unit)
		}
	}
	_, err := b.WriteTo(p.w)
	return len(data), err
}

func (a *app) printJSON(value any) error {
	encoder := json.NewEncoder(printableJSON{a.out})
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}

// report prints a result: value for scripts, or a sentence for people.
func (a *app) report(value any, format string, args ...any) error {
	if a.json {
		return a.printJSON(value)
	}
	_, err := fmt.Fprintln(a.out, printable(fmt.Sprintf(format, args...)))
	return err
}

// table collects rows, and prints them in columns.
type table struct{ rows [][]string }

// add takes texts and numbers. An empty one becomes a dash.
func (t *table) add(cells ...any) {
	row := make([]string, len(cells))
	for i, cell := range cells {
		if row[i] = printable(fmt.Sprint(cell)); row[i] == "" {
			row[i] = "-"
		}
	}
	t.rows = append(t.rows, row)
}

func (t *table) String() string {
	var b strings.Builder
	w := tabwriter.NewWriter(&b, 0, 0, 2, ' ', 0)
	for _, row := range t.rows {
		fmt.Fprintln(w, strings.Join(row, "\t"))
	}
	_ = w.Flush() // a Builder does not fail
	return b.String()
}

// fitted cuts the lines of text to a terminal's width. A pipe gets them whole.
func fitted(text string, out *os.File) string {
	width, _, err := term.GetSize(int(out.Fd()))
	if err != nil || width < 40 {
		return text
	}
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		lines[i] = cut(line, width)
	}
	return strings.Join(lines, "\n")
}

func cut(text string, most int) string {
	if runes := []rune(text); len(runes) > most {
		return string(runes[:most-1]) + "…"
	}
	return text
}

func isTerminal(f *os.File) bool { return term.IsTerminal(int(f.Fd())) }

// span rounds a duration to what a person needs.
func span(d time.Duration) string {
	switch d = max(d, 0); {
	case d < time.Minute:
		return fmt.Sprintf("%ds", d/time.Second)
	case d < time.Hour:
		return fmt.Sprintf("%dm", d/time.Minute)
	case d < 48*time.Hour:
		return fmt.Sprintf("%dh%02dm", d/time.Hour, d%time.Hour/time.Minute)
	}
	return fmt.Sprintf("%dd", d/(24*time.Hour))
}

func relative(t time.Time) string {
	if d := time.Until(t); d >= time.Second {
		return "in " + span(d)
	}
	return span(time.Since(t)) + " ago"
}

func moment(t time.Time) string {
	return t.Local().Format("2006-01-02 15:04:05 MST") + " (" + relative(t) + ")"
}

func firstLine(text string) string {
	line, _, _ := strings.Cut(text, "\n")
	return line
}

// counted returns "1 entry" or "3 dead entries".
func counted(n int64, kind string) string {
	noun := "entries"
	if n == 1 {
		noun = "entry"
	}
	return strings.Join(strings.Fields(fmt.Sprint(n, " ", kind, " ", noun)), " ")
}
