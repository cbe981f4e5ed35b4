package txctx_test

import (
	"bytes"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/jetoutbox/outbox/dialects"
	"github.com/jetoutbox/outbox/internal/faultproxy"
	"github.com/jetoutbox/outbox/internal/testdb"
	"github.com/jetoutbox/outbox/txctx"
)

func onMySQL(t *testing.T, test func(t *testing.T, f *fixture)) {
	t.Helper()
	for _, target := range []string{testdb.MySQL, testdb.MariaDB} {
		t.Run(target, func(t *testing.T) {
			t.Parallel()
			bothPools(test)(t, testdb.New(t, target))
		})
	}
}

func TestHandWrittenTransactionControlIsRefused(t *testing.T) {
	t.Parallel()
	each(t, func(t *testing.T, f *fixture) {
		require.NoError(t, f.RunTx(t.Context(), func(ctx context.Context, tx *txctx.Tx) error {
			for _, query := range []string{"COMMIT", " /* x */ rollback", "SAVEPOINT a", "SELECT 1; COMMIT", "BEGIN"} {
				_, err := tx.Exec(query)
				require.ErrorIs(t, err, txctx.ErrTxControl, query)
				require.ErrorIs(t, tx.QueryRow(query).Err(), txctx.ErrTxControl, query)
			}
			return f.insert(ctx, 1)
		}))
		assert.Equal(t, []int{1}, f.ids(t))
	})
}

func TestEndingTheUnderlyingTransactionIsRefusedOrReported(t *testing.T) {
	t.Parallel()
	each(t, func(t *testing.T, f *fixture) {
		for _, end := range []func(*sql.Tx) error{(*sql.Tx).Rollback, (*sql.Tx).Commit} {
			var direct error
			err := f.RunTx(t.Context(), func(ctx context.Context, tx *txctx.Tx) error {
				require.NoError(t, f.insert(ctx, 1))
				require.NoError(t, f.buffer(ctx, tx, "a", 2))
				raw, err := tx.SQL()
				require.NoError(t, err)
				direct = end(raw)
				return nil
			})
			if f.plain {
				require.ErrorIs(t, err, txctx.ErrCommitUnknown)
				assert.Contains(t, f.log.all(), "a unknown")
				continue
			}
			require.ErrorIs(t, direct, txctx.ErrTxControl)
			require.ErrorIs(t, err, txctx.ErrTxControl)
			require.NotErrorIs(t, err, txctx.ErrCommitUnknown)
			assert.Empty(t, f.ids(t))
		}
	})
}

func TestAnImplicitCommitIsRefusedOrReported(t *testing.T) {
	t.Parallel()
	onMySQL(t, func(t *testing.T, f *fixture) {
		_, err := f.Pool().ExecContext(t.Context(), "CREATE PROCEDURE IF NOT EXISTS sneak() COMMIT")
		require.NoError(t, err)
		err = f.RunTx(t.Context(), func(ctx context.Context, tx *txctx.Tx) error {
			require.NoError(t, f.buffer(ctx, tx, "a", 1))
			_, err := tx.Exec("TRUNCATE items")
			require.ErrorIs(t, err, txctx.ErrTxControl)
			_, err = tx.Exec("CREATE TEMPORARY TABLE scratch (id INT)")
			require.NoError(t, err)
			_, err = tx.Exec("CALL sneak()")
			require.ErrorIs(t, err, txctx.ErrCommitUnknown)
			return nil
		})
		require.ErrorIs(t, err, txctx.ErrCommitUnknown)
		assert.Equal(t, []string{"a unknown"}, f.log.all())
		assert.Empty(t, f.ids(t))
	})
}

func TestAProcedureThatEndsTheTransactionIsNoticedWhateverItDoesNext(t *testing.T) {
	t.Parallel()
	onMySQL(t, func(t *testing.T, f *fixture) {
		const fail = "SIGNAL SQLSTATE '45000'"
		for name, c := range map[string]struct {
			body        string
			fails, ends bool
		}{
			"selects":       {"SELECT 1", false, false},
			"refuses":       {fail, true, false},
			"begins_again":  {"COMMIT; START TRANSACTION; SELECT 1", false, true},
			"commits_first": {"START TRANSACTION; SELECT 1; ROLLBACK; " + fail, true, true},
		} {
			_, err := f.Pool().ExecContext(t.Context(), "CREATE PROCEDURE IF NOT EXISTS "+name+"() BEGIN "+c.body+"; END")
			require.NoError(t, err)
			for way, send := range ways() {
				err := f.RunTx(t.Context(), func(ctx context.Context, tx *txctx.Tx) error {
					require.NoError(t, f.buffer(ctx, tx, "a", 1))
					call := func(ctx context.Context, tx *txctx.Tx) error { return send(ctx, tx, "CALL "+name+"()") }
					if c.ends {
						_ = call(ctx, tx)
					} else { // a savepoint around it raises no false alarm
						assert.Equal(t, c.fails, tx.RunTx(ctx, call) != nil, "%s by %s", name, way)
					}
					return nil
				})
				if c.ends {
					require.ErrorIs(t, err, txctx.ErrCommitUnknown, "%s by %s", name, way)
					assert.Empty(t, f.ids(t))
					continue
				}
				require.NoError(t, err, "%s by %s", name, way)
				assert.Equal(t, []int{1}, f.ids(t))
				_, err = f.Pool().ExecContext(t.Context(), "DELETE FROM items")
				require.NoError(t, err)
			}
		}
	})
}

