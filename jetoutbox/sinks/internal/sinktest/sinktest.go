// Package sinktest writes batches and their results as short strings, for the
// tests of sinks.
package sinktest

import (
	"errors"
	"strings"

	"github.com/jetoutbox/outbox/jetoutbox"
)

// Batch makes a record of each word "key:text", with the whole word as its ID.
func Batch(words string) []jetoutbox.Record {
	var batch []jetoutbox.Record
	for id := range strings.FieldsSeq(words) {
		key, _, _ := strings.Cut(id, ":")
		batch = append(batch, jetoutbox.Record{ID: id, Type: "test", PartitionKey: key, Payload: []byte("{}")})
	}
	return batch
}

// Fates says what Publish's result means: "outage", or for each record "ok",
// "held" behind a failed one of its key, or its [Verdict].
func Fates(batch []jetoutbox.Record, err error) string {
	failed, named := errors.AsType[jetoutbox.BatchError](err)
	if err != nil && !named {
		return strings.Replace(Verdict(err), "failed", "outage", 1)
	}
	fates, stopped := make([]string, len(batch)), map[string]bool{}
	for i, r := range batch {
		switch {
		case failed[i] != nil:
			fates[i], stopped[r.PartitionKey] = Verdict(failed[i]), r.PartitionKey != ""
		case stopped[r.PartitionKey]:
			fates[i] = "held"
		default:
			fates[i] = "ok"
		}
	}
	return strings.Join(fates, " ")
}

// Verdict is "dead", "snoozed" or "failed", and "+" the delay if err sets one.
func Verdict(err error) string {
	verdict := "failed"
	switch {
	case jetoutbox.IsPermanent(err):
		verdict = "dead"
	case jetoutbox.IsSnooze(err):
		verdict = "snoozed"
	}
	if d, ok := jetoutbox.RetryDelay(err); ok {
		verdict += "+" + d.String()
	}
	return verdict
}
