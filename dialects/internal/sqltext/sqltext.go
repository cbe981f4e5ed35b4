// Package sqltext finds the keywords of SQL text, skipping comments, strings
// and quoted names. It does not allocate.
package sqltext

import (
	"strings"

	"github.com/jetoutbox/outbox/dialects"
)

// Syntax selects a database's rules for quotes and comments.
type Syntax int

// The supported syntaxes.
const (
	Postgres Syntax = iota
	MySQL
	SQLite
)

// Word is a keyword or a bare name.
type Word string

// Is reports whether w is one of the keywords, in any case.
func (w Word) Is(keywords ...string) bool {
	for _, k := range keywords {
		if len(k) == len(w) && strings.EqualFold(k, string(w)) {
			return true
		}
	}
	return false
}

// Statement is one statement of a script.
type Statement struct {
	// Head holds the first words.
	Head   [4]Word
	text   string
	syntax Syntax
}

// Cut returns the first statement of script and what follows it. ok is false if there is none.
func (syntax Syntax) Cut(script string) (s Statement, rest string, ok bool) {
	l := lexer{syntax, script}
	single := strings.IndexByte(script, ';') < 0
	words, inBody := 0, false
	var previous Word
	for w := l.next(); w != ""; previous, w = w, l.next() {
		switch {
		case w == ";":
			if words > 0 && !inBody {
				s.text, s.syntax = script[:len(script)-len(l.rest)], syntax
				return s, l.rest, true
			}
			continue
		case s.Head[0].Is("CREATE") && opensBody(s, previous, w):
			inBody = true
		case w.Is("END") && (previous == ";" || previous.Is("ATOMIC")):
			inBody = false
		}
		if words < len(s.Head) {
			s.Head[words] = w
			words++
		} else if single {
			break
		}
	}
	s.text, s.syntax = script, syntax
	return s, "", words > 0
}

// opensBody spots the body of a SQLite trigger or a PostgreSQL function, whose
// semicolons and END belong to the CREATE statement.
func opensBody(s Statement, previous, w Word) bool {
	return w.Is("ATOMIC") && previous.Is("BEGIN") ||
		w.Is("BEGIN") && (s.Head[1].Is("TRIGGER") || s.Head[2].Is("TRIGGER"))
}

// Classify joins the effects of all statements of script.
func (syntax Syntax) Classify(script string, effect func(Statement) dialects.Effect) (all dialects.Effect) {
	for s, rest, ok := syntax.Cut(script); ok; s, rest, ok = syntax.Cut(rest) {
		all |= effect(s)
	}
	return all
}

// Has reports whether one of the keywords occurs in s.
func (s Statement) Has(keywords ...string) bool {
	l := lexer{s.syntax, s.text}
	for w := l.next(); w != ""; w = l.next() {
		if w.Is(keywords...) {
			return true
		}
	}
	return false
}

// Control recognises transaction control.
func (s Statement) Control() dialects.Effect {
	switch first := s.Head[0]; {
	case first.Is("SAVEPOINT", "RELEASE"),
		first.Is("ROLLBACK") && (s.Head[1].Is("TO") || s.Head[2].Is("TO")):
		return dialects.Savepoint
	case first.Is("BEGIN", "START", "COMMIT", "END", "ROLLBACK", "ABORT", "XA"),
		first.Is("PREPARE") && s.Head[1].Is("TRANSACTION"):
		return dialects.Ends
	}
	return 0
}
