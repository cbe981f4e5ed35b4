package rediswakeup

import (
	"fmt"

	"github.com/jetoutbox/outbox/dialects"
	"github.com/jetoutbox/outbox/jetoutbox"
)

// Mode names a kind of wake-up, for programs that read it from their settings.
type Mode string

// The modes.
const (
	// Auto is Redis if there is a client, and else the outbox's default. So is "".
	Auto Mode = "auto"
	// Memory stays within the process. Others find its entries by polling.
	Memory Mode = "memory"
	// Postgres is LISTEN and NOTIFY, and needs that database.
	Postgres Mode = "postgres"
	// Redis needs a client.
	Redis Mode = "redis"
)

// Select returns the value for jetoutbox.Config.WakeUp that mode means on a
// database of dialect d. That is nil where the outbox's default is the one meant.
func Select(mode Mode, d dialects.Dialect, cfg Config) (jetoutbox.WakeUp, error) {
	switch mode {
	case Auto, "":
		if !cfg.hasClient() {
			return nil, nil
		}
		return New(cfg)
	case Memory:
		return jetoutbox.MemoryWakeUp(), nil
	case Postgres:
		if d == nil || d.Name() != "postgres" {
			return nil, fmt.Errorf("rediswakeup: the mode %q needs a PostgreSQL database; use %q", mode, Auto)
		}
		return nil, nil
	case Redis:
		return New(cfg)
	}
	return nil, fmt.Errorf("rediswakeup: the mode %q is none of auto, memory, postgres and redis", mode)
}
