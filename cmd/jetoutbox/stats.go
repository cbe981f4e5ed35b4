package main

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/jetoutbox/outbox/jetoutbox"
)

// overview is what stats prints.
type overview struct {
	Queues      []queueView     `json:"queues"`
	Unhandled   []unhandledView `json:"unhandled"`
	DeadLetters []deadView      `json:"dead_letters"`
	BlockedKeys []blockedView   `json:"blocked_keys"`
}

type queueView struct {
	Name        string  `json:"name"`
	Paused      bool    `json:"paused"`
	Due         int64   `json:"due"`
	Delayed     int64   `json:"delayed"`
	Running     int64   `json:"running"`
	Retrying    int64   `json:"retrying"`
	Dead        int64   `json:"dead"`
	OldestDue   float64 `json:"oldest_due_seconds"`
	BlockedKeys int64   `json:"blocked_keys"`
}

type unhandledView struct {
	Name    string `json:"name"`
	Queue   string `json:"queue"`
	Waiting int64  `json:"waiting"`
}

type deadView struct {
	Name  string    `json:"name"`
	Queue string    `json:"queue"`
	Error string    `json:"error"`
	Count int64     `json:"count"`
	First time.Time `json:"first"`
	Last  time.Time `json:"last"`
}

type blockedView struct {
	Key     string    `json:"key"`
	Waiting int64     `json:"waiting"`
	Entry   entryView `json:"entry"`
}

func (a *app) statsCommand() *cobra.Command {
	var top int
	cmd := &cobra.Command{
		Use:        "stats",
		SuggestFor: []string{"status"},
		Short:      "Count entries by queue, and show what is stuck",
		Long: `Count the entries of each queue and channel (@name) by state. LAG is how long the
oldest due entry has waited. Below that come dead letters by name and error,
blocked ordering keys, and names that no running process has a handler for.`,
		Args: noArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if top < 1 || top > maxPage {
				return usagef("--top must be from 1 to %d", maxPage)
			}
			outbox, err := a.open(cmd.Context())
			if err != nil {
				return err
			}
			view, err := survey(cmd.Context(), outbox, top)
			if err != nil {
				return err
			}
			if a.json {
				return a.printJSON(view)
			}
			_, err = fmt.Fprint(a.out, view)
			return err
		},
	}
	cmd.Flags().IntVar(&top, "top", 10, "most groups of dead letters, and most blocked keys, to show")
	return cmd
}

func survey(ctx context.Context, outbox *jetoutbox.Outbox, top int) (overview, error) {
	view := overview{[]queueView{}, []unhandledView{}, []deadView{}, []blockedView{}}
	stats, err := outbox.Stats(ctx)
	if err != nil {
		return view, err
	}
	for _, q := range stats.Queues {
		view.Queues = append(view.Queues, queueView{q.Name, q.Paused, q.Due, q.Delayed, q.Running, q.Retrying, q.Dead, q.OldestDue.Seconds(), q.BlockedKeys})
	}
	for _, n := range stats.Unhandled {
		view.Unhandled = append(view.Unhandled, unhandledView{n.Name, n.Queue, n.Waiting})
	}
	groups, err := outbox.DeadLetters(ctx, jetoutbox.Filter{Limit: top})
	if err != nil {
		return view, err
	}
	for _, g := range groups {
		view.DeadLetters = append(view.DeadLetters, deadView{g.Name, g.Queue, g.Error, g.Count, g.First, g.Last})
	}
	keys, err := outbox.BlockedKeys(ctx, top)
	for _, k := range keys {
		view.BlockedKeys = append(view.BlockedKeys, blockedView{k.Key, k.Waiting, viewOf(k.Entry)})
	}
	return view, err
}

func (o overview) String() string {
	if len(o.Queues) == 0 {
		return "The outbox is empty, and no process is working it.\n"
	}
	var queues, dead, blocked, unhandled table
	var allDead, shownDead, allBlocked int64
	queues.add("QUEUE", "DUE", "DELAYED", "RUNNING", "RETRYING", "DEAD", "LAG", "BLOCKED KEYS")
	for _, q := range o.Queues {
		var lag string
		if q.Due > 0 {
			lag = span(time.Duration(q.OldestDue * float64(time.Second)))
		}
		if q.Paused {
			q.Name += " (paused)"
		}
		queues.add(q.Name, q.Due, q.Delayed, q.Running, q.Retrying, q.Dead, lag, q.BlockedKeys)
		allDead, allBlocked = allDead+q.Dead, allBlocked+q.BlockedKeys
	}
	dead.add("COUNT", "NAME", "LAST", "ERROR")
	for _, g := range o.DeadLetters {
		dead.add(g.Count, g.Name, relative(g.Last), g.Error)
		shownDead += g.Count
	}
	blocked.add("KEY", "WAITING", "BEHIND", "NAME", "STATE")
	for _, k := range o.BlockedKeys {
		blocked.add(cut(k.Key, 60), k.Waiting, k.Entry.ID, k.Entry.Name, k.Entry.State)
	}
	unhandled.add("NAME", "QUEUE", "WAITING")
	for _, n := range o.Unhandled {
		unhandled.add(n.Name, n.Queue, n.Waiting)
	}

	var b strings.Builder
	b.WriteString(queues.String())
	section := func(title string, t *table, hidden int64) {
		if len(t.rows) > 1 {
			fmt.Fprintf(&b, "\n%s\n%s", title, t)
			if hidden > 0 {
				fmt.Fprintf(&b, "... and %d more: raise --top to see them.\n", hidden)
			}
		}
	}
	section("Dead letters (fix the cause, then: jetoutbox retry --name NAME)", &dead, allDead-shownDead)
	section("Blocked keys (retry or discard the entry that the rest wait behind)", &blocked, allBlocked-int64(len(o.BlockedKeys)))
	section("No running process has a handler for", &unhandled, 0)
	return b.String()
}
