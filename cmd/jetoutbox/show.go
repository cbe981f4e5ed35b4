package main

import (
	"encoding/base64"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/jetoutbox/outbox/jetoutbox"
	"github.com/jetoutbox/outbox/listener"
)

type entryView struct {
	ID        string          `json:"id"`
	Name      string          `json:"name"`
	Queue     string          `json:"queue"`
	Table     string          `json:"table"`
	Type      string          `json:"type,omitempty"`
	State     jetoutbox.State `json:"state"`
	Attempts  int             `json:"attempts"`
	Key       string          `json:"key,omitempty"`
	UniqueKey string          `json:"unique_key,omitempty"`
	CreatedAt time.Time       `json:"created_at"`
	RunAt     time.Time       `json:"run_at"`
	Holder    string          `json:"holder,omitempty"`
	LastError string          `json:"last_error,omitempty"`
}

func viewOf(e jetoutbox.Entry) entryView {
	return entryView{e.ID, e.Name, e.Queue, e.Table, e.Type, e.State, e.Attempt, e.OrderKey, e.UniqueKey, e.CreatedAt, e.RunAt, e.Holder, e.LastError}
}

// detailView has the payload as text, byte for byte, or else in base64.
type detailView struct {
	entryView
	Payload       string             `json:"payload,omitempty"`
	PayloadBase64 string             `json:"payload_base64,omitempty"`
	AggregateID   string             `json:"aggregate_id,omitempty"`
	Headers       map[string]string  `json:"headers,omitempty"`
	Values        map[string]string  `json:"values,omitempty"`
	Errors        []listener.Failure `json:"errors"`
}

func (a *app) showCommand() *cobra.Command {
	return &cobra.Command{
		Use:        "show ID",
		SuggestFor: []string{"get", "inspect"},
		Short:      "Show one entry, with its arguments and errors",
		Args:       needs("one ID, as 'jetoutbox list' prints it", cobra.ExactArgs(1)),
		RunE: func(cmd *cobra.Command, args []string) error {
			id, err := parseID(args[0])
			if err != nil {
				return err
			}
			outbox, err := a.open(cmd.Context())
			if err != nil {
				return err
			}
			entry, err := outbox.Get(cmd.Context(), id)
			if err != nil {
				return err
			}
			view := detailView{
				entryView: viewOf(entry), AggregateID: entry.AggregateID, Headers: entry.Headers, Values: entry.Values,
				Errors: append([]listener.Failure{}, entry.Errors...),
			}
			if utf8.Valid(entry.Payload) {
				view.Payload = string(entry.Payload)
			} else {
				view.PayloadBase64 = base64.StdEncoding.EncodeToString(entry.Payload)
			}
			if a.json {
				return a.printJSON(view)
			}
			_, err = fmt.Fprint(a.out, view)
			return err
		},
	}
}

// maxShown keeps a payload of megabytes from scrolling the rest away.
const maxShown = 4000

func (v detailView) String() string {
	when, payload := "Due", "Arguments"
	if v.State == jetoutbox.Dead || v.State == jetoutbox.Archived {
		when = "Ended"
	}
	if strings.HasPrefix(v.Name, "@") {
		payload = "Payload"
	}
	if v.PayloadBase64 != "" {
		payload += " (base64)"
	}
	var t table
	for _, field := range [][2]string{
		{"ID", v.ID}, {"Name", v.Name}, {"Type", v.Type}, {"Aggregate", v.AggregateID},
		{"Queue", v.Queue}, {"Table", v.Table}, {"State", string(v.State)},
		{"Held by", v.Holder}, {"Attempts", fmt.Sprint(v.Attempts)}, {"Key", v.Key}, {"Unique key", v.UniqueKey},
		{"Created", moment(v.CreatedAt)}, {when, moment(v.RunAt)},
	} {
		if field[1] != "" {
			t.add(field[0], field[1])
		}
	}
	addPairs := func(label string, pairs map[string]string) {
		for _, name := range slices.Sorted(maps.Keys(pairs)) {
			t.add(label, name+"="+pairs[name])
		}
	}
	addPairs("Header", v.Headers)
	addPairs("Value", v.Values)
	var b strings.Builder
	b.WriteString(t.String())
	if text := v.Payload + v.PayloadBase64; text != "" {
		shown := cut(text, maxShown)
		if shown != text {
			payload += ", cut short: --json prints it all"
		}
		fmt.Fprintf(&b, "\n%s\n  %s\n", payload, indented(shown, "  "))
	}
	for _, failure := range v.Errors {
		fmt.Fprintf(&b, "\nAttempt %d failed at %s\n  %s\n", failure.Attempt, moment(failure.At), indented(failure.Error, "  "))
	}
	if len(v.Errors) == 0 && v.LastError != "" {
		fmt.Fprintf(&b, "\nLast error\n  %s\n", indented(v.LastError, "  "))
	}
	return b.String()
}
