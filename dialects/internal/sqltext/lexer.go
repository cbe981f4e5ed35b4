package sqltext

import "strings"

type lexer struct {
	syntax Syntax
	rest   string
}

// next returns the next word or semicolon, or "" at the end.
func (l *lexer) next() Word {
	for l.rest != "" {
		c := l.rest[0]
		switch {
		case c == ';':
			return l.take(1)
		case isLetter(c):
			n := 1
			for n < len(l.rest) && (isLetter(l.rest[n]) || isDigit(l.rest[n]) || l.rest[n] == '$') {
				n++
			}
			w := l.take(n)
			if l.syntax != Postgres || !w.Is("E") || !strings.HasPrefix(l.rest, "'") {
				return w
			}
			l.skipQuoted(true)
		case c == '\'' || c == '"':
			l.skipQuoted(l.syntax == MySQL)
		case c == '`' && l.syntax != Postgres:
			l.skipQuoted(false)
		case c == '[' && l.syntax == SQLite:
			l.skipPast("]")
		case c == '$' && l.syntax == Postgres:
			l.skipDollarQuoted()
		case c == '#' && l.syntax == MySQL, c == '-' && l.atLineComment():
			l.skipPast("\n")
		case c == '/' && strings.HasPrefix(l.rest, "/*"):
			l.skipComment()
		default:
			l.take(1)
		}
	}
	return ""
}

func isLetter(c byte) bool { return c|0x20 >= 'a' && c|0x20 <= 'z' || c == '_' || c >= 0x80 }

func isDigit(c byte) bool { return c >= '0' && c <= '9' }

func (l *lexer) take(n int) Word {
	n = min(n, len(l.rest))
	w := l.rest[:n]
	l.rest = l.rest[n:]
	return Word(w)
}

func (l *lexer) skipPast(end string) { _, l.rest, _ = strings.Cut(l.rest, end) }

// atLineComment knows that MySQL reads 1--1 as arithmetic.
func (l *lexer) atLineComment() bool {
	return strings.HasPrefix(l.rest, "--") && (l.syntax != MySQL || len(l.rest) == 2 || l.rest[2] <= ' ')
}

func (l *lexer) skipQuoted(backslashes bool) {
	quote := l.rest[0]
	for n := 1; n < len(l.rest); n++ {
		switch c := l.rest[n]; {
		case c == '\\' && backslashes, c == quote && n+1 < len(l.rest) && l.rest[n+1] == quote:
			n++
		case c == quote:
			l.take(n + 1)
			return
		}
	}
	l.rest = ""
}

func (l *lexer) skipDollarQuoted() {
	n := 1
	for n < len(l.rest) && (isLetter(l.rest[n]) || n > 1 && isDigit(l.rest[n])) {
		n++
	}
	if n == len(l.rest) || l.rest[n] != '$' {
		l.take(1)
		return
	}
	l.skipPast(string(l.take(n + 1)))
}

func (l *lexer) skipComment() {
	l.take(2)
	if l.syntax == MySQL && (strings.HasPrefix(l.rest, "!") || strings.HasPrefix(l.rest, "M!")) {
		l.skipPast("!") // the server runs what such a comment holds
		return
	}
	for depth := 1; depth > 0 && l.rest != ""; {
		switch {
		case strings.HasPrefix(l.rest, "*/"):
			depth--
			l.take(2)
		case l.syntax == Postgres && strings.HasPrefix(l.rest, "/*"):
			depth++
			l.take(2)
		default:
			l.take(1)
		}
	}
}
