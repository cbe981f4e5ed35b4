package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/jetoutbox/outbox/jetoutbox"
)

func (a *app) pauseCommand() *cobra.Command {
	return a.switchCommand(&cobra.Command{
		Use:   "pause QUEUE|@CHANNEL...",
		Short: "Stop all processes from starting a queue's entries",
		Long: `Stop all processes, within one poll, from starting entries of a queue or channel.
Running handlers finish, and scheduling goes on. A pause outlasts restarts.`,
		Example: "  jetoutbox pause default\n  jetoutbox pause @orders",
	}, "Paused", (*jetoutbox.Outbox).Pause)
}

func (a *app) resumeCommand() *cobra.Command {
	return a.switchCommand(&cobra.Command{
		Use:        "resume QUEUE|@CHANNEL...",
		SuggestFor: []string{"unpause"},
		Short:      "End a pause",
	}, "Resumed", (*jetoutbox.Outbox).Resume)
}

func (a *app) switchCommand(cmd *cobra.Command, past string, set func(*jetoutbox.Outbox, context.Context, string) error) *cobra.Command {
	force := cmd.Flags().Bool("force", false, "do not check the name, which takes as long as stats")
	cmd.Args = needs("a queue or @channel, as 'jetoutbox stats' prints it", cobra.MinimumNArgs(1))
	cmd.ValidArgsFunction = func(cmd *cobra.Command, _ []string, _ string) ([]string, cobra.ShellCompDirective) {
		var names []string
		if outbox, err := a.open(cmd.Context()); err == nil { // without a database there is nothing to offer
			names, _ = queueNames(cmd.Context(), outbox)
		}
		return names, cobra.ShellCompDirectiveNoFileComp
	}
	cmd.RunE = func(cmd *cobra.Command, names []string) error {
		outbox, err := a.open(cmd.Context())
		if err == nil && !*force {
			err = checkQueues(cmd.Context(), outbox, names)
		}
		if err != nil {
			return err
		}
		for _, name := range names {
			if err := set(outbox, cmd.Context(), name); err != nil {
				return err
			}
		}
		return a.report(map[string][]string{strings.ToLower(past): names}, "%s %s.", past, strings.Join(names, ", "))
	}
	return cmd
}

// checkQueues is there because pausing a mistyped name would succeed, and stop nothing.
func checkQueues(ctx context.Context, outbox *jetoutbox.Outbox, names []string) error {
	known, err := queueNames(ctx, outbox)
	if err != nil {
		return err
	}
	for _, name := range names {
		if !slices.Contains(known, name) {
			return exitError{fmt.Errorf("no queue or @channel is named %q; there are: %s\n"+
				"Pass --table or --config for a channel with its own table, or else --force",
				name, cmp.Or(strings.Join(known, ", "), "none")), exitNotFound}
		}
	}
	return nil
}

func queueNames(ctx context.Context, outbox *jetoutbox.Outbox) (names []string, err error) {
	stats, err := outbox.Stats(ctx)
	for _, q := range stats.Queues {
		names = append(names, printable(q.Name))
	}
	return names, err
}
