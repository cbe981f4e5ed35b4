package chaos

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"math"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/jetoutbox/outbox/internal/fixture"
	"github.com/jetoutbox/outbox/internal/testdb"
	"github.com/jetoutbox/outbox/jetoutbox"
)

// observer reads the database past the proxies, and plays the operator who retries dead letters.
type observer struct {
	*fixture.App
	target string

	entryRows, uniqueRows, controlRows, bytes series
	// dead has the error of each dead letter that was retried.
	dead []string
}

func newObserver(t *testing.T, d *testdb.Database) *observer {
	o := &observer{App: fixture.New(t, d, jetoutbox.Config{}), target: d.Name}
	serial := "bigint AUTO_INCREMENT"
	switch d.Name {
	case testdb.SQLite:
		serial = "integer"
	case testdb.Postgres:
		serial = "bigserial"
		// At the default of a minute, a run would end before the table's size levels off.
		o.Exec("ALTER SYSTEM SET autovacuum_naptime = '5s'")
		o.Exec("SELECT pg_reload_conf()")
	}
	o.Exec("CREATE TABLE business (n " + serial + " PRIMARY KEY, calls text NOT NULL)")
	o.Exec("CREATE TABLE effects (n " + serial + " PRIMARY KEY, id bigint NOT NULL)")
	return o
}

// watch samples the tables and retries dead letters until stop is called.
func (o *observer) watch() (stop func()) {
	ctx, cancel := context.WithCancel(o.T.Context())
	var done sync.WaitGroup
	done.Go(func() {
		for pause(ctx, 4*sampleEvery) {
			o.sample(ctx, &o.entryRows, "SELECT count(*) FROM jetoutbox")
			// The keys of waiting entries are part of the backlog, whose mix depends on the machine's pace.
			o.sample(ctx, &o.uniqueRows, "SELECT count(*) - (SELECT count(unique_hash) FROM jetoutbox) FROM jetoutbox_unique")
			o.sample(ctx, &o.controlRows, "SELECT count(*) FROM jetoutbox_control")
			if query := o.sizeQuery(); query != "" {
				o.sample(ctx, &o.bytes, query)
			}
			_ = o.retryDead(ctx) // the database may be down
		}
	})
	stop = func() { cancel(); done.Wait() }
	o.T.Cleanup(stop)
	return stop
}

// sample skips its turn while the database is down. A series that stays empty is not flat.
func (o *observer) sample(ctx context.Context, into *series, query string) {
	var n int64
	if o.DB.QueryRowContext(ctx, query).Scan(&n) == nil {
		*into = append(*into, n)
	}
}

// sizeQuery asks for the bytes of the main table and its indexes. SQLite tells only those of the whole file.
func (o *observer) sizeQuery() string {
	const ours = " WHERE name = CONCAT(DATABASE(), '/jetoutbox')"
	return map[string]string{
		testdb.Postgres: "SELECT pg_total_relation_size('jetoutbox')",
		testdb.MySQL:    "SELECT file_size FROM information_schema.innodb_tablespaces" + ours,
		testdb.MariaDB:  "SELECT file_size FROM information_schema.innodb_sys_tablespaces" + ours,
	}[o.target]
}

func (o *observer) retryDead(ctx context.Context) error {
	entries, err := o.List(ctx, jetoutbox.Filter{State: jetoutbox.Dead})
	for _, entry := range entries {
		o.dead = append(o.dead, fmt.Sprintf("%s %s: %s", entry.Name, entry.Payload, entry.LastError))
		if _, err := o.Retry(ctx, jetoutbox.Filter{IDs: []string{entry.ID}}); err != nil {
			return err
		}
	}
	return err
}

// unfinished describes the entries, and the unique keys whose retention has not begun.
func (o *observer) unfinished() (left []string) {
	o.each("SELECT id, name, order_key, state, attempts, losses, lease_until FROM jetoutbox ORDER BY id", func(rows *sql.Rows) error {
		var id, name, key, state, attempts, losses, leaseUntil string
		err := rows.Scan(&id, &name, &key, &state, &attempts, &losses, &leaseUntil)
		left = append(left, fmt.Sprintf("entry %s of %s, key %q, state %s, %s attempts, %s losses, leased until %s",
			id, name, key, state, attempts, losses, leaseUntil))
		return err
	})
	o.each(fmt.Sprint("SELECT unique_key FROM jetoutbox_unique WHERE expires_at = ", int64(math.MaxInt64)), func(rows *sql.Rows) error {
		var key string
		err := rows.Scan(&key)
		left = append(left, "unique key "+key)
		return err
	})
	return left
}

// awaitEnd waits for as long as the workers get closer to an empty outbox.
func (o *observer) awaitEnd() {
	least, at := len(o.unfinished()), time.Now()
	for least > 0 && time.Since(at) < fixture.Patience && pause(o.T.Context(), sampleEvery) {
		require.NoError(o.T, o.retryDead(o.T.Context()))
		if n := len(o.unfinished()); n < least {
			least, at = n, time.Now()
		}
	}
}

func (o *observer) gather(h *history) evidence {
	e := evidence{history: h, committed: map[int64]call{}, left: o.unfinished()}
	o.each("SELECT calls FROM business", func(rows *sql.Rows) error {
		var list []byte
		var calls []call
		if err := rows.Scan(&list); err != nil {
			return err
		}
		err := json.Unmarshal(list, &calls)
		for _, c := range calls {
			e.committed[c.ID] = c
		}
		return err
	})
	for _, id := range o.Ints("SELECT id FROM effects ORDER BY n") {
		e.effects = append(e.effects, int64(id))
	}
	return e
}

func (o *observer) each(query string, row func(*sql.Rows) error) {
	rows, err := o.DB.QueryContext(o.T.Context(), query)
	require.NoError(o.T, err)
	defer rows.Close()
	for rows.Next() {
		require.NoError(o.T, row(rows))
	}
	require.NoError(o.T, rows.Err())
}

// judgeGrowth fails the test unless every measure is flat, and returns their figures.
func (o *observer) judgeGrowth(h *history) string {
	const kib = 1 << 10
	var figures []string
	judge := func(name string, s series, unit, slack int64) {
		early, late := s.ends()
		assert.True(o.T, s.flat(slack), "%s grew from %d to %d, in %d samples", name, early/unit, late/unit, len(s))
		figures = append(figures, fmt.Sprintf("%s %d -> %d", name, early/unit, late/unit))
	}
	judge("heap KiB", h.heap, kib, 2<<20)
	judge("goroutines", h.goroutines, 1, 20)
	judge("entry rows", o.entryRows, 1, maxBacklog)
	judge("unique rows", o.uniqueRows, 1, 3*uniqueKeysPerSecond*int64(uniqueRetention/time.Second))
	judge("control rows", o.controlRows, 1, 1000)
	if o.sizeQuery() != "" {
		judge("table KiB", o.bytes, kib, 16<<20)
	}
	return strings.Join(figures, ", ")
}
