package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/jetoutbox/outbox/internal/cursor"
)

const maxPage = 10_000

type page struct {
	Entries []entryView `json:"entries"`
	// Next is the value of --after for the next page.
	Next string `json:"next,omitempty"`
}

func (a *app) listCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "list",
		Aliases: []string{"ls"},
		Short:   "List entries",
		Long: `List the entries that match all the filters, table by table.
Due, delayed and retrying ones are in order of WHEN, as are the dead of one error.
So are a task's or queue's, with the dead last. The rest is in the order stored.
WHEN is when an entry is due or, for a dead or archived one, when it ended.`,
		Example: `  jetoutbox list --state dead --name welcome
  jetoutbox list --queue @orders --key customer-7 --json`,
		Args: noArgs,
	}
	selected := newSelection(cmd, "all but archived", "due", "delayed", "running", "retrying", "dead", "archived")
	limit := cmd.Flags().Int("limit", 50, "most entries to print")
	after := cmd.Flags().String("after", "", "continue from the `cursor` that the last page gave")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		f, err := selected.with(nil)
		if err != nil {
			return err
		}
		if *limit < 1 || *limit > maxPage {
			return usagef("--limit must be from 1 to %d", maxPage)
		}
		if f.After, err = cursor.Parse(*after); err != nil {
			return usagef("--after: %w", err)
		}
		outbox, err := a.open(cmd.Context())
		if err != nil {
			return err
		}
		f.Limit, f.OmitPayload = *limit+1, true // the extra one shows whether there is a next page
		entries, err := outbox.List(cmd.Context(), f)
		if err != nil {
			return err
		}
		if len(entries) == 0 {
			a.hintAtChannel(cmd.Context(), outbox, f)
		}
		p := page{Entries: []entryView{}}
		if len(entries) > *limit {
			entries = entries[:*limit]
			p.Next = cursor.After(entries[*limit-1])
		}
		for _, entry := range entries {
			p.Entries = append(p.Entries, viewOf(entry))
		}
		return a.printPage(p)
	}
	return cmd
}

func (a *app) printPage(p page) error {
	if a.json {
		return a.printJSON(p)
	}
	if len(p.Entries) == 0 {
		fmt.Fprintln(a.log, "No entries match.")
		return nil
	}
	var t table
	t.add("ID", "NAME", "STATE", "TRIES", "WHEN", "KEY", "ERROR")
	for _, e := range p.Entries {
		t.add(e.ID, e.Name, e.State, e.Attempts, relative(e.RunAt), cut(e.Key, 24), firstLine(e.LastError))
	}
	_, err := fmt.Fprint(a.out, fitted(t.String(), a.out))
	if p.Next != "" {
		fmt.Fprintf(a.log, "There are more: add --after %s\n", p.Next)
	}
	return err
}
