package telemetry

import (
	"errors"

	"github.com/jetoutbox/outbox/jetoutbox"
)

// result is the value of the label of that name.
type result string

const (
	success result = "success"
	failure result = "failure"
	// deferred entries come back through no fault of theirs: they were snoozed,
	// or came after a failed record of their key.
	deferred result = "deferred"
)

func resultOf(err error) result {
	switch {
	case err == nil:
		return success
	case jetoutbox.IsSnooze(err):
		return deferred
	}
	return failure
}

// outcome is how a run ended.
type outcome struct {
	overall result
	// each is by entry, and nil if all ended alike.
	each []result
}

func (o outcome) of(i int) result {
	if o.each == nil {
		return o.overall
	}
	return o.each[i]
}

func judge(run *jetoutbox.Run, err error) outcome {
	named, ok := errors.AsType[jetoutbox.BatchError](err)
	if !ok || run.Records == nil {
		return outcome{overall: resultOf(err)}
	}
	o, stopped := outcome{success, make([]result, size(run))}, map[string]bool{}
	for i := range o.each {
		r := resultOf(named[i])
		if i < len(run.Records) && run.Records[i].PartitionKey != "" {
			if key := run.Records[i].PartitionKey; stopped[key] {
				r = deferred
			} else if r != success {
				stopped[key] = true
			}
		}
		if o.each[i] = r; r != success && o.overall != failure {
			o.overall = r
		}
	}
	return o
}

// size allows for a Run that has records but no entries.
func size(run *jetoutbox.Run) int { return max(len(run.Entries), len(run.Records)) }
