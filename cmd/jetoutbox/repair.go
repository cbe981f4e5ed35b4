package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/jetoutbox/outbox/jetoutbox"
)

// repair is retry or discard, which choose their entries alike.
type repair struct {
	*app
	selected *selection
	all      bool
	// past is "Retried" or "Discarded".
	past string
	// byID are the states in which an entry named by its ID is changed.
	byID   []jetoutbox.State
	change func(*jetoutbox.Outbox, context.Context, jetoutbox.Filter) (int64, error)
	// confirm, if set, may refuse or narrow the change. It returns how many of total are to be changed.
	confirm func(ctx context.Context, outbox *jetoutbox.Outbox, f jetoutbox.Filter, total int64) (int64, error)
}

func (r *repair) bind(cmd *cobra.Command, states ...string) *cobra.Command {
	r.selected = newSelection(cmd, "dead", states...)
	cmd.Flags().BoolVar(&r.all, "all", false, "every dead letter")
	cmd.RunE = r.run
	return cmd
}

func (a *app) retryCommand() *cobra.Command {
	r := &repair{
		app: a, past: "Retried", change: (*jetoutbox.Outbox).Retry,
		// Dead comes last, or one that failed again at once would be retried twice.
		byID: []jetoutbox.State{jetoutbox.Delayed, jetoutbox.Retrying, jetoutbox.Dead},
	}
	return r.bind(&cobra.Command{
		Use:        "retry [ID...]",
		SuggestFor: []string{"replay", "requeue"},
		Short:      "Run dead letters again, or waiting entries now",
		Long: `Make entries due now. Dead letters get all their attempts back.

Filters choose among dead letters, unless --state says otherwise. An entry named
by its ID may be dead, retrying or delayed.`,
		Example: `  jetoutbox retry --name welcome
  jetoutbox retry --queue @orders --error 'the endpoint answered 400'
  jetoutbox retry --state retrying      # the outage is over: do not wait
  jetoutbox retry --all`,
	}, "dead", "retrying", "delayed")
}

func (r *repair) run(cmd *cobra.Command, ids []string) error {
	ctx := cmd.Context()
	f, err := r.selected.with(ids)
	switch chosen := len(ids) > 0 || !r.selected.empty(); {
	case err != nil:
		return err
	case !chosen && !r.all:
		return usagef("say which entries: give IDs, a filter such as --name, or --all for every dead letter")
	case chosen && r.all:
		return usagef("--all means every dead letter: leave it out to use IDs or filters")
	case f.State == "" && len(ids) == 0:
		f.State = jetoutbox.Dead
	}
	outbox, err := r.open(ctx)
	if err != nil {
		return err
	}
	total, err := outbox.Count(ctx, f)
	if err == nil && total > 0 && r.confirm != nil {
		total, err = r.confirm(ctx, outbox, f, total)
	}
	if err != nil {
		return err
	}
	if total == 0 {
		r.hintAtChannel(ctx, outbox, f)
	}
	done, err := r.apply(ctx, outbox, f, total)
	if err != nil && ctx.Err() != nil {
		err = errors.New("interrupted")
	}
	if err != nil {
		return fmt.Errorf("%w\n%s %s so far: run it again for the rest", err, r.past, counted(done, ""))
	}
	err = r.report(map[string]int64{strings.ToLower(r.past): done}, "%s %s.", r.past, counted(done, string(f.State)))
	if left := int64(len(f.IDs)) - done; err == nil && left > 0 {
		return exitError{fmt.Errorf("%d of %d IDs matched nothing to %s: see 'jetoutbox show ID'", left, len(f.IDs), cmd.Name()), exitNotFound}
	}
	return err
}

func (r *repair) apply(ctx context.Context, outbox *jetoutbox.Outbox, f jetoutbox.Filter, total int64) (done int64, err error) {
	if total == 0 {
		return 0, nil
	}
	states := r.byID
	if f.State != "" {
		states = []jetoutbox.State{f.State}
	}
	meter := newProgress(r.log, r.past, total)
	defer meter.end()
	f.Progress = func(n int64) { meter.show(done + n) }
	for _, f.State = range states {
		n, err := r.change(outbox, ctx, f)
		if done += n; err != nil {
			return done, err
		}
	}
	return done, nil
}
