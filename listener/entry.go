package listener

import (
	"context"
	"time"
)

// State is where an entry is in its life.
type State string

// The states.
const (
	// Due entries wait for a worker, or for their turn in their ordering key.
	Due State = "due"
	// Delayed entries wait for their time.
	Delayed State = "delayed"
	// Running entries are held by a process, which runs them or is about to.
	Running State = "running"
	// Retrying entries have failed and wait for their next attempt.
	Retrying State = "retrying"
	// Dead entries wait for somebody to retry or discard them.
	Dead State = "dead"
	// Archived entries have finished. They are kept only if archiving is on.
	Archived State = "archived"
)

// Entry is a recorded call of a task, or an event of a channel.
type Entry struct {
	// ID is the same on every attempt and unique across databases: use it as an
	// idempotency key.
	ID string
	// Name is the name that the task was scheduled under, or "@" and the channel's name.
	Name string
	// Queue is the task's queue, or "@" and the channel's name.
	Queue string
	// Table is the table that stores it.
	Table string
	// Type, AggregateID and Headers are an event's.
	Type, AggregateID string
	Headers           map[string]string
	State             State
	// Attempt counts the attempts made. In a handler it includes the current one.
	Attempt             int
	OrderKey, UniqueKey string
	// Payload is the encoded arguments, or the event's payload. Do not change it.
	Payload []byte
	// Values were captured from the context that scheduled the entry.
	Values map[string]string
	// CreatedAt is when the entry was stored, by the clock of the host that did it.
	CreatedAt time.Time
	// RunAt is when the entry is due; for a dead or archived one, when it ended.
	RunAt time.Time
	// Holder is the instance that holds a running entry.
	Holder    string
	LastError string
	// Errors are up to five failures, oldest first: the latest ones, and the
	// first since the entry was stored or retried.
	Errors []Failure
	// Recovered is set, for a run, if no hand-over or wake-up led to it: a poll
	// found the entry, or its last holder had lost the lease.
	Recovered bool
}

// Failure is one failed attempt.
type Failure struct {
	At      time.Time `json:"at"`
	Attempt int       `json:"attempt"`
	Error   string    `json:"error"`
	// Fatal is set if it made the entry a dead letter.
	Fatal bool `json:"fatal,omitempty"`
}

// EntryListener follows entries through their life. Set the functions you need.
// Each is called once the change is committed, in the process that made it, and
// may be missed in a crash. They run on the outbox's own goroutines, so keep
// them short. A panic in one is logged and affects nothing else.
type EntryListener struct {
	Scheduled func(context.Context, Entry)
	Succeeded func(context.Context, Entry)
	// Failed is called for a failed attempt that another will follow, and Dead
	// for the last.
	Failed func(context.Context, Entry, error)
	Dead   func(context.Context, Entry, error)
}
