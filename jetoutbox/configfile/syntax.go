package configfile

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"strings"

	"go.yaml.in/yaml/v4"
)

// Error is a fault at one place in a file. Several are joined with [errors.Join].
type Error struct {
	File string
	// Line counts from 1, and is 0 if it is unknown.
	Line int
	// Key is the path to the setting, such as channels.orders.batch_size.
	Key string
	Err error
}

func (e *Error) Error() string {
	place := e.File
	if e.Line > 0 {
		place += fmt.Sprintf(":%d", e.Line)
	}
	if e.Key != "" {
		place += ": " + e.Key
	}
	return place + ": " + e.Err.Error()
}

func (e *Error) Unwrap() error { return e.Err }

// source is a file and the variables that it may use.
type source struct {
	name   string
	lookup func(string) (string, bool)
}

// parse returns the file's only document, or nil if it has none.
func (s *source) parse(data []byte) (root *yaml.Node, err error) {
	decoder := yaml.NewDecoder(bytes.NewReader(data))
	for {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return root, nil
		} else if err != nil {
			return nil, s.syntaxError(err, data)
		}
		if len(document.Content) == 0 || isNull(document.Content[0]) {
			continue
		}
		if root != nil {
			return nil, &Error{File: s.name, Line: document.Line, Err: errors.New("a second document begins here: remove the --- line")}
		}
		root = document.Content[0]
	}
}

func (s *source) syntaxError(err error, data []byte) error {
	fault, ok := errors.AsType[*yaml.LoadError](err)
	if !ok {
		return &Error{File: s.name, Err: errors.New("this is not valid YAML")}
	}
	line, message := cmp.Or(fault.Mark.Line, fault.ContextMark.Line), fault.Message
	var text string
	if lines := strings.Split(string(data), "\n"); line > 0 && line <= len(lines) {
		text = lines[line-1]
	}
	switch {
	case fault.Stage == yaml.ReaderStage:
		message += "; save the file as UTF-8"
	case strings.Contains(message, "unknown anchor"): // it quotes the value, which may be a password
		message = "no anchor has this name; put a value that begins with * in quotes"
	case strings.HasPrefix(strings.TrimLeft(text, " "), "\t"):
		message += "; indent with spaces, not tabs"
	case bytes.Contains(data, []byte("\u00a0")):
		before, _, _ := bytes.Cut(data, []byte("\u00a0"))
		message += fmt.Sprintf("; line %d has a no-break space, which YAML does not take for a space", bytes.Count(before, []byte("\n"))+1)
	case strings.Contains(text, "${"):
		message += "; try quotes around the value with ${...}"
	case fault.ContextMark.Line > 0 && fault.ContextMark.Line != line:
		message += fmt.Sprintf(", %s from line %d", fault.ContextMsg, fault.ContextMark.Line)
	}
	return &Error{File: s.name, Line: line, Err: errors.New("invalid YAML: " + message)}
}

// isNull is false for a lone anchor or tag, which is more likely an unquoted password.
func isNull(n *yaml.Node) bool {
	return n == nil || n.Kind == yaml.ScalarNode && n.ShortTag() == "!!null" && n.Anchor == ""
}

func resolve(n *yaml.Node) *yaml.Node {
	if n != nil && n.Kind == yaml.AliasNode {
		return n.Alias
	}
	return n
}
