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
	force := cmd.Flags().Bool("force", false, "accept a name that has no entries and no worker")
	cmd.Args = needs("a queue or @channel, as 'jetoutbox stats' prints it", cobra.MinimumNArgs(1))
	cmd.ValidArgsFunction = func(cmd *cobra.Command, _ []string, _ string) ([]string, cobra.ShellCompDirective) {
		_, names, _ := a.openWithQueues(cmd.Context()) // without a database there is nothing to offer
		return names, cobra.ShellCompDirectiveNoFileComp
	}
	cmd.RunE = func(cmd *cobra.Command, names []string) error {
		outbox, known, err := a.openWithQueues(cmd.Context())
		if err != nil {
			return err
		}
		// Pausing a mistyped name would succeed, and stop nothing.
		for _, name := range names {
			if !*force && !slices.Contains(known, name) {
				return exitError{fmt.Errorf("no queue or @channel is named %q; there are: %s\n"+
					"Pass --table or --config for a channel with its own table, or else --force",
					name, cmp.Or(strings.Join(known, ", "), "none")), exitNotFound}
			}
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

func (a *app) openWithQueues(ctx context.Context) (outbox *jetoutbox.Outbox, names []string, err error) {
	if outbox, err = a.open(ctx); err != nil {
		return nil, nil, err
	}
	stats, err := outbox.Stats(ctx)
	for _, q := range stats.Queues {
		names = append(names, printable(q.Name))
	}
	return outbox, names, err
}
