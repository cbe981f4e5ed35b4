package query

import (
	"fmt"
	"strconv"

	jet "github.com/go-jet/jet/v2/mysql"
)

// Kind is the type of a parameter.
type Kind byte

// The kinds, with the Go type of their argument.
const (
	KindInt  Kind = 'i' // int64
	KindText Kind = 't' // string
	KindBlob Kind = 'b' // []byte
	KindList Kind = 'l' // []int64; the mark stands for "is one of"
	KindSpan Kind = 's' // []int64; the mark stands for "is between the least and the greatest"
	KindNow  Kind = 'n' // none; the database's clock in microseconds
)

// Arg is the position of an argument of [Template.Bind].
type Arg int

// PerRow is the position of an argument that is a slice, with a value for each row.
type PerRow int

// Position is an Arg or a PerRow.
type Position interface{ mark(Kind) string }

func (a Arg) mark(k Kind) string    { return fmt.Sprintf("#%c%d#", k, a) }
func (a PerRow) mark(k Kind) string { return fmt.Sprintf("#%c%d*#", k, a) }

// Mark is a parameter as it stands in rendered SQL.
func Mark(k Kind, p Position) string { return p.mark(k) }

// Int is an integer parameter.
func Int(p Position) jet.IntegerExpression { return jet.RawInt(p.mark(KindInt)) }

// Text is a string parameter.
func Text(p Position) jet.StringExpression { return jet.RawString(p.mark(KindText)) }

// Blob is a bytes parameter.
func Blob(p Position) jet.Expression { return jet.Raw(p.mark(KindBlob)) }

// In is true where column is in a list parameter, which must not be empty.
func In(column jet.IntegerExpression, a Arg) jet.BoolExpression {
	return jet.BoolExp(jet.CustomExpression(column, jet.Token(a.mark(KindList))))
}

// Now is the database's clock, in microseconds since 1970.
func Now() jet.IntegerExpression { return jet.RawInt(Arg(0).mark(KindNow)) }

// Const is a number in the statement's text, where a partial index can see it.
func Const(n int64) jet.IntegerExpression { return jet.RawInt(strconv.FormatInt(n, 10)) }

// Word is a constant of the program, never a user's text, in the statement's text.
func Word(s string) jet.StringExpression { return jet.RawString("'" + s + "'") }

// Args collects the arguments of a statement that is built for one use.
type Args []any

func (a *Args) add(v any) Arg {
	*a = append(*a, v)
	return Arg(len(*a) - 1)
}

// Int adds an integer.
func (a *Args) Int(v int64) jet.IntegerExpression { return Int(a.add(v)) }

// Text adds a string.
func (a *Args) Text(v string) jet.StringExpression { return Text(a.add(v)) }

// In adds a list and returns the condition that column is in it.
func (a *Args) In(column jet.IntegerExpression, list []int64) jet.BoolExpression {
	return In(column, a.add(list))
}
