// Command jetoutbox migrates, inspects and repairs an outbox, and runs its
// channels as a relay. Run it with --help, or see docs/command.md.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"regexp"
	"strings"
	"syscall"

	"github.com/jetoutbox/outbox/jetoutbox"
	"github.com/jetoutbox/outbox/jetoutbox/configfile"
)

// The exit codes, which scripts rely on.
const (
	exitFailure     = 1
	exitUsage       = 2
	exitNotFound    = 3
	exitInterrupted = 130
)

// exitError gives an error its exit code.
type exitError struct {
	error
	code int
}

func (e exitError) Unwrap() error { return e.error }

func usagef(format string, args ...any) error {
	return exitError{fmt.Errorf(format, args...), exitUsage}
}

func main() { os.Exit(run()) }

func run() int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // so that a second signal ends the process at once

	a := &app{in: os.Stdin, out: os.Stdout, log: os.Stderr}
	defer a.close()
	root := a.root()
	cmd, err := checkDashes(root, os.Args[1:])
	if err == nil {
		cmd, err = root.ExecuteContextC(ctx)
	}
	if err == nil {
		return 0
	}
	fmt.Fprintln(a.log, "jetoutbox:", message(err))
	coded, hasCode := errors.AsType[exitError](err)
	_, inFile := errors.AsType[*configfile.Error](err)
	switch {
	case !a.started:
		fmt.Fprintf(a.log, "Run '%s --help' for usage.\n", cmd.CommandPath())
		return exitUsage
	case ctx.Err() != nil:
		return exitInterrupted
	case hasCode:
		return coded.code
	case inFile, errors.Is(err, jetoutbox.ErrInvalidFilter):
		return exitUsage
	case errors.Is(err, jetoutbox.ErrNotFound):
		return exitNotFound
	}
	return exitFailure
}

// password finds one in a URL or DSN that was typed where an error quotes it,
// such as in place of a command, and perhaps cut short.
var password = regexp.MustCompile(`(://[^\s:/@]*:)\S*(@)|(://[^\s:/@]*:)[^\s/"]*(")|(\w:)\S*(@(?:tcp|unix)\()|(?i)(password=)[^\s&"]+`)

var packagePrefix = regexp.MustCompile(`(^|: )(?:jetoutbox|(?:pg|mysql|sqlite)dialect): `)

// message makes an error fit for a terminal.
func message(err error) string {
	text := password.ReplaceAllString(err.Error(), "$1$3$5$7***$2$4$6")
	return indented(packagePrefix.ReplaceAllString(strings.TrimSpace(text), "$1"), "  ")
}
