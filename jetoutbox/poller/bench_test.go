package poller_test

import (
	"context"
	"database/sql"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/jetoutbox/outbox/internal/testdb"
	"github.com/jetoutbox/outbox/jetoutbox"
	"github.com/jetoutbox/outbox/listener"
)

// BenchmarkDrain compares the poller with the usual loop. Run it with -benchtime 20000x.
func BenchmarkDrain(b *testing.B) {
	for _, target := range []string{testdb.SQLite, testdb.Postgres, testdb.MySQL, testdb.MariaDB} {
		b.Run(target+"/poller", func(b *testing.B) {
			var left sync.WaitGroup
			left.Add(b.N)
			finished := listener.EntryListener{Succeeded: func(context.Context, jetoutbox.Entry) { left.Done() }}
			a := newApp(b, testdb.New(b, target), jetoutbox.Config{Listeners: []listener.EntryListener{finished}})
			measure(b, a, func() {
				start(a, "bench", a.config(nothing))
				left.Wait()
			})
		})
		b.Run(target+"/loop", func(b *testing.B) {
			a := newApp(b, testdb.New(b, target), jetoutbox.Config{})
			measure(b, a, func() {
				var group sync.WaitGroup
				for range 8 {
					group.Go(func() {
						var err error
						for err == nil {
							err = claimOne(a.DB, target)
						}
						assert.ErrorIs(b, err, sql.ErrNoRows)
					})
				}
				group.Wait()
			})
		})
	}
}

func measure(b *testing.B, a *app, drain func()) {
	a.add(1, b.N, 1)
	if a.Txm.Dialect().Name() == "postgres" {
		a.Exec("ANALYZE messages")
	}
	b.ResetTimer()
	started := time.Now()
	drain()
	b.StopTimer()
	b.ReportMetric(float64(b.N)/time.Since(started).Seconds(), "rows/s")
	a.awaitDone(b.N)
}

func claimOne(db *sql.DB, target string) error {
	tx, err := db.BeginTx(context.Background(), &sql.TxOptions{Isolation: sql.LevelReadCommitted})
	if err != nil {
		return err
	}
	defer tx.Rollback()
	query := "SELECT id, subscriber_id, state, body, errors, locked FROM messages WHERE state = 'new' ORDER BY id LIMIT 1"
	if target != testdb.SQLite {
		query += " FOR UPDATE SKIP LOCKED"
	}
	var m Messages
	if err := tx.QueryRow(query).Scan(&m.ID, &m.SubscriberID, &m.State, &m.Body, &m.Errors, &m.Locked); err != nil {
		return err
	}
	if _, err := tx.Exec(fmt.Sprintf("UPDATE messages SET state = 'done' WHERE id = %d", m.ID)); err != nil {
		return err
	}
	return tx.Commit()
}
