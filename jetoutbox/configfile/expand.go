package configfile

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
)

// reference matches $${, a whole ${NAME} or ${NAME:default}, or a ${ that begins
// neither. The shell's ${NAME:-default} means the same as ${NAME:default}.
var reference = regexp.MustCompile(`\$\$\{|\$\{([A-Za-z_][A-Za-z0-9_]*)(?:(:-?)([^{}]*))?\}|\$\{`)

// expand replaces the variables in text. What they hold is not expanded again.
func (s *source) expand(text string) (string, error) {
	var fault error
	text = reference.ReplaceAllStringFunc(text, func(match string) string {
		if match == "$${" {
			return "${"
		}
		parts := reference.FindStringSubmatch(match)
		name, hasDefault := parts[1], parts[2] != ""
		if name == "" {
			fault = errors.New("write a variable as ${NAME} or ${NAME:default}, with no braces in the default, and a plain ${ as $${")
			return ""
		}
		value, _ := s.lookup(name)
		// A secret that was read from a file often keeps its line end.
		switch value = strings.TrimRight(value, "\r\n"); {
		case value != "":
			return value
		case !hasDefault && fault == nil:
			fault = fmt.Errorf("the variable %s is not set or is empty: set it, or give a default as in ${%[1]s:default}", name)
		}
		return parts[3]
	})
	return text, fault
}