func TestARollbackAfterAProcedureHasCommittedIsNotReportedAsOne(t *testing.T) {
	t.Parallel()
	onMySQL(t, func(t *testing.T, f *fixture) {
		_, err := f.Pool().ExecContext(t.Context(), "CREATE PROCEDURE IF NOT EXISTS commits() BEGIN COMMIT; START TRANSACTION; SELECT 1; END")
		require.NoError(t, err)
		for way, send := range ways() {
			err := f.RunTx(t.Context(), func(ctx context.Context, tx *txctx.Tx) error {
				tx.AfterRollback(func(context.Context) { t.Error("the hook ran, by", way) })
				_ = send(ctx, tx, "CALL commits()")
				return errors.New("changed its mind")
			})
			assert.ErrorIs(t, err, txctx.ErrCommitUnknown, way)
		}
	})
}

func TestAHarmlessProcedureRunsInATransactionAdoptedFromAnotherManager(t *testing.T) {
	t.Parallel()
	onMySQL(t, func(t *testing.T, f *fixture) {
		_, err := f.Pool().ExecContext(t.Context(), "CREATE PROCEDURE IF NOT EXISTS harmless() DO 1")
		require.NoError(t, err)
		assert.NoError(t, f.RunTx(t.Context(), func(ctx context.Context, tx *txctx.Tx) error {
			raw, err := tx.SQL()
			require.NoError(t, err)
			_, err = txctx.NewManager(f.Pool(), f.Dialect()).Adopt(ctx, raw).ExecContext(ctx, "CALL harmless()")
			return err
		}))
	})
}

// ways are the routes by which a statement's error reaches the caller.
func ways() map[string]func(context.Context, *txctx.Tx, string) error {
	return map[string]func(context.Context, *txctx.Tx, string) error{
		"Exec": func(ctx context.Context, tx *txctx.Tx, query string) error {
			_, err := tx.ExecContext(ctx, query)
			return err
		},
		"Rows": func(ctx context.Context, tx *txctx.Tx, query string) error {
			return dialects.Run(ctx, tx, dialects.Statement{SQL: query, Row: func(dialects.Scanner) error { return nil }})
		},
		"Stmt": func(ctx context.Context, tx *txctx.Tx, query string) error {
			stmt, err := tx.PrepareContext(ctx, query)
			if err != nil {
				return err
			}
			defer stmt.Close()
			_, err = stmt.ExecContext(ctx)
			return err
		},
	}
}

// ignoreFatalError checks a transaction whose function carries on after fail has made the server end it.
func (f *fixture) ignoreFatalError(t *testing.T, way string, fail func(context.Context, *txctx.Tx) error) {
	t.Helper()
	before := f.ids(t)
	err := f.RunTx(t.Context(), func(ctx context.Context, tx *txctx.Tx) error {
		require.NoError(t, f.insert(ctx, 50))
		require.NoError(t, f.buffer(ctx, tx, "a", 51))
		require.Error(t, fail(ctx, tx), way)
		if way == "Exec" || !f.plain {
			require.ErrorIs(t, f.insert(ctx, 52), txctx.ErrAborted, way)
			require.ErrorIs(t, f.buffer(ctx, tx, "a", 53), txctx.ErrAborted, way)
		}
		return nil
	})
	require.Error(t, err, way)
	assert.Equal(t, before, f.ids(t), way)
}

func TestADeadlockVictimThatIgnoresTheErrorWritesNothing(t *testing.T) {
	t.Parallel()
	onMySQL(t, func(t *testing.T, f *fixture) {
		require.NoError(t, f.insert(t.Context(), 1))
		for way, send := range ways() {
			rival := f.rawTx(t)
			// InnoDB picks the transaction that has written less.
			for id := 100; id < 120; id++ {
				_, err := rival.ExecContext(t.Context(), insertSQL(id))
				require.NoError(t, err)
			}
			f.ignoreFatalError(t, way, func(ctx context.Context, tx *txctx.Tx) error {
				var wg sync.WaitGroup
				defer wg.Wait()
				wg.Go(func() {
					_, err := rival.ExecContext(ctx, "UPDATE items SET n = 1 WHERE id = 50")
					assert.NoError(t, err)
					assert.NoError(t, rival.Rollback())
				})
				return send(ctx, tx, "SELECT id FROM items WHERE id >= 100 FOR UPDATE")
			})
		}
	})
}

