package testdb

import (
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/stretchr/testify/assert"
)

// behindPooler returns the database as it is reached through PgBouncer.
//
// PgBouncer 1.18 to 1.20 exits if a backend is ended while a cancel request for
// it is under way. pgx sends one, in the background, for each statement whose
// context ends, so the database is dropped only once its pool is at rest.
func behindPooler(t testing.TB, d *Database) *Database {
	t.Helper()
	console := postgresURL(t, serverDSN(t, "pgbouncer"))
	console.Path = "/pgbouncer"
	name := strings.TrimPrefix(postgresURL(t, d.DSN).Path, "/")
	t.Cleanup(func() { assert.NoError(t, awaitRest(console.String(), name), "ask PgBouncer about %s", name) })
	return d.Via(console.Host)
}

func awaitRest(consoleDSN, name string) error {
	ctx, cancel := context.WithTimeout(context.Background(), adminTimeout)
	defer cancel()
	console, err := pgconn.Connect(ctx, consoleDSN)
	if err != nil {
		return err
	}
	defer console.Close(ctx)
	// A test may leave a transaction open for good, and that one cancels nothing.
	for giveUp := time.Now().Add(3 * time.Second); time.Now().Before(giveUp); time.Sleep(5 * time.Millisecond) {
		pools, err := console.Exec(ctx, "SHOW POOLS").ReadAll()
		if err != nil || !inUse(pools[0], name) {
			return err
		}
	}
	return nil
}

func inUse(pools *pgconn.Result, name string) bool {
	return slices.ContainsFunc(pools.Rows, func(row [][]byte) bool {
		for i, field := range pools.FieldDescriptions {
			counts := field.Name == "sv_active" || strings.Contains(field.Name, "cancel")
			if counts && string(row[0]) == name && string(row[i]) != "0" {
				return true
			}
		}
		return false
	})
}
