package main

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/jetoutbox/outbox/internal/store"
	"github.com/jetoutbox/outbox/jetoutbox"
)

// selection is the flags that choose entries.
type selection struct {
	filter jetoutbox.Filter
	states []string
}

func newSelection(cmd *cobra.Command, stateDefault string, states ...string) *selection {
	s := &selection{states: states}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVarP((*string)(&s.filter.State), "state", "s", "", "one `state` of "+strings.Join(states, ", ")+" (default: "+stateDefault+")")
	flags.StringVarP(&s.filter.Name, "name", "n", "", "task `name`")
	flags.StringVarP(&s.filter.Queue, "queue", "q", "", "queue `name`, or @ and a channel's")
	flags.StringVarP(&s.filter.OrderKey, "key", "k", "", "ordering or partition `key`")
	flags.StringVar(&s.filter.UniqueKey, "unique-key", "", "unique `key`")
	flags.StringVar(&s.filter.Error, "error", "", "whole first `line` of the last error, as stats shows it")
	completeWith(cmd, "state", states...)
	return s
}

// with returns the filter, narrowed to ids if there are any.
func (s *selection) with(ids []string) (jetoutbox.Filter, error) {
	f := s.filter
	f.State = jetoutbox.State(strings.ToLower(string(f.State)))
	if f.State != "" && !slices.Contains(s.states, string(f.State)) {
		return f, usagef("--state must be one of %s", strings.Join(s.states, ", "))
	}
	for _, text := range ids {
		id, err := parseID(text)
		if err != nil {
			return f, err
		}
		f.IDs = append(f.IDs, id)
	}
	slices.Sort(f.IDs)
	f.IDs = slices.Compact(f.IDs)
	return f, nil
}

func (s *selection) empty() bool {
	f := s.filter
	return string(f.State)+f.Name+f.Queue+f.OrderKey+f.UniqueKey+f.Error == ""
}

// hintAtChannel follows a filter that matched nothing, perhaps for want of an @.
func (a *app) hintAtChannel(ctx context.Context, outbox *jetoutbox.Outbox, f jetoutbox.Filter) {
	if f.Queue == "" || strings.HasPrefix(f.Queue, "@") {
		return
	}
	f.Queue, f.Limit, f.OmitPayload = "@"+f.Queue, 1, true
	if entries, err := outbox.List(ctx, f); err == nil && len(entries) > 0 {
		fmt.Fprintf(a.log, "For the channel of that name, write --queue %s\n", printable(f.Queue))
	}
}

func parseID(text string) (string, error) {
	id, err := store.ParseID(strings.TrimSpace(text))
	if err != nil {
		return "", usagef("%w; 'jetoutbox list' shows the IDs", err)
	}
	return id.String(), nil
}
