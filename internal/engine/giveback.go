package engine

import (
	"context"
	"slices"
	"strings"

	"github.com/jetoutbox/outbox/internal/store"
)

// maxRetries bounds the failures of one transaction, as each is a statement.
const maxRetries = 200

// writeReturns records failures and gives entries back.
func (r *runner) writeReturns(ctx context.Context) error {
	var released store.Held
	var retries []store.Retry
	var batch []*item
	r.mu.Lock()
	s, n := &r.settler, 0
	for ; n < len(s.returns) && len(retries) < maxRetries; n++ {
		switch it := s.returns[n]; {
		case it.lost:
			r.retain(it) // in case a commit of unknown outcome did finish it
			r.forget(it)
			continue
		case it.retry != nil:
			retries = append(retries, *it.retry)
		default:
			released.Add(it.ID.Seq, it.token)
		}
		batch = append(batch, s.returns[n])
	}
	s.returns = slices.Delete(s.returns, 0, n)
	s.hurry = s.hurry || len(s.returns) > 0
	r.mu.Unlock()
	if len(batch) == 0 {
		return errNothing
	}

	freed, err := r.Store.GiveBack(ctx, released, retries)
	if err != nil {
		freed = nil
	}
	done, left := partition(batch, freed)
	if err == nil && len(left) > 0 {
		_, err = r.findLost(ctx, nil, left, nil)
	}

	var reports []Report
	r.mu.Lock()
	s.returns = append(s.returns, left...)
	for _, it := range done {
		reports = r.returned(reports, it)
	}
	r.mu.Unlock()
	r.report(reports)
	return err
}

// partition splits items by whether their id is listed.
func partition(items []*item, ids []int64) (listed, others []*item) {
	slices.Sort(ids)
	for _, it := range items {
		if _, ok := slices.BinarySearch(ids, it.ID.Seq); ok {
			listed = append(listed, it)
		} else {
			others = append(others, it)
		}
	}
	return listed, others
}

// returned notes that an entry is back in the table.
func (r *runner) returned(reports []Report, it *item) []Report {
	r.forget(it)
	if it.retry != nil || it.OrderKey == "" {
		r.probes.soon()
		r.claimNow.raise()
	}
	if it.retry == nil || it.retry.History == nil {
		return reports
	}
	row := *it.Row
	row.Errors = it.retry.History
	if it.retry.Charged {
		row.Attempts++
	}
	report := Report{Row: &row, Queue: it.lane.queue.Name, Result: Failed, Err: it.err}
	if it.retry.Dead {
		report.Result = Dead
		r.summary.Dead++
	} else {
		r.summary.Failed++
	}
	report.outage = !it.retry.Charged && !it.retry.Dead
	return append(reports, report)
}

// report logs results and tells the listeners. Arguments are never logged.
func (r *runner) report(reports []Report) {
	for _, report := range reports {
		if report.Result != Succeeded && !report.outage {
			history := store.History(report.Row.Errors)
			first, _, _ := strings.Cut(history[len(history)-1].Error, "\n")
			attrs := []any{"id", report.Row.ID.String(), "name", report.Row.Name, "attempt", report.Row.Attempts, "error", first}
			if report.Result == Dead {
				r.Logger.Error("jetoutbox: an entry is dead", attrs...)
			} else {
				r.Logger.Warn("jetoutbox: an attempt failed", attrs...)
			}
		}
		if r.Settled != nil {
			r.Settled(r.base, report)
		}
	}
}
