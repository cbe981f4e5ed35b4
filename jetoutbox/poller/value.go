package poller

import (
	"database/sql/driver"
	"encoding/hex"
	"fmt"
	"strconv"
	"strings"

	jet "github.com/go-jet/jet/v2/mysql"
)

// kind is how a column's values are written. An id is held as a string: an
// integer's digits, text as it is, or raw bytes.
type kind int

const (
	noKind kind = iota
	intKind
	textKind
	bytesKind
)

func kindOf(column jet.Column) kind {
	switch column.(type) {
	case jet.ColumnInteger:
		return intKind
	case jet.ColumnString:
		return textKind
	case jet.ColumnBlob:
		return bytesKind
	}
	return noKind
}

type value struct {
	kind kind
	text string
}

// isNumber guards what is written into a statement's text: SQLite lets an
// integer column hold anything.
func isNumber(text string) bool {
	digits := strings.TrimPrefix(text, "-")
	return digits != "" && strings.Trim(digits, "0123456789") == ""
}

// parameter has no type of its own, so PostgreSQL gives it the column's: a
// uuid, an enum or a domain.
func parameter(v any) jet.Expression { return jet.Raw("#v", jet.RawArgs{"#v": v}) }

func (v value) parameter() jet.Expression {
	switch v.kind {
	case bytesKind:
		return parameter([]byte(v.text))
	case intKind:
		if n, err := strconv.ParseInt(v.text, 10, 64); err == nil {
			return parameter(n)
		} else if isNumber(v.text) {
			return jet.Raw(v.text)
		}
	}
	return parameter(v.text)
}

// constant is in the statement's text, where a partial index can see it, if it needs no escape.
func (v value) constant() jet.Expression {
	const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_- "
	switch {
	case v.kind == intKind && isNumber(v.text):
		return jet.Raw(v.text)
	case v.kind == textKind && v.text != "" && strings.Trim(v.text, plain) == "":
		return jet.Raw("'" + v.text + "'")
	}
	return v.parameter()
}

func compare(a jet.Expression, operator string, b jet.Expression) jet.BoolExpression {
	return jet.BoolExp(jet.CustomExpression(a, jet.Token(operator), b))
}

// among is true where column is one of ids, of which there is at least one.
func (d database) among(column jet.Expression, k kind, ids []string) jet.BoolExpression {
	if len(ids) == 1 {
		return compare(column, "=", value{k, ids[0]}.parameter())
	}
	if d.name == "postgres" {
		return compare(column, "=", jet.Func("ANY", parameter(arrayLiteral(k, ids))))
	}
	if k == intKind && allNumbers(ids) {
		list := strings.Join(ids, ",")
		if d.name == "mysql" {
			return jet.BoolExp(jet.CustomExpression(column, jet.Token("IN ("+list+")")))
		}
		// In JSON, so that the statement is the same for any list.
		return jet.BoolExp(jet.CustomExpression(column, jet.Token("IN (SELECT value FROM json_each("), parameter("["+list+"]"), jet.Token("))")))
	}
	list := make([]jet.Expression, len(ids))
	for i, id := range ids {
		list[i] = value{k, id}.parameter()
	}
	return column.IN(list...)
}

func allNumbers(ids []string) bool {
	for _, id := range ids {
		if !isNumber(id) {
			return false
		}
	}
	return true
}

// arrayLiteral is PostgreSQL's text for an array, which suits any element type.
func arrayLiteral(k kind, ids []string) string {
	escape := strings.NewReplacer(`\`, `\\`, `"`, `\"`)
	elements := make([]string, len(ids))
	for i, id := range ids {
		if k == bytesKind {
			id = `\x` + hex.EncodeToString([]byte(id))
		}
		elements[i] = escape.Replace(id)
	}
	return `{"` + strings.Join(elements, `","`) + `"}`
}

// idOf turns an id of the user's, such as an int32 or a uuid.UUID, into ours.
func idOf(k kind, id any) (string, error) {
	if binary, ok := id.(interface{ MarshalBinary() ([]byte, error) }); ok && k == bytesKind {
		data, err := binary.MarshalBinary()
		return string(data), err
	}
	converted, err := driver.DefaultParameterConverter.ConvertValue(id)
	switch v := converted.(type) {
	case int64:
		if k == intKind {
			return strconv.FormatInt(v, 10), nil
		}
	case string:
		if k != intKind || isNumber(v) {
			return v, nil
		}
	case []byte:
		if k != intKind {
			return string(v), nil
		}
	}
	if err != nil {
		return "", err
	}
	return "", fmt.Errorf("this %T is not a value of the counter's ID column", id)
}
