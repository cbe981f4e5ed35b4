package main

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"

	jetmysql "github.com/go-jet/jet/v2/mysql"
	jet "github.com/go-jet/jet/v2/postgres"
	jetsqlite "github.com/go-jet/jet/v2/sqlite"
	"golang.org/x/sync/errgroup"

	"github.com/jetoutbox/outbox/jetoutbox"
	"github.com/jetoutbox/outbox/jetoutbox/poller"
	"github.com/jetoutbox/outbox/txctx"
)

// The states of a row of the application's table.
const (
	rowNew = iota
	rowInProgress
	rowDone
)

const loopWorkers = 8

// messageTable is an application's table of work, with the way to work it.
type messageTable struct {
	t      *trial
	db     *sql.DB
	worker func(context.Context) error
}

func createMessages(ctx context.Context, t *trial) error {
	_, err1 := t.check.ExecContext(ctx, "CREATE TABLE messages (id bigint PRIMARY KEY, state integer NOT NULL, pad text NOT NULL)")
	_, err2 := t.check.ExecContext(ctx, "CREATE INDEX messages_state ON messages (state, id)")
	return errors.Join(err1, err2)
}

func (s messageTable) commit(ctx context.Context, b batch) error {
	return s.t.commitSQL(ctx, s.db, b, func(tx *sql.Tx) error {
		rows := make([]string, b.n)
		for i := range rows {
			rows[i] = fmt.Sprintf("(%d, %d, '%s')", b.first+i, rowNew, s.t.pad) // letters and digits
		}
		_, err := tx.ExecContext(ctx, "INSERT INTO messages VALUES "+strings.Join(rows, ", "))
		return err
	})
}

func (s messageTable) work(ctx context.Context) error { return s.worker(ctx) }
func (messageTable) table() string                    { return "messages" }

func (messageTable) unfinished() string {
	return fmt.Sprintf("SELECT id FROM messages WHERE state < %d ORDER BY state DESC, id DESC LIMIT 1", rowDone)
}

// Messages is the table's model. jet finds its columns by this name.
type Messages struct {
	ID  int64 `sql:"primary_key"`
	Pad string
}

// These have the shape of the tables from jet's generator.
type (
	postgresTable struct {
		jet.Table
		AllColumns jet.ColumnList
	}
	mysqlTable struct {
		jetmysql.Table
		AllColumns jet.ColumnList
	}
	sqliteTable struct {
		jetsqlite.Table
		AllColumns jet.ColumnList
	}
)

func generatedTable(db string, all jet.ColumnList) poller.Table {
	switch db {
	case postgres:
		return &postgresTable{jet.NewTable("", "messages", "", all...), all}
	case mysql:
		return &mysqlTable{jetmysql.NewTable("", "messages", "", all...), all}
	}
	return &sqliteTable{jetsqlite.NewTable("", "messages", "", all...), all}
}

func openPoller(ctx context.Context, t *trial) (system, error) {
	db, err := t.dialectPool()
	if err := errors.Join(err, createMessages(ctx, t)); err != nil {
		return nil, err
	}
	outbox, err := jetoutbox.New(ctx, txctx.NewManager(db, t.db.dialect), jetoutbox.Config{})
	if err != nil {
		return nil, err
	}
	id, state, pad := jet.IntegerColumn("id"), jet.IntegerColumn("state"), jet.StringColumn("pad")
	table := generatedTable(t.db.name, jet.ColumnList{id, state, pad})
	p, err := poller.New(ctx, outbox, "messages", poller.Config[Messages]{
		Table: table, ID: id, State: poller.IntState(state, rowNew, rowInProgress, rowDone), Columns: jet.ProjectionList{id, pad},
		Handler: func(_ context.Context, _ *txctx.Tx, m Messages) error { return t.handle(job{int(m.ID), m.Pad}, nil) },
	})
	if err != nil {
		return nil, err
	}
	return messageTable{t, db, p.Run}, nil
}

// openLoop is what people write by hand. Each worker ends when it finds no row.
func openLoop(ctx context.Context, t *trial) (system, error) {
	db, err := t.bestPlainPool()
	s := messageTable{t: t, db: db}
	s.worker = func(ctx context.Context) error {
		var group errgroup.Group
		for range loopWorkers {
			group.Go(func() (err error) {
				for err == nil && ctx.Err() == nil {
					err = s.workOne()
				}
				if errors.Is(err, sql.ErrNoRows) {
					return nil
				}
				return err
			})
		}
		return group.Wait()
	}
	return s, errors.Join(err, createMessages(ctx, t))
}

func (s messageTable) workOne() error {
	tx, err := s.db.BeginTx(context.Background(), &sql.TxOptions{Isolation: sql.LevelReadCommitted})
	if err != nil {
		return err
	}
	defer tx.Rollback()
	claim, mark := "SELECT id, pad FROM messages WHERE state = 0 ORDER BY id LIMIT 1", "UPDATE messages SET state = 2 WHERE id = ?"
	if s.t.db.name != sqlite {
		claim += " FOR UPDATE SKIP LOCKED"
	}
	if s.t.db.name == postgres {
		mark = strings.Replace(mark, "?", "$1", 1)
	}
	var j job
	if err := tx.QueryRow(claim).Scan(&j.Seq, &j.Pad); err != nil {
		return err
	}
	if err := s.t.handle(j, nil); err != nil {
		return err
	}
	if _, err := tx.Exec(mark, j.Seq); err != nil {
		return err
	}
	return tx.Commit()
}
