package dashboard

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/jetoutbox/outbox/jetoutbox"
)

const (
	minSpan, maxSpan = 30 * time.Second, 15 * time.Minute
	// maxGap is the longest time without a sample that a line is drawn across.
	maxGap = 90 * time.Second
	// The size of a chart's viewBox.
	chartWidth, chartHeight = 600, 100
)

type sample struct {
	at  time.Time
	sum jetoutbox.QueueStats
}

// history is the totals that viewers have been shown lately.
type history struct {
	mu      sync.Mutex
	samples []sample
}

func (h *history) add(at time.Time, sum jetoutbox.QueueStats) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.samples = append(slices.DeleteFunc(h.samples, func(s sample) bool { return at.Sub(s.at) > maxSpan }), sample{at, sum})
}

// total adds up the queues. Its lag is the worst.
func total(stats jetoutbox.Stats) (sum jetoutbox.QueueStats) {
	for _, q := range stats.Queues {
		sum.Due += q.Due
		sum.Delayed += q.Delayed
		sum.Running += q.Running
		sum.Retrying += q.Retrying
		sum.Dead += q.Dead
		sum.BlockedKeys += q.BlockedKeys
		sum.OldestDue = max(sum.OldestDue, q.OldestDue)
	}
	return sum
}

type chart struct {
	Title, Caption, Class string
	// Now and Peak are values of the series; Top, Middle and Span label the axes.
	Now, Peak, Top, Middle, Span string
	// Line and Area are SVG paths, and Dot is one for the last sample.
	Line, Area, Dot string
}

// charts needs at least one sample.
func (h *history) charts() []chart {
	h.mu.Lock()
	defer h.mu.Unlock()
	backlog := plot(h.samples, func(q jetoutbox.QueueStats) int64 { return q.Due + q.Retrying }, roundCount, number)
	backlog.Title, backlog.Caption, backlog.Class = "Backlog", "Entries that are due or retrying", "backlog"
	lag := plot(h.samples, func(q jetoutbox.QueueStats) time.Duration { return q.OldestDue }, roundLag, duration)
	lag.Title, lag.Caption, lag.Class = "Lag", "Wait of the oldest due entry", "lag"
	return []chart{backlog, lag}
}

func plot[T ~int64](samples []sample, value func(jetoutbox.QueueStats) T, round func(T) T, label func(T) string) chart {
	var peak T
	for _, s := range samples {
		peak = max(peak, value(s.sum))
	}
	last, top := samples[len(samples)-1], round(peak)
	span := max(last.at.Sub(samples[0].at), minSpan)
	var line, area strings.Builder
	var point string
	for i, s := range samples {
		x := chartWidth * (1 - last.at.Sub(s.at).Seconds()/span.Seconds())
		point = fmt.Sprintf("%.1f %.1f", x, chartHeight*(1-float64(value(s.sum))/float64(top)))
		if i == 0 || s.at.Sub(samples[i-1].at) > maxGap {
			fmt.Fprintf(&line, "M%s", point)
			fmt.Fprintf(&area, "M%.1f %d", x, chartHeight)
		}
		fmt.Fprintf(&line, "L%s", point)
		fmt.Fprintf(&area, "L%s", point)
		if i == len(samples)-1 || samples[i+1].at.Sub(s.at) > maxGap {
			fmt.Fprintf(&area, "V%dZ", chartHeight)
		}
	}
	return chart{
		Now: label(value(last.sum)), Peak: label(peak), Top: label(top), Middle: label(top / 2), Span: duration(span),
		Line: line.String(), Area: area.String(), Dot: "M" + point + "h0",
	}
}

// roundCount returns a round number, with a round half, that is at least n.
func roundCount(n int64) int64 {
	step := int64(2)
	for n > 5*step {
		step *= 10
	}
	return max(1, (n+step-1)/step) * step
}

func roundLag(d time.Duration) time.Duration {
	unit := time.Second
	for _, larger := range []time.Duration{time.Minute, time.Hour, day} {
		if d > larger {
			unit = larger
		}
	}
	return unit * time.Duration(roundCount(int64(math.Ceil(float64(d)/float64(unit)))))
}
