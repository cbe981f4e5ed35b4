package jetoutbox

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"net/http"
	"slices"
	"time"

	"github.com/jetoutbox/outbox/internal/cached"
)

// HealthConfig says what counts as healthy. A negative threshold or maximum turns its check off.
type HealthConfig struct {
	// PressureThreshold is the [QueueLoad.Pressure] above which a queue is degraded. Default: 0.8.
	PressureThreshold float64
	// MaxLag is how long an entry may be due before its queue is degraded. Default: 5 minutes.
	MaxLag time.Duration
	// MaxDead is how many dead letters a queue may have and not be degraded. Default: none.
	MaxDead int64
	// RequireRun makes the outbox down while Run is not working. Set it in a worker.
	RequireRun bool
	// Timeout bounds the wait for the database and the wake-up. Default: 2 s.
	Timeout time.Duration
	// CacheFor is how long their answers are used again. A slow one is kept for four
	// times as long as it took, if that is longer. Default: 5 s.
	CacheFor time.Duration
}

// HealthStatus is the verdict on an outbox or a part of it.
type HealthStatus string

// The verdicts.
const (
	HealthOK HealthStatus = "ok"
	// HealthDegraded needs a person's attention. The process can still record
	// entries, so taking it out of service would cure nothing.
	HealthDegraded HealthStatus = "degraded"
	// HealthDown means that this process cannot do its job.
	HealthDown HealthStatus = "down"
)

// Health is the state of an outbox. Its JSON has no error texts, since those may hold secrets.
type Health struct {
	// Status is down if the database does not answer, or [HealthConfig.RequireRun]
	// is not met, and degraded if any other part is not ok.
	Status HealthStatus `json:"status"`
	// Running tells whether Run is working in this process.
	Running  bool        `json:"running"`
	Database HealthCheck `json:"database"`
	// WakeUp is down while workers depend on their poll.
	WakeUp HealthCheck `json:"wake_up"`
	// Counts is down if the queues' entries could not be counted. Their figures
	// date from CountedAt, which a slow count leaves further back than CacheFor.
	Counts    HealthCheck   `json:"counts"`
	CountedAt time.Time     `json:"counted_at,omitzero"`
	Queues    []QueueHealth `json:"queues"`
}

// HealthCheck tells whether something that the outbox depends on answers.
type HealthCheck struct {
	Status HealthStatus `json:"status"`
	Err    error        `json:"-"`
}

// QueueHealth is the state of a queue or a channel.
type QueueHealth struct {
	// Name is the queue's, or "@" and the channel's.
	Name   string       `json:"name"`
	Status HealthStatus `json:"status"`
	// Problems has any of "sink", "pressure", "lag" and "dead".
	Problems []string `json:"problems,omitempty"`
	// Working tells whether this process runs its tasks, or publishes its events.
	Working bool `json:"working"`
	Paused  bool `json:"paused"`
	// Pressure and SinkError are this process's; see [QueueLoad].
	Pressure  float64 `json:"pressure"`
	SinkError error   `json:"-"`
	// Backlog counts the entries that are due, running or retrying, in all processes.
	Backlog int64 `json:"backlog"`
	// LagSeconds is how long the oldest due entry has been due.
	LagSeconds float64 `json:"lag_seconds"`
	Dead       int64   `json:"dead"`
}

const (
	// countTimeout is long because a count of a large backlog may be.
	countTimeout = time.Minute
	// wakeNobody is a wake-up for a table that cannot exist.
	wakeNobody = "?"
)

// healthCache holds the answers that Health has to ask a server for.
type healthCache struct {
	database, wakeUp cached.Value[struct{}]
	backlog          cached.Value[[]QueueHealth]
}