func TestAWriteThatSQLiteAbortsLeavesNothingHalfWritten(t *testing.T) {
	t.Parallel()
	bothPools(func(t *testing.T, f *fixture) {
		const endless = "WITH RECURSIVE c(x) AS (SELECT 1 UNION ALL SELECT x + 1 FROM c) INSERT INTO items (id) SELECT x FROM c WHERE x < 0"
		for way, send := range ways() {
			f.ignoreFatalError(t, way, func(ctx context.Context, tx *txctx.Tx) error {
				ctx, cancel := context.WithTimeout(ctx, 300*time.Millisecond)
				defer cancel()
				return send(ctx, tx, endless)
			})
			f.ignoreFatalError(t, way, func(ctx context.Context, tx *txctx.Tx) error {
				return send(ctx, tx, "INSERT OR ROLLBACK INTO items (id) VALUES (50)")
			})
		}
	})(t, testdb.New(t, testdb.SQLite))
}

func TestRetryRepeatsTheLoserOfADeadlock(t *testing.T) {
	t.Parallel()
	testdb.Servers(t, bothPools(func(t *testing.T, f *fixture) {
		require.NoError(t, f.insert(t.Context(), 0))
		require.NoError(t, f.insert(t.Context(), 1))
		var calls atomic.Int32
		var locked, done sync.WaitGroup
		locked.Add(2)
		for first := range 2 {
			meet := sync.OnceFunc(func() { locked.Done(); locked.Wait() })
			done.Go(func() {
				assert.NoError(t, f.RunTx(t.Context(), func(ctx context.Context, tx *txctx.Tx) error {
					calls.Add(1)
					for _, id := range []int{first, 1 - first} {
						if _, err := tx.ExecContext(ctx, fmt.Sprint("UPDATE items SET n = n + 1 WHERE id = ", id)); err != nil {
							return err
						}
						meet()
					}
					return nil
				}, txctx.Retry(10)))
			})
		}
		done.Wait()
		var sum int
		require.NoError(t, f.Pool().QueryRowContext(t.Context(), "SELECT SUM(n) FROM items").Scan(&sum))
		assert.Equal(t, 4, sum)
		assert.Greater(t, calls.Swap(0), int32(2))

		require.ErrorIs(t, f.Run(t.Context(), func(context.Context) error { calls.Add(1); return errBoom }, txctx.Retry(3)), errBoom)
		assert.Equal(t, int32(1), calls.Load(), "other errors are not retried")
	}))
}

func TestAConnectionLostDuringCommitHasAnUnknownOutcome(t *testing.T) {
	t.Parallel()
	testdb.Servers(t, bothPools(func(t *testing.T, direct *fixture) {
		proxy := faultproxy.New(t, direct.d.Addr)
		f := newFixture(t, direct.d.Via(proxy.Addr()), direct.plain)
		for id, cut := range []func(string) <-chan struct{}{proxy.CutBefore, proxy.CutAfter} {
			require.ErrorIs(t, f.RunTx(t.Context(), func(ctx context.Context, tx *txctx.Tx) error {
				f.hookBoth(tx)
				defer cut("COMMIT")
				return f.insert(ctx, id)
			}, txctx.Retry(3)), txctx.ErrCommitUnknown)
		}
		assert.Equal(t, []int{1}, direct.ids(t))
		assert.Empty(t, f.log.all())
		assert.Equal(t, []string{"begin 0", "commit_unknown 0", "begin 0", "commit_unknown 0"}, f.events.all())

		err := f.Run(t.Context(), func(ctx context.Context) error {
			require.NoError(t, f.insert(ctx, 2))
			proxy.CutAll()
			require.Error(t, f.insert(ctx, 3))
			return nil
		})
		require.ErrorIs(t, err, txctx.ErrAborted, "a loss before COMMIT is a certain rollback")
	}))
}

func TestAContextCancelledDuringCommitStillReportsTheCommit(t *testing.T) {
	t.Parallel()
	testdb.Servers(t, bothPools(func(t *testing.T, direct *fixture) {
		proxy := faultproxy.New(t, direct.d.Addr)
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		proxy.SetDelay(20 * time.Millisecond) // the driver has time to notice
		f := newFixture(t, direct.d.Via(onCommit(t, proxy.Addr(), cancel)), direct.plain)
		require.NoError(t, f.RunTx(ctx, func(ctx context.Context, tx *txctx.Tx) error {
			f.hookBoth(tx)
			return f.insert(ctx, 1)
		}))
		require.Error(t, ctx.Err())
		assert.Equal(t, []string{"committed"}, f.log.all())
		assert.Equal(t, []int{1}, direct.ids(t))
	}))
}

// onCommit relays one connection to target, and calls fn when the client sends COMMIT.
func onCommit(t *testing.T, target string, fn func()) (addr string) {
	t.Helper()
	ln, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	server, err := new(net.Dialer).DialContext(t.Context(), "tcp", target)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, errors.Join(ln.Close(), server.Close())) })
	go func() {
		client, err := ln.Accept()
		if err != nil {
			return
		}
		defer client.Close()
		go func() { _, _ = io.Copy(server, io.TeeReader(client, commitSpy(fn))) }()
		_, _ = io.Copy(client, server)
	}()
	return ln.Addr().String()
}

type commitSpy func()

func (fn commitSpy) Write(p []byte) (int, error) {
	if bytes.Contains(bytes.ToUpper(p), []byte("COMMIT")) {
		fn()
	}
	return len(p), nil
}
