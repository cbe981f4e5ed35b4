package query

import (
	"reflect"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// Param is a parameter's place in a statement.
type Param struct {
	Kind   Kind
	Arg    int
	PerRow bool
}

var marks = regexp.MustCompile(`#([itblsn])(\d+)(\*?)#`)

func parseMark(match []string) Param {
	arg, _ := strconv.Atoi(match[2])
	return Param{Kind: Kind(match[1][0]), Arg: arg, PerRow: match[3] != ""}
}

// ReplacePerRow replaces each per-row parameter in text.
func ReplacePerRow(text string, replace func(Param) string) string {
	return marks.ReplaceAllStringFunc(text, func(mark string) string {
		if p := parseMark(marks.FindStringSubmatch(mark)); p.PerRow {
			return replace(p)
		}
		return mark
	})
}

const repeatMark = "#|#"

// Repeat marks the one part of a statement that is written once for each row.
func Repeat(text, separator string) string {
	return repeatMark + text + repeatMark + separator + repeatMark
}

// section is text with parameters; parts has one more member than params.
type section struct {
	parts  []string
	params []Param
}

func parseSection(text string) section {
	s := section{parts: marks.Split(text, -1)}
	for _, match := range marks.FindAllStringSubmatch(text, -1) {
		s.params = append(s.params, parseMark(match))
	}
	return s
}

// Template is a rendered statement that waits for its arguments.
type Template struct {
	dialect         Dialect
	head, row, tail section
	separator       string
	size            int
}

// Compile renders spec. It returns nil if the database needs no such statement.
func Compile(d Dialect, spec Spec) *Template {
	text := d.Render(spec)
	if text == "" {
		return nil
	}
	pieces := append(strings.Split(text, repeatMark), "", "", "")
	return &Template{
		dialect: d, size: len(text), separator: pieces[2],
		head: parseSection(pieces[0]), row: parseSection(pieces[1]), tail: parseSection(pieces[3]),
	}
}

// Bind returns the statement for args. offset, in microseconds, is added to the clock.
func (t *Template) Bind(offset int64, args ...any) (string, []any) {
	rows := 1
	for _, p := range t.row.params {
		if p.PerRow {
			rows = reflect.ValueOf(args[p.Arg]).Len()
			break
		}
	}
	w := &Writer{Offset: offset, in: args}
	w.Grow((t.size + 256) * rows)
	t.write(w, t.head)
	for w.row = 0; w.row < rows; w.row++ {
		if w.row > 0 {
			w.WriteString(t.separator)
		}
		t.write(w, t.row)
	}
	t.write(w, t.tail)
	return w.String(), w.Args
}

func (t *Template) write(w *Writer, s section) {
	for i, part := range s.parts {
		if i > 0 {
			t.dialect.Param(w, s.params[i-1])
		}
		w.WriteString(part)
	}
}

// Writer is a statement being bound.
type Writer struct {
	strings.Builder
	// Args are the arguments for the driver.
	Args []any
	// Offset is added to the clock.
	Offset int64

	now int64
	in  []any
	row int
}

// HostNow reads this host's clock, once for the statement, and adds the offset.
func (w *Writer) HostNow() int64 {
	if w.now == 0 {
		w.now = time.Now().UnixMicro() + w.Offset
	}
	return w.now
}

// Whole returns p's argument as it was passed, with all its rows.
func (w *Writer) Whole(p Param) any { return w.in[p.Arg] }

// Value returns p's argument for the row being written.
func Value[T any](w *Writer, p Param) T {
	if p.PerRow {
		return w.in[p.Arg].([]T)[w.row]
	}
	return w.in[p.Arg].(T)
}

// AppendList appends the members of a list, with commas between.
func AppendList(out []byte, list []int64) []byte {
	for i, n := range list {
		if i > 0 {
			out = append(out, ',')
		}
		out = strconv.AppendInt(out, n, 10)
	}
	return out
}