// Health reports on the outbox. However often it is called, it asks the database
// and the wake-up at most once in cfg.CacheFor.
func (o *Outbox) Health(ctx context.Context, cfg HealthConfig) Health {
	cache, maxAge, timeout := &o.health, cmp.Or(cfg.CacheFor, 5*time.Second), cmp.Or(max(cfg.Timeout, 0), 2*time.Second)
	ping := cache.database.Ask(maxAge, timeout, func(ctx context.Context) (struct{}, error) {
		return struct{}{}, o.txm.Pool().PingContext(ctx)
	})
	wake := cache.wakeUp.Ask(maxAge, timeout, func(ctx context.Context) (struct{}, error) { return struct{}{}, o.tryWakeUp(ctx) })
	count := cache.backlog.Ask(maxAge, max(timeout, countTimeout), o.countQueues)

	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	database, late := ping.Await(ctx)
	h := Health{Status: HealthOK, Running: true, Database: checkOf(cmp.Or(late, database.Err))}

	wakeUp, late := wake.Await(ctx)
	deaf := cmp.Or(late, wakeUp.Err)
	for _, e := range o.allEngines() {
		status := e.Status()
		h.Running = h.Running && status.Running
		// Behind a connection pooler, polling is how things are meant to work.
		if deaf == nil && !errors.Is(status.WakeUp, errors.ErrUnsupported) {
			deaf = status.WakeUp
		}
	}
	h.WakeUp = checkOf(deaf)

	counts, late := count.Await(ctx)
	if counts.At.IsZero() {
		counts.Err = late
	}
	if h.Counts = checkOf(counts.Err); counts.Err == nil {
		h.CountedAt = counts.At.UTC()
	}
	h.Queues = o.judgeQueues(counts.Value, cfg)

	switch {
	case h.Database.Err != nil || cfg.RequireRun && !h.Running:
		h.Status = HealthDown
	case h.WakeUp.Err != nil || h.Counts.Err != nil || slices.ContainsFunc(h.Queues, func(q QueueHealth) bool { return q.Status != HealthOK }):
		h.Status = HealthDegraded
	}
	return h
}

// HealthHandler serves [Outbox.Health] as JSON, with status 503 when it is down and else 200.
func (o *Outbox) HealthHandler(cfg HealthConfig) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		h := o.Health(r.Context(), cfg)
		w.Header().Set("Content-Type", "application/json")
		w.Header().Set("Cache-Control", "no-store")
		if h.Status == HealthDown {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
		_ = json.NewEncoder(w).Encode(h) // it fails only if the client has gone
	})
}

func checkOf(err error) HealthCheck {
	if err != nil {
		return HealthCheck{HealthDown, err}
	}
	return HealthCheck{Status: HealthOK}
}

// tryWakeUp tests sending, which an idle process would otherwise never do.
func (o *Outbox) tryWakeUp(ctx context.Context) error {
	if err := o.config.WakeUp.Notify(ctx, wakeNobody); err != nil {
		return err
	}
	for _, e := range o.allEngines() {
		if err := e.Status().WakeUp; err != nil && !errors.Is(err, errors.ErrUnsupported) {
			e.Wake() // makes up for those that were lost, and its success clears the failure
		}
	}
	return nil
}

func (o *Outbox) countQueues(ctx context.Context) (queues []QueueHealth, err error) {
	stats, err := o.Stats(ctx)
	if err != nil {
		return nil, err
	}
	for _, q := range stats.Queues {
		queues = append(queues, QueueHealth{
			Name: q.Name, Paused: q.Paused, Backlog: q.Due + q.Running + q.Retrying, LagSeconds: q.OldestDue.Seconds(), Dead: q.Dead,
		})
	}
	return queues, nil
}

// judgeQueues adds this process's figures, which are there even if the counts are not.
func (o *Outbox) judgeQueues(counted []QueueHealth, cfg HealthConfig) []QueueHealth {
	byName := map[string]QueueHealth{}
	for _, q := range counted {
		byName[q.Name] = q
	}
	for _, load := range o.Load() {
		q := byName[load.Name]
		q.Working, q.Pressure, q.SinkError = true, load.Pressure(), load.SinkError
		byName[load.Name] = q
	}
	queues := make([]QueueHealth, 0, len(byName))
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		q := byName[name]
		q.Name = name
		q.judge(cfg)
		queues = append(queues, q)
	}
	return queues
}

func (q *QueueHealth) judge(cfg HealthConfig) {
	q.Status = HealthOK
	note := func(problem string, found bool) {
		if found {
			q.Status, q.Problems = HealthDegraded, append(q.Problems, problem)
		}
	}
	over := func(value, limit float64) bool { return limit >= 0 && value > limit }
	note("sink", q.SinkError != nil)
	note("pressure", over(q.Pressure, cmp.Or(cfg.PressureThreshold, 0.8)))
	note("lag", over(q.LagSeconds, cmp.Or(cfg.MaxLag, 5*time.Minute).Seconds()))
	note("dead", over(float64(q.Dead), float64(cfg.MaxDead)))
}
