package dashboard

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"html/template"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/jetoutbox/outbox/jetoutbox"
	"github.com/jetoutbox/outbox/listener"
)

func templateFuncs(cfg Config) template.FuncMap {
	return template.FuncMap{
		"writable":      func() bool { return !cfg.ReadOnly },
		"showArguments": func() bool { return !cfg.HideArguments },
		"siteTitle":     func() string { return cfg.Title },
		"refreshMillis": cfg.Refresh.Milliseconds,
		"isChannel":     func(name string) bool { return strings.HasPrefix(name, "@") },
		"states":        states,
		"link":          link,
		"byID": func(id string, state jetoutbox.State) jetoutbox.Filter {
			return jetoutbox.Filter{IDs: []string{id}, State: state}
		},
		"cell":       func(queue, state string, n int64) cell { return cell{queue, state, n} },
		"filterLink": filterLink,
		"text":       visible,
		"summary":    summary,
		"payload":    payload,
		"number":     number,
		"plural":     plural,
		"duration":   duration,
		"relative":   relative,
		"reverse":    reversed[listener.Failure],
	}
}

// cell is a count in the table of queues.
type cell struct {
	Queue, State string
	N            int64
}

func reversed[T any](list []T) []T {
	list = slices.Clone(list)
	slices.Reverse(list)
	return list
}

// link makes an address from names and values in turn, leaving out empty values.
func link(pairs ...string) string {
	query := url.Values{}
	for pair := range slices.Chunk(pairs, 2) {
		if pair[1] != "" {
			query.Set(pair[0], pair[1])
		}
	}
	return "?" + query.Encode()
}

// visible spells out the characters that would hide, or reorder, the text around them.
func visible(text string) string {
	var out strings.Builder
	for _, r := range strings.ReplaceAll(text, "\r\n", "\n") {
		if unicode.IsControl(r) && r != '\n' && r != '\t' || unicode.Is(unicode.Bidi_Control, r) {
			out.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		} else {
			out.WriteRune(r)
		}
	}
	return out.String()
}

const maxSummary = 300

// summary is the beginning of an error's first line.
func summary(text string) string {
	text, _, _ = strings.Cut(text, "\n")
	if text = strings.TrimSuffix(text, "\r"); len(text) > maxSummary {
		text = strings.ToValidUTF8(text[:maxSummary], "") + "…"
	}
	return visible(text)
}

const (
	maxShown  = 64 << 10
	maxDumped = 2 << 10
	// maxIndentWork bounds length times depth, which is what indenting adds.
	maxIndentWork = 4 << 20
)

// payload returns data for reading: JSON indented, text as it is, all else in hexadecimal.
func payload(data []byte) string {
	var shown string
	limit := maxShown
	var indented bytes.Buffer
	brackets := bytes.Count(data, []byte("[")) + bytes.Count(data, []byte("{"))
	switch {
	case !utf8.Valid(data) || bytes.IndexByte(data, 0) >= 0:
		limit = maxDumped
		shown = hex.Dump(data[:min(len(data), limit)])
	case len(data) <= limit && brackets*len(data) <= maxIndentWork && json.Indent(&indented, data, "", "  ") == nil:
		shown = indented.String()
	default:
		shown = strings.ToValidUTF8(string(data[:min(len(data), limit)]), "")
	}
	if len(data) > limit {
		shown += "\n… and " + plural(int64(len(data)-limit), "more byte", "more bytes")
	}
	return visible(shown)
}

func number(n int64) string {
	text := strconv.FormatInt(n, 10)
	for i := len(text) - 3; i > 0; i -= 3 {
		text = text[:i] + "," + text[i:]
	}
	return text
}

func plural(n int64, one, many string) string {
	if n == 1 {
		return "1 " + one
	}
	return number(n) + " " + many
}

const day = 24 * time.Hour

// duration gives the two largest units.
func duration(d time.Duration) string {
	units := []struct {
		size time.Duration
		name string
	}{{day, "d"}, {time.Hour, "h"}, {time.Minute, "m"}, {time.Second, "s"}}
	for i, unit := range units[:len(units)-1] {
		if d < unit.size {
			continue
		}
		text, next := fmt.Sprintf("%d%s", d/unit.size, unit.name), units[i+1]
		if rest := d % unit.size; rest >= next.size {
			text += fmt.Sprintf(" %d%s", rest/next.size, next.name)
		}
		return text
	}
	if d > 0 && d < time.Second {
		return fmt.Sprintf("%dms", d.Milliseconds())
	}
	return fmt.Sprintf("%ds", d/time.Second)
}

func relative(t time.Time) string {
	switch d := time.Since(t); {
	case d.Abs() < time.Second:
		return "just now"
	case d < 0:
		return "in " + duration(d.Abs())
	default:
		return duration(d) + " ago"
	}
}
