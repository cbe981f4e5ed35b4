package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/jetoutbox/outbox/internal/pinned"
	"github.com/jetoutbox/outbox/jetoutbox"
)

func (a *app) discardCommand() *cobra.Command {
	r := &repair{app: a, past: "Discarded", byID: []jetoutbox.State{""}, change: (*jetoutbox.Outbox).Discard}
	cmd := r.bind(&cobra.Command{
		Use:        "discard [ID...]",
		SuggestFor: []string{"delete", "remove", "purge"},
		Short:      "Delete entries without running them",
		Long: `Delete entries for good, without running them. It asks first, unless --yes is given.

Filters choose among dead letters, unless --state says otherwise. An entry named
by its ID may be in any state but running.`,
		Example: `  jetoutbox discard --name welcome
  jetoutbox discard --state due --name old-report --yes`,
	}, "dead", "retrying", "delayed", "due")
	yes := cmd.Flags().BoolP("yes", "y", false, "do not ask")
	r.confirm = func(ctx context.Context, outbox *jetoutbox.Outbox, f jetoutbox.Filter, total int64) (int64, error) {
		if *yes {
			return total, nil
		}
		if !isTerminal(a.in) {
			return 0, usagef("this would discard %s: pass --yes to confirm", counted(total, string(f.State)))
		}
		ids, more, err := pinned.IDs(ctx, outbox, f)
		if err != nil || len(ids) == 0 {
			return 0, err
		}
		r.change = func(outbox *jetoutbox.Outbox, ctx context.Context, f jetoutbox.Filter) (int64, error) {
			return pinned.Discard(ctx, outbox, f, ids)
		}
		what := counted(int64(len(ids)), string(f.State))
		if more {
			what = fmt.Sprintf("the first %s of %d (--yes takes them all)", what, total)
		}
		return int64(len(ids)), a.askToDiscard(ctx, what)
	}
	return cmd
}

func (a *app) askToDiscard(ctx context.Context, what string) error {
	fmt.Fprintf(a.log, "Discard %s? This cannot be undone. [y/N] ", what)
	answer := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(a.in).ReadString('\n') // the end of input is a no
		answer <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case text := <-answer:
		if text == "y" || text == "yes" {
			return nil
		}
	case <-ctx.Done():
		fmt.Fprintln(a.log)
	}
	return errors.New("nothing was discarded")
}
