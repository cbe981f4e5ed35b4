package sqlitedialect

import "github.com/jetoutbox/outbox/internal/query"

type storage struct{}

// Storage renders the outbox's own statements.
func (dialect) Storage() query.Dialect { return storage{} }
